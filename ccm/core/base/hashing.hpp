// A hash index over items that are stored elsewhere, and numbered from 0.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace ccm {

constexpr std::uint64_t mix(std::uint64_t seed, std::uint64_t bits) {
    const std::uint64_t product = (seed ^ bits) * 0x9E3779B97F4A7C15ULL;
    return product ^ (product >> 32U);
}

// Open addressing. Unlike `std::unordered_map`, it allocates nothing for an insertion and keeps
// its memory when cleared, which matters at a few microseconds an instance.
class HashIndex {
  public:
    // The item with this hash for which `matches(number)` holds, or -1.
    template <class Matches>
    [[nodiscard]] int find(std::uint64_t hash, const Matches& matches) const {
        if (slots_.empty()) return -1;
        const auto tag = static_cast<std::uint32_t>(hash);
        for (std::size_t at = tag & mask();; at = (at + 1) & mask()) {
            const Slot slot = slots_[at];
            if (slot.number < 0) return -1;
            if (slot.tag == tag && matches(slot.number)) return slot.number;
        }
    }

    // Adds the next item, and gives its number.
    int insert(std::uint64_t hash) {
        if (2 * static_cast<std::size_t>(size_) >= slots_.size()) {
            grow(slots_.empty() ? 64 : 4 * slots_.size());
        }
        place({.tag = static_cast<std::uint32_t>(hash), .number = size_});
        return size_++;
    }

    [[nodiscard]] int size() const { return size_; }

    void reserve(std::size_t items) {
        if (2 * items > slots_.size()) grow(std::bit_ceil(2 * items));
    }

    void clear() {
        slots_.clear();
        size_ = 0;
    }

  private:
    struct Slot {
        std::uint32_t tag = 0;
        int number = -1;
    };

    [[nodiscard]] std::size_t mask() const { return slots_.size() - 1; }

    void place(Slot slot) {
        std::size_t at = slot.tag & mask();
        while (slots_[at].number >= 0) at = (at + 1) & mask();
        slots_[at] = slot;
    }

    void grow(std::size_t slots) {
        if (size_ == 0) {
            slots_.resize(slots);
            return;
        }
        const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots));
        for (const Slot slot : old) {
            if (slot.number >= 0) place(slot);
        }
    }

    std::vector<Slot> slots_;
    int size_ = 0;
};

}  // namespace ccm

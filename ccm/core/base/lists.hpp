// Many short lists in one array.
#pragma once

#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

namespace ccm {

template <class T>
class Lists {
  public:
    // `visit(add)` calls `add(list, item)` for each item. It runs twice: to count, and to fill.
    template <class Visit>
    void assign(std::size_t lists, const Visit& visit) {
        first_.assign(lists + 2, 0);
        visit([&](std::size_t list, const T& /*item*/) { ++first_[list + 2]; });
        std::partial_sum(first_.begin(), first_.end(), first_.begin());
        items_.resize(first_.back());
        visit([&](std::size_t list, const T& item) { items_[first_[list + 1]++] = item; });
        first_.pop_back();
    }

    void clear() {
        first_.assign(1, 0);
        items_.clear();
    }

    // To make them in order: add a list's items, and then close it.
    void add(const T& item) { items_.push_back(item); }
    void close() { first_.push_back(items_.size()); }

    [[nodiscard]] int size() const { return static_cast<int>(first_.size()) - 1; }
    [[nodiscard]] std::size_t first(std::size_t list) const { return first_[list]; }
    [[nodiscard]] std::span<T> all() { return items_; }
    [[nodiscard]] std::span<const T> all() const { return items_; }

    [[nodiscard]] std::span<T> operator[](std::size_t list) {
        return {items_.data() + first_[list], items_.data() + first_[list + 1]};
    }
    [[nodiscard]] std::span<const T> operator[](std::size_t list) const {
        return {items_.data() + first_[list], items_.data() + first_[list + 1]};
    }

  private:
    std::vector<std::size_t> first_{0};
    std::vector<T> items_;
};

}  // namespace ccm

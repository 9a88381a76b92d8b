// The connected components of a factor graph, as factors are added to it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "decoders/decoder.hpp"

namespace ccm {

class Components {
  public:
    // Begin with no factors. With `must_take_all`, no decoder may leave one out.
    void reset(const FactorGraph& graph, bool must_take_all = false);

    void add(const Table& table);
    void add(const Factor& factor);
    void add(const Probe& probe);
    void add_all_factors();

    // The components that gained a factor since the last call. Those without variables are left
    // out. They are valid until the next call.
    std::span<const Component> changed();

    // All variables and all factors that were added, as if they were connected.
    const Component& whole();

    // Whether any added factor reads the variable.
    [[nodiscard]] bool is_read(int variable) const { return is_read_[variable] != 0; }

  private:
    int find(int variable);
    void join(std::span<const int> variables);
    Component& start(std::size_t number);

    const FactorGraph* graph_ = nullptr;
    std::vector<int> parent_;  // union-find
    std::vector<std::uint8_t> is_read_;
    std::vector<int> touched_;
    std::vector<int> number_;  // of each root's component, or -1
    std::vector<int> place_;
    std::vector<const Table*> tables_;
    std::vector<const Factor*> factors_;
    std::vector<Probe> probes_;
    std::vector<Component> components_;
    LinearRows linear_;
    bool must_take_all_ = false;
};

}  // namespace ccm

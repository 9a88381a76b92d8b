// `projective(head)`: no two arcs cross, where an arc joins a node's place to its head's.
#pragma once

#include <algorithm>
#include <utility>

#include "constraints/global.hpp"

namespace ccm {

class Projective final : public Global {
  public:
    static constexpr Meaning meaning = Meaning::place;

    Projective(Nodes nodes, const Domains& domains) : Global(std::move(nodes), meaning, domains) {
        cost *= 3;
    }

    [[nodiscard]] double score(const Domains& /*domains*/, Choice choice) const override {
        return crossing(choice).first < 0 ? 0 : -infinity;
    }

    void explain(Nogood& nogood) const override {
        const std::pair<int, int> pair = crossing(nogood.choice);
        const std::int64_t head = chosen(pair.first, nogood.choice);
        fix(pair.first, nogood);
        restrict(pair.second, nogood,
                 [&](std::int64_t other) { return cross(pair.first, head, pair.second, other); });
    }

    [[nodiscard]] std::unique_ptr<Moves> moves() const override;

    [[nodiscard]] bool cross(int a, std::int64_t a_head, int b, std::int64_t b_head) const {
        const auto [a_left, a_right] = std::minmax(nodes.places[a], a_head);
        const auto [b_left, b_right] = std::minmax(nodes.places[b], b_head);
        return (a_left < b_left && b_left < a_right && a_right < b_right) ||
               (b_left < a_left && a_left < b_right && b_right < a_right);
    }

  private:
    [[nodiscard]] std::pair<int, int> crossing(Choice choice) const;
};

}  // namespace ccm

// Spans that may nest or stand apart, but not cross. No model names it: it is what the exclusions
// between all crossing pairs become.
#pragma once

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "base/costs.hpp"
#include "graph/factors.hpp"

namespace ccm {

class Noncrossing final : public Factor {
  public:
    // From `start` up to `end`, which it does not cover. It is there if the literal holds.
    struct Span {
        std::int64_t start;
        std::int64_t end;
        int variable;
        const Function* literal;

        [[nodiscard]] bool is_there_at(int option) const { return literal->at(option).bits != 0; }
    };

    // No variable has two spans.
    Noncrossing(std::vector<Span> all, const Domains& domains) : spans(std::move(all)) {
        std::sort(spans.begin(), spans.end(), [](const Span& a, const Span& b) {
            return std::tuple(a.start, b.end, a.variable) < std::tuple(b.start, a.end, b.variable);
        });
        for (const Span& span : spans) variables.push_back(span.variable);
        tidy_variables(domains);
        cost = costs::table_lookup * static_cast<double>(spans.size());
    }

    [[nodiscard]] double score(const Domains& /*domains*/, Choice choice) const override {
        return crossing(choice).first == nullptr ? 0 : -infinity;
    }

    void explain(Nogood& nogood) const override {
        const auto [first, second] = crossing(nogood.choice);
        for (const Span* span : {first, second}) {
            nogood.restrict(span->variable, [&](int option) { return span->is_there_at(option); });
        }
    }

    [[nodiscard]] std::unique_ptr<Moves> moves() const override;

    std::vector<Span> spans;  // by start, and then the longest first

  private:
    [[nodiscard]] std::pair<const Span*, const Span*> crossing(Choice choice) const {
        std::vector<const Span*> open;
        for (const Span& span : spans) {
            if (!span.is_there_at(choice[span.variable])) continue;
            while (!open.empty() && open.back()->end <= span.start) open.pop_back();
            if (!open.empty() && open.back()->end < span.end) return {open.back(), &span};
            open.push_back(&span);
        }
        return {nullptr, nullptr};
    }
};

}  // namespace ccm

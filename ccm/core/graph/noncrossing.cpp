// Moves on spans: a new one removes those that it would cross.
#include "graph/noncrossing.hpp"

#include <unordered_map>

namespace ccm {
namespace {

class NoncrossingMoves final : public Moves {
  public:
    explicit NoncrossingMoves(std::span<const Noncrossing::Span> spans) : spans_(spans) {
        for (const Span& span : spans) span_of_[span.variable] = &span;
    }

    // Keeps the spans that would lose most first.
    void mend(const Situation& now, Changes& changes) override {
        std::vector<std::pair<double, const Span*>> there;
        for (const Span& span : spans_) {
            if (is_there(now, span)) there.emplace_back(now.gain(removal(now, span)), &span);
        }
        std::ranges::sort(there);
        std::vector<const Span*> kept;
        for (const auto& each : there) {
            now.watch.spend(costs::cell * static_cast<double>(kept.size()));
            if (std::ranges::any_of(kept,
                                    [&](auto* other) { return cross(*each.second, *other); })) {
                changes.push_back(removal(now, *each.second));
            } else {
                kept.push_back(each.second);
            }
        }
    }

    bool extend(const Situation& now, Change wanted, double /*floor*/, Changes& changes) override {
        changes.push_back(wanted);
        const Span& own = *span_of_.at(wanted.variable);
        if (!own.is_there_at(wanted.option)) return true;
        now.watch.spend(2 * costs::cell * static_cast<double>(spans_.size()));
        for (const Span& span : spans_) {
            if (!cross(own, span) || !is_there(now, span)) continue;
            changes.push_back(removal(now, span));
            if (span.is_there_at(changes.back().option)) return false;
        }
        return true;
    }

  private:
    using Span = Noncrossing::Span;

    static bool cross(const Span& a, const Span& b) {
        return (a.start < b.start && b.start < a.end && a.end < b.end) ||
               (b.start < a.start && a.start < b.end && b.end < a.end);
    }

    static bool is_there(const Situation& now, const Span& span) {
        return span.is_there_at(now.choice[span.variable]);
    }

    // To the best option at which it is not there, if it has one.
    static Change removal(const Situation& now, const Span& span) {
        std::pair best(-infinity, now.choice[span.variable]);
        for (int option = 0; const double score : now.scores(span.variable)) {
            if (!span.is_there_at(option)) best = std::max(best, {score, option});
            ++option;
        }
        return {span.variable, best.second};
    }

    std::span<const Span> spans_;
    std::unordered_map<int, const Span*> span_of_;
};

}  // namespace

std::unique_ptr<Moves> Noncrossing::moves() const {
    return std::make_unique<NoncrossingMoves>(spans);
}

}  // namespace ccm

// The evaluator's loops, and the joins that spare them most members.
#include <algorithm>
#include <cmath>
#include <optional>

#include "base/costs.hpp"
#include "interpreter/evaluator.hpp"

namespace ccm {
namespace {

// Gives false if the work meets a fault. The conditions then meet it too, if it is a true one.
bool succeeds(Callback<void()> work) {
    try {
        work();
        return true;
    } catch (const OutOfTime&) {
        throw;
    } catch (const Declined&) {
        return false;
    }
}

// Gives back the part of a stack that a scope has taken.
template <class T>
class Frame {
  public:
    explicit Frame(std::vector<T>& stack) : base(stack.size()), stack_(&stack) {}
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame() { stack_->erase(stack_->begin() + base, stack_->end()); }

    [[nodiscard]] std::span<T> own() const { return std::span(*stack_).subspan(base); }

    const std::size_t base;

  private:
    std::vector<T>* stack_;
};

std::int64_t clamped(double number) {
    return static_cast<std::int64_t>(std::clamp(number, -0x1p62, 0x1p62));
}

}  // namespace

// Gives false if the probe is a filter that drops the member.
bool Evaluator::run(const JoinProbe& probe, JoinFindings& findings) {
    const Value own = value(probe.expr);
    if (probe.need == JoinNeed::filter) return own.truth();
    if (!findings.add(probe, own)) faulty();
    return true;
}

void Evaluator::build_lookups(const Item& item, JoinIndex& index) {
    const JoinPlan& plan = *item.plan;
    const Set& members = instance_->set(item.axes[0]);
    index.findings = {};
    index.extremes.clear();
    index.unindexed.clear();
    for (const JoinProbe& probe : plan.later_probes) {
        for_each(probe.loop, [&] { return run(probe, index.findings); });
    }
    for (const Expr& extreme : plan.extremes) index.extremes.push_back(value(extreme));
    index.lookups.resize(plan.keys.size());
    std::vector<int> positions;
    std::vector<std::vector<Value>> values(plan.keys.size());  // by search
    for (int position = 0; position < members.size(); ++position) {
        watch_->spend(costs::grounding);
        bound_[plan.slot] = {members[position], &members, position};
        const bool is_indexed = succeeds([&] {
            for (const JoinProbe& probe : plan.probes) {
                if (!run(probe, index.findings)) return;
            }
            for (std::size_t search = 0; search < values.size(); ++search) {
                for (const JoinKey& key : plan.keys[search])
                    values[search].push_back(value(key.expr));
            }
            positions.push_back(position);
        });
        if (is_indexed) continue;
        index.unindexed.push_back(position);
        for (std::size_t search = 0; search < values.size(); ++search) {
            values[search].resize(positions.size() * plan.keys[search].size());
        }
    }
    for (std::size_t search = 0; search < values.size(); ++search) {
        index.lookups[search].build(plan.keys[search], positions, values[search], *watch_);
    }
}

void Evaluator::build_index(const Item& item, JoinIndex& index) {
    index.is_built = false;
    const Datum& set = *instance_->data[item.axes[0]];
    const auto size = static_cast<double>(set.set.size());
    if (size <= costs::scanned_members || size > costs::most_groundings) return;
    if (item.plan->has_only_limits && set.set.is_range()) return;
    index.is_built = succeeds([&] { build_lookups(item, index); });
}

// Turns conditions such as `j < i` into the ends of j's range. Gives false if they must be tested.
bool Evaluator::narrow(const Binder& binder, const Set& members, Candidates& candidates) {
    if (!members.is_range()) return false;
    for (const Limit& limit : binder.limits) {
        const Value own = value(limit.end);
        if (!own.is_whole()) return false;
        const std::int64_t position = own.bits - members.first();
        if (limit.above) candidates.first = std::max(candidates.first, position + *limit.above);
        if (limit.below) candidates.end = std::min(candidates.end, position + 1 - *limit.below);
    }
    return true;
}

// For a range that depends on bound names, and so has no index. Its one key is the member.
void Evaluator::narrow(const Join& join, const Set& members, Candidates& candidates) {
    JoinFindings findings;
    for (const JoinProbe& probe : join.probes) run(probe, findings);
    Wanted wanted;
    for (const JoinEnd& end : join.searches[0].ends) wanted.add(end, value(end.value), findings);
    candidates.first = std::max(candidates.first, clamped(std::ceil(wanted.low)) - members.first());
    candidates.end =
        std::min(candidates.end, clamped(std::floor(wanted.high)) - members.first() + 1);
}

// Appends to `found_` the positions that the join may keep, in no order and with repeats.
void Evaluator::look_up(const Join& join, const JoinIndex& index) {
    JoinFindings findings = index.findings;
    for (const JoinProbe& probe : join.probes) run(probe, findings);
    for (std::size_t k = 0; k < index.extremes.size(); ++k) {
        bound_[join.extreme_slots[k]] = {.value = index.extremes[k]};
    }
    // A search's own loop takes its part of `found_` back, so the results wait elsewhere.
    const Frame results(results_);
    for (std::size_t number = 0; const JoinSearch& search : join.searches) {
        const Lookup& lookup = index.lookups[number++];
        for_each(search.loop, [&] {
            const Frame wanted(wanted_);
            wanted_.resize(wanted.base + lookup.keys());
            for (const JoinEnd& end : search.ends) {
                const Value own = value(end.value);  // which may move `wanted_`
                wanted.own()[end.key].add(end, own, findings);
            }
            const std::size_t before = results_.size();
            lookup.find(wanted.own(), results_);
            const auto more = static_cast<double>(results_.size() - before);
            if (static_cast<double>(results_.size()) > costs::most_groundings) too_large();
            watch_->spend(costs::grounding + costs::table_lookup * more);
            return true;
        });
    }
    found_.insert(found_.end(), results.own().begin(), results.own().end());
    found_.insert(found_.end(), index.unindexed.begin(), index.unindexed.end());
}

void Evaluator::apply(const Join& join, const Set& members, Candidates& candidates) {
    if (candidates.end - candidates.first <= costs::scanned_members) return;
    if (join.item < 0) {
        if (members.is_range()) succeeds([&] { narrow(join, members, candidates); });
        return;
    }
    const JoinIndex& index = instance_->data[join.item]->join;
    const auto base = std::ssize(found_);
    if (!index.is_built || !succeeds([&] { look_up(join, index); })) return;
    const auto own = found_.begin() + base;
    if (!std::is_sorted(own, found_.end())) std::sort(own, found_.end());
    const auto end = std::unique(own, found_.end());
    candidates.first = std::lower_bound(own, end, candidates.first) - found_.begin();
    candidates.end = std::lower_bound(own, end, candidates.end) - found_.begin();
    candidates.are_found = true;
}

// They count against the statement's limit.
Evaluator::Candidates Evaluator::candidates_of(const Binder& binder, const Set& members) {
    Candidates candidates{.first = 0, .end = members.size()};
    candidates.keep_limits = binder.limits.empty() || narrow(binder, members, candidates);
    if (binder.join) apply(*binder.join, members, candidates);
    groundings_left_ -=
        static_cast<double>(std::max<std::int64_t>(candidates.end - candidates.first, 0));
    if (groundings_left_ < 0) too_large();
    return candidates;
}

bool Evaluator::for_each(std::span<const Binder> loop, Callback<bool()> body) {
    if (loop.empty()) return body();
    const Binder& binder = loop.front();
    std::optional<Set> scratch;
    const Set& members = binder.set.op == Op::named ? instance_->set(binder.set.number)
                                                    : set(binder.set, scratch.emplace());
    const Frame found(found_);
    const Candidates candidates = candidates_of(binder, members);
    const auto passes = [&] {
        for (const Expr& filter : candidates.keep_limits ? binder.filters : binder.conditions) {
            if (!value(filter).truth()) return false;
        }
        return true;
    };
    for (std::int64_t k = candidates.first; k < candidates.end; ++k) {
        watch_->spend(costs::grounding);
        const std::int64_t position = candidates.are_found ? found_[k] : k;
        bound_[binder.slot] = {members[position], &members, position};
        if (passes() && !(loop.size() == 1 ? body() : for_each(loop.subspan(1), body)))
            return false;
    }
    return true;
}

// Goes through the loop and those inside it, but only counts the innermost binder's candidates.
void Evaluator::rehearse(std::span<const Binder> loop, std::span<const Expr> inside) {
    if (std::ranges::any_of(inside, &Expr::has_loop)) {
        for_each(loop, [&] {
            for (const Expr& expr : inside) {
                if (expr.has_loop) rehearse(expr.loop, expr.operands);
            }
            return true;
        });
    } else if (!loop.empty()) {
        for_each(loop.first(loop.size() - 1), [&] {
            Set scratch;
            const Frame found(found_);
            candidates_of(loop.back(), set(loop.back().set, scratch));
            return true;
        });
    }
}

double Evaluator::count_groundings(std::span<const Binder> loop, std::span<const Expr> inside,
                                   double most) {
    groundings_left_ = most;
    // No guard is heeded here, so a fault may be none. It only ends the count.
    succeeds([&] { rehearse(loop, inside); });
    return most - groundings_left_;
}

}  // namespace ccm

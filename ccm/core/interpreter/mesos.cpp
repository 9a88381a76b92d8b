#include "interpreter/mesos.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/costs.hpp"

namespace ccm {
namespace {

// One index's predictions, most confident first.
struct Predictions {
    std::vector<TupleView> values;
    std::vector<double> confidences;

    // How many are among the top `count`, or all of them.
    [[nodiscard]] std::size_t top(std::optional<std::int64_t> count, bool ties) const {
        if (!count || *count >= std::ssize(values)) return values.size();
        auto taken = static_cast<std::size_t>(*count);
        while (ties && taken > 0 && taken < values.size() &&
               confidences[taken] >= confidences[*count - 1]) {
            ++taken;
        }
        return taken;
    }
};

// Visits each member that is not left out, with its rank among all. Gives the predictions.
Predictions visit_members(const Meso& meso, Evaluator& evaluator,
                          Callback<void(const Member&, std::size_t)> visit) {
    std::size_t width = 0;
    for (const Member& member : meso.members) {
        evaluator.for_each(member.loop, [&] {
            const auto exists = [&](const Expr& entry) { return evaluator.slot(entry) >= 0; };
            if (std::all_of(member.entries.begin(), member.entries.end(), exists))
                visit(member, width);
            ++width;
            return true;
        });
    }
    Predictions found;
    const std::int64_t slot = evaluator.current_slot(meso.predictions, meso.loop);
    for (const Prediction& each : evaluator.instance()[meso.predictions].predictions[slot]) {
        TupleView values(std::span(&each.values, 1));
        if (each.values.kind == Kind::tuple) {
            // A lone member's value may be a tuple itself.
            const auto components = evaluator.host().tuples.components(each.values);
            if (width != 1 || components.size() == 1) values = components;
        }
        if (values.size() != width) faulty();
        found.values.push_back(values);
        found.confidences.push_back(each.confidence);
    }
    evaluator.watch().spend(costs::grounding * static_cast<double>(width * found.values.size()));
    return found;
}

void vote(const Meso& meso, Evaluator& evaluator, std::vector<std::vector<int>>& positions) {
    struct Voter {
        std::size_t rank;
        int variable;
        const Set* declared;
    };
    const Instance& instance = evaluator.instance();
    std::vector<Voter> voters;
    const Predictions predictions =
        visit_members(meso, evaluator, [&](const Member& m, std::size_t rank) {
            const auto is_constant = [](const Expr& index) { return index.is_constant; };
            const Expr& entry = m.expr;
            if (entry.op != Op::variable ||
                !std::all_of(entry.operands.begin(), entry.operands.end(), is_constant)) {
                return;
            }
            voters.push_back({rank, instance.variable(entry.number, evaluator.slot(entry)),
                              &instance.set(instance.item(entry.number).values)});
        });
    const std::size_t chosen = predictions.top(meso.domains, meso.ties);
    for (const Voter& voter : voters) {
        std::vector<int>& own = positions[voter.variable];
        const std::size_t before = own.size();
        for (const TupleView& values : std::span(predictions.values).first(chosen)) {
            if (values[voter.rank] == Value::none()) continue;
            const std::int64_t position = voter.declared->position(values[voter.rank]);
            if (position < 0) faulty();
            own.push_back(static_cast<int>(position));
        }
        if (meso.keep < 0 || own.size() == before) continue;
        const Set& keep = instance.set(meso.keep);
        for (std::int64_t k = 0; k < keep.size(); ++k) {
            const std::int64_t position = voter.declared->position(keep[k]);
            if (position >= 0) own.push_back(static_cast<int>(position));
        }
    }
}

// The rewards of one index.
class Rewards {
  public:
    Rewards(const Meso& meso, Grounder& grounder) : meso_(&meso), grounder_(&grounder) {
        Evaluator& evaluator = grounder.evaluator();
        predictions_ = visit_members(meso, evaluator, [&](const Member& member, std::size_t rank) {
            ranks_.push_back(rank);
            members_.push_back(grounder.term(member.expr));
        });
        weight_ = meso.weight ? evaluator.value(*meso.weight).number() : 1;
        if (!std::isfinite(weight_)) faulty();
    }

    void add() {
        const std::size_t chosen = predictions_.top(meso_->constraints, meso_->ties);
        for (std::size_t k = 0; !meso_->has_parts && k < chosen; ++k) {
            add_run(k, 0, members_.size(), predictions_.confidences[k]);
        }
        for (std::size_t length = 1; meso_->has_parts && length <= members_.size(); ++length) {
            const auto& lengths = meso_->lengths;
            if (lengths && std::count(lengths->begin(), lengths->end(), length) == 0) continue;
            for (std::size_t start = 0; start + length <= members_.size(); ++start) {
                add_parts(chosen, start, start + length);
            }
        }
    }

  private:
    [[nodiscard]] Value value(std::size_t prediction, std::size_t member) const {
        return predictions_.values[prediction][ranks_[member]];
    }

    // Only a chosen prediction starts a run, but all that agree with it add their confidence.
    void add_parts(std::size_t chosen, std::size_t start, std::size_t end) {
        std::vector<std::pair<std::size_t, double>> runs;
        HashIndex index;
        for (std::size_t k = 0; k < predictions_.values.size(); ++k) {
            grounder_->evaluator().watch().spend(costs::formula_node *
                                                 static_cast<double>(end - start));
            std::uint64_t hash = 0;
            for (std::size_t m = start; m < end; ++m) hash = hash_of(value(k, m), hash);
            const int known = index.find(hash, [&](int run) {
                std::size_t m = start;
                while (m < end && same(value(runs[run].first, m), value(k, m))) ++m;
                return m == end;
            });
            if (known >= 0) {
                runs[known].second += predictions_.confidences[k];
            } else if (k < chosen) {
                runs.emplace_back(k, predictions_.confidences[k]);
                index.insert(hash);
            }
        }
        for (const auto& [prediction, reward] : runs) add_run(prediction, start, end, reward);
    }

    void add_run(std::size_t prediction, std::size_t start, std::size_t end, double reward) {
        const Instance& instance = grounder_->evaluator().instance();
        Terms& terms = grounder_->terms();
        std::vector<Term> tests;
        bool is_ignored = true;
        for (std::size_t m = start; m < end; ++m) {
            const Value own = value(prediction, m);
            is_ignored =
                is_ignored && meso_->ignore >= 0 && instance.set(meso_->ignore).position(own) >= 0;
            tests.push_back(terms.apply(Op::equal, {members_[m], Term::of(own)}));
        }
        if (!is_ignored) grounder_->add_term(terms.apply(Op::all, tests), reward * weight_);
    }

    const Meso* meso_;
    Grounder* grounder_;
    std::vector<std::size_t> ranks_;
    std::vector<Term> members_;
    Predictions predictions_;
    double weight_ = 1;
};

}  // namespace

void shrink_domains(Grounder& grounder) {
    Evaluator& evaluator = grounder.evaluator();
    std::vector<std::vector<int>> positions(grounder.domains().size.size());
    for (const Meso& meso : evaluator.instance().program->mesos) {
        evaluator.start_statement();
        evaluator.for_each(meso.loop, [&] {
            vote(meso, evaluator, positions);
            return true;
        });
    }
    grounder.shrink(std::move(positions));
}

void add_rewards(const Meso& meso, Grounder& grounder) {
    if (meso.constraints == 0) return;
    grounder.evaluator().start_statement();
    grounder.evaluator().for_each(meso.loop, [&] {
        Rewards(meso, grounder).add();
        return true;
    });
}

}  // namespace ccm

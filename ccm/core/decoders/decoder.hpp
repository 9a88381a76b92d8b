// The one interface of all decoders, and the one list that solving, training and queries share.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include "base/watch.hpp"
#include "graph/factors.hpp"
#include "graph/linear_rows.hpp"

namespace ccm {

// Variables whose joint marginal distribution is wanted, and where to add it, cell by cell.
struct Probe {
    Scope scope;
    std::span<double> probabilities;
};

// Some variables, and factors that read no others.
struct Component {
    const Domains* domains = nullptr;
    std::span<double> unary;     // for every option of the graph
    std::span<const int> place;  // of each of the graph's variables in `variables`, if it is there
    std::vector<int> variables;  // ascending, and each with several options
    std::vector<const Table*> tables;
    std::vector<const Factor*> factors;
    std::vector<Probe> probes;
    bool must_take_all = false;

    // Begin empty. All components of a graph share `linear`.
    void start(const FactorGraph& graph, std::span<const int> places, LinearRows& linear);

    // How many factors a structured decoder may leave to the search.
    [[nodiscard]] std::size_t most_left_out() const;

    // Its rules as linear rows, or null if too much else is in it.
    [[nodiscard]] LinearRows* linear_rows(Watch& watch) const;

    [[nodiscard]] std::span<double> unary_of(int variable) const {
        return domains->of(variable, unary);
    }

  private:
    LinearRows* linear_ = nullptr;
    mutable std::optional<bool> is_linear_;
};

// Whether an objective is good enough for a proof, if it came from subtracting numbers this large.
inline bool is_precise(double objective, double magnitude) {
    return 1e-14 * magnitude <= std::max(1e-7, 1e-13 * std::abs(objective));
}

enum class Query : std::uint8_t { best, ranking, marginals };

// What a decoder makes of a component. It solves the relaxation without what it leaves out.
struct Plan {
    double cost = 0;        // the least time in which it is worth trying
    bool may_fail = false;  // to find the best, however long it has
    // If it leaves nothing out, nothing does better, in the core or past it. It has all the time.
    bool is_final = false;
    bool is_one_pass = false;  // so that it takes no longer than to test argmax against the rules
    std::vector<const Table*> tables_left;
    std::vector<const Factor*> factors_left;

    [[nodiscard]] std::size_t left_out() const { return tables_left.size() + factors_left.size(); }
};

// A decoder remembers the component that it last fitted. Between calls, only that component's
// unary scores may change. Each call writes the options of its variables alone.
class Decoder {
  public:
    // Takes each assignment's objective, and says whether to go on.
    using Visit = std::function<bool(double)>;

    Decoder() = default;
    Decoder(const Decoder&) = delete;
    Decoder& operator=(const Decoder&) = delete;
    virtual ~Decoder() = default;

    // For `result.method`.
    [[nodiscard]] virtual const char* name() const = 0;

    // Whether it is for one kind of structure, which it finds in linear time, in any number of
    // components at once. Such a decoder is tried on the whole graph first.
    [[nodiscard]] virtual bool is_structured() const { return false; }

    // Whether it can answer the query for the component, or for a useful relaxation of it.
    // `rival_cost` is that of another decoder that leaves nothing out.
    bool fit(const Component& component, Query query, Watch& watch, double rival_cost = infinity) {
        component_ = &component;
        rival_cost_ = rival_cost;
        plan_.tables_left.clear();
        plan_.factors_left.clear();
        plan_.is_final = plan_.is_one_pass = false;
        return prepare(query, watch);
    }

    [[nodiscard]] const Plan& plan() const { return plan_; }

    // The best objective, which is -inf if nothing is allowed. A decoder that has to search gives
    // nothing once the watch has spent `limit`.
    virtual std::optional<double> best(std::span<int> /*choice*/, Watch& /*watch*/,
                                       double /*limit*/) {
        throw std::logic_error("this decoder has only marginals");
    }

    // If `best` gave nothing but left an allowed choice: how much better any other can be.
    [[nodiscard]] virtual double gap() const { return infinity; }

    // If `best` ran out of its limit: writes the best choice that it had met, if it keeps one.
    virtual bool recall(std::span<int> /*choice*/) const { return false; }

    // The allowed assignments, best first. Gives false if rounding might have upset their order.
    virtual bool rank(std::span<int> /*choice*/, const Visit& /*visit*/, Watch& /*watch*/) {
        throw std::logic_error("this decoder does not rank");
    }

    // Gives log Z, or NaN if it would not be precise. Adds each option's probability to `options`,
    // and each cell's to its probe.
    virtual double marginals(std::span<double> /*options*/, Watch& /*watch*/) {
        throw std::logic_error("this decoder has no marginals");
    }

    // Independent draws, each visited with its log-probability. It needs `Query::marginals`, and
    // gives false if it cannot sample.
    virtual bool sample(std::span<int> /*choice*/, std::uint64_t /*seed*/, const Visit& /*visit*/,
                        Watch& /*watch*/) {
        return false;
    }

  protected:
    virtual bool prepare(Query query, Watch& watch) = 0;

    [[nodiscard]] const Component& component() const { return *component_; }
    [[nodiscard]] const Domains& domains() const { return *component_->domains; }

    // Whether the query is for the best choice, or for the marginals of single variables.
    [[nodiscard]] bool takes_unary(Query query) const {
        return query == Query::best || (query == Query::marginals && component_->probes.empty());
    }

    [[nodiscard]] double rival_cost() const { return rival_cost_; }

    Plan plan_;

  private:
    const Component* component_ = nullptr;
    double rival_cost_ = infinity;
};

// One of each. Each thread needs its own.
std::vector<std::unique_ptr<Decoder>> make_decoders();

}  // namespace ccm

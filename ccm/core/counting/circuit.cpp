#include "counting/circuit.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>

#include "base/costs.hpp"
#include "base/hashing.hpp"
#include "decoders/masses.hpp"

namespace ccm::counting {
namespace {

class Compiler {
  public:
    class GaveUp : public std::exception {};

    Compiler(const Theory& theory, double limit, Watch& watch)
        : theory_(&theory),
          watch_(&watch),
          limit_(watch.spent() + limit),
          option_(theory.domains.size.size(), -1),
          needs_(theory.needs),
          spare_(needs_.size()),
          largest_(needs_.size(), 0),
          cell_(theory.weighings.size(), 0),
          seen_(option_.size() + needs_.size() + cell_.size(), 0) {
        uses_.assign(option_.size(), [&](const auto& add) {
            for (int row = 0; row < theory.rows.size(); ++row) {
                for (const auto& entry : theory.rows[row]) add(entry.variable, {row, &entry});
            }
        });
        axes_.assign(option_.size(), [&](const auto& add) {
            for (int number = 0; const Theory::Weighing& weighing : theory.weighings) {
                int stride = 1;
                for (int axis = weighing.scope.arity; axis-- > 0;) {
                    add(weighing.scope[axis], {number, stride});
                    stride *= theory.domains.size[weighing.scope[axis]];
                }
                ++number;
            }
        });
        for (const auto& weighing : theory.weighings) open_.push_back(weighing.scope.arity);
        for (int row = 0; row < theory.rows.size(); ++row) {
            spare_[row] = -needs_[row];
            for (const Theory::Entry& entry : theory.rows[row]) {
                spare_[row] += entry.most;
                largest_[row] = std::max(largest_[row], entry.most);
            }
            pending_.push_back(row);
        }
    }

    Circuit run() {
        std::vector<int> variables(option_.size());
        std::iota(variables.begin(), variables.end(), 0);
        std::vector<std::vector<int>> products(1);
        if (!propagate(products[0]) || !split(variables, products[0], 0)) products.clear();
        add_sum(products);
        return std::move(circuit_);
    }

  private:
    struct Use {
        int row;
        const Theory::Entry* entry;
    };

    struct Axis {
        int weighing;
        int stride;
    };

    // Variables that no open row or weighing ties to any others.
    struct Part {
        std::vector<int> variables;
        Fingerprint print;
        int pivot = -1;  // to branch on
    };

    // Sets a variable if `sign` is 1, and takes that back if it is -1.
    void shift(int variable, int option, int sign) {
        watch_->spend(costs::table_lookup * static_cast<double>(uses_[variable].size() + 1));
        option_[variable] = sign > 0 ? option : -1;
        for (const auto [row, entry] : uses_[variable]) {
            const std::int64_t weight = theory_->weights[entry->first + option];
            needs_[row] -= sign * weight;
            spare_[row] -= sign * (entry->most - weight);
            if (sign > 0 && weight < entry->most && needs_[row] > 0) pending_.push_back(row);
        }
        for (const auto [weighing, stride] : axes_[variable]) {
            cell_[weighing] += sign * stride * option;
            open_[weighing] -= sign;
        }
    }

    void assign(int variable, int option, std::vector<int>& product) {
        shift(variable, option, 1);
        trail_.push_back(variable);
        product.push_back(static_cast<int>(theory_->domains.first[variable]) + option);
        const std::size_t before = product.size();
        for (const auto [number, _] : axes_[variable]) {
            const int leaf = theory_->weighings[number].first_leaf + cell_[number];
            const bool is_repeat = product.size() > before && product.back() == leaf;
            if (open_[number] == 0 && !is_repeat) product.push_back(leaf);
        }
    }

    // Sets each variable that some row leaves one option. Gives false if a row cannot hold.
    bool propagate(std::vector<int>& product) {
        while (!pending_.empty()) {
            const int row = pending_.back();
            pending_.pop_back();
            if (spare_[row] < 0) return false;
            if (needs_[row] <= 0 || spare_[row] >= largest_[row]) continue;
            watch_->spend(costs::table_lookup * static_cast<double>(theory_->rows[row].size()));
            for (const auto& [variable, first, most] : theory_->rows[row]) {
                if (option_[variable] >= 0) continue;
                const std::span own(&theory_->weights[first], theory_->domains.size[variable]);
                const auto fits = [&, most = most](auto w) { return most - w <= spare_[row]; };
                if (std::ranges::count_if(own, fits) != 1) continue;
                const auto option = std::ranges::find_if(own, fits) - own.begin();
                assign(variable, static_cast<int>(option), product);
            }
        }
        return true;
    }

    // The pivot is the variable in the most open rows.
    Part part_of(int seed) {
        Part part;
        const auto is_new = [&](std::size_t k) { return std::exchange(seen_[k], mark_) != mark_; };
        const auto reach = [&](int variable) {
            if (option_[variable] < 0 && is_new(variable)) part.variables.push_back(variable);
        };
        reach(seed);
        std::pair best(-1, 0);
        for (std::size_t next = 0; next < part.variables.size(); ++next) {
            const int variable = part.variables[next];
            part.print.add(1, variable, 0);
            auto ties = static_cast<int>(axes_[variable].size());
            std::size_t steps = uses_[variable].size() + axes_[variable].size() + 2;
            for (const auto [row, _] : uses_[variable]) {
                if (needs_[row] <= 0) continue;
                ++ties;
                if (!is_new(option_.size() + row)) continue;
                part.print.add(2, row, needs_[row]);
                for (const Theory::Entry& entry : theory_->rows[row]) reach(entry.variable);
                steps += theory_->rows[row].size();
            }
            for (const auto [number, _] : axes_[variable]) {
                if (!is_new(option_.size() + needs_.size() + number)) continue;
                part.print.add(3, number, cell_[number]);
                std::ranges::for_each(theory_->weighings[number].scope, reach);
            }
            best = std::max(best, {ties, -variable});
            watch_->spend(costs::table_lookup * static_cast<double>(steps));
        }
        part.pivot = -best.second;
        return part;
    }

    // Adds a sum for each part of these variables. Gives false if one has no model.
    bool split(std::span<const int> variables, std::vector<int>& product, int depth) {
        std::vector<Part> parts;
        ++mark_;
        for (const int variable : variables) {
            if (option_[variable] < 0 && seen_[variable] != mark_) {
                parts.push_back(part_of(variable));
            }
        }
        return std::ranges::all_of(parts, [&](const Part& part) {
            product.push_back(sum_of(part, depth + 1));
            return product.back() >= 0;
        });
    }

    // Gives -1 if it has no model.
    int sum_of(const Part& part, int depth) {
        const auto is_it = [&](int k) { return known_[k].first == part.print; };
        if (const int k = index_.find(part.print.low, is_it); k >= 0) return known_[k].second;
        watch_->spend(costs::search_node);
        if (watch_->spent() > limit_ || depth > costs::deepest_branch ||
            static_cast<double>(circuit_.products.all().size()) > costs::most_circuit_edges) {
            throw GaveUp();
        }
        std::vector<std::vector<int>> products;
        for (int option = 0; option < theory_->domains.size[part.pivot]; ++option) {
            const std::size_t height = trail_.size();
            std::vector<int> product;
            pending_.clear();
            assign(part.pivot, option, product);
            if (propagate(product) && split(part.variables, product, depth)) {
                products.push_back(std::move(product));
            }
            for (; trail_.size() > height; trail_.pop_back()) {
                shift(trail_.back(), option_[trail_.back()], -1);
            }
        }
        index_.insert(part.print.low);
        return known_.emplace_back(part.print, products.empty() ? -1 : add_sum(products)).second;
    }

    int add_sum(const std::vector<std::vector<int>>& products) {
        for (const std::vector<int>& product : products) {
            for (const int factor : product) circuit_.products.add(factor);
            circuit_.products.close();
        }
        circuit_.first_product.push_back(circuit_.products.size());
        return theory_->leaves + static_cast<int>(circuit_.first_product.size()) - 2;
    }

    const Theory* theory_;
    Watch* watch_;
    double limit_;
    Lists<Use> uses_;          // by variable
    Lists<Axis> axes_;         // by variable
    std::vector<int> option_;  // or -1
    // For each row: what it still needs, how much more than that it can get, and its largest
    // weight.
    std::vector<std::int64_t> needs_;
    std::vector<std::int64_t> spare_;
    std::vector<std::int64_t> largest_;
    // For each weighing: the cell so far, and how many of its axes are not set.
    std::vector<int> cell_;
    std::vector<int> open_;
    std::vector<int> trail_;
    std::vector<int> pending_;
    std::vector<std::size_t> seen_;  // of variables, rows and weighings: the last `mark_`
    std::size_t mark_ = 0;
    std::vector<std::pair<Fingerprint, int>> known_;
    HashIndex index_;
    Circuit circuit_;
};

class Cache {
  public:
    struct Attempt {
        std::shared_ptr<const Circuit> circuit;
        double limit = 0;
    };

    Attempt find(const Fingerprint& print) {
        const std::scoped_lock lock(mutex_);
        const auto found = attempts_.find(print);
        return found != attempts_.end() ? found->second : Attempt{};
    }

    void keep(const Fingerprint& print, const Attempt& attempt) {
        const std::scoped_lock lock(mutex_);
        const std::size_t size =
            100 + (attempt.circuit ? attempt.circuit->products.all().size() : 0);
        edges_ += size;
        if (static_cast<double>(edges_) > costs::most_circuit_edges) {
            attempts_.clear();
            edges_ = size;
        }
        attempts_[print] = attempt;
    }

  private:
    std::mutex mutex_;
    std::map<Fingerprint, Attempt> attempts_;
    std::size_t edges_ = 0;
};

}  // namespace

std::shared_ptr<const Circuit> compile(const Theory& theory, double limit, Watch& watch) {
    static Cache cache;
    const Fingerprint print = theory.fingerprint();
    Cache::Attempt attempt = cache.find(print);
    if (attempt.circuit != nullptr || attempt.limit >= limit) return attempt.circuit;
    try {
        attempt.circuit = std::make_shared<Circuit>(Compiler(theory, limit, watch).run());
    } catch (const Compiler::GaveUp&) {
        attempt.limit = limit;
    }
    cache.keep(print, attempt);
    return attempt.circuit;
}

double Circuit::cost() const {
    return 2 * (costs::log_addition * products.size() +
                costs::cell * static_cast<double>(products.all().size()));
}

double Circuit::evaluate(std::vector<double>& leaves, Watch& watch) const {
    const std::size_t count = leaves.size();
    const std::size_t sums = first_product.size() - 1;
    std::vector<double> values = std::exchange(leaves, std::vector(count + sums, 0.0));
    std::vector<double> of_product(products.size(), 0.0);
    const double step = cost() / static_cast<double>(2 * sums);
    for (std::size_t sum = 0; sum < sums; ++sum) {
        watch.spend(step);
        double total = -infinity;
        for (int k = first_product[sum]; k < first_product[sum + 1]; ++k) {
            for (const int factor : products[k]) of_product[k] += values[factor];
            total = log_add(total, of_product[k]);
        }
        values.push_back(total);
    }
    leaves.back() = 1;
    for (std::size_t sum = sums; sum-- > 0;) {
        watch.spend(step);
        for (int k = first_product[sum]; k < first_product[sum + 1]; ++k) {
            const double chance = leaves[count + sum] * share(of_product[k], values[count + sum]);
            for (const int factor : products[k]) leaves[factor] += chance;
        }
    }
    leaves.resize(count);
    return values.back();
}

}  // namespace ccm::counting

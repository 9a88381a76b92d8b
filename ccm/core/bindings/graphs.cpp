// `native.Block` and `native.Chunk`: factor graphs from the array evaluator's ground problems, for
// training, queries and the methods by name. Arrays that do not fit raise ValueError.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>

#include "base/costs.hpp"
#include "bindings/aims.hpp"
#include "bindings/arrays.hpp"
#include "bindings/session.hpp"
#include "bindings/watches.hpp"
#include "decoders/kernels.hpp"
#include "graph/chunk.hpp"
#include "search/queries.hpp"

namespace ccm {
namespace {

using namespace nb::literals;

Rows rows_of(const Array<std::int64_t, 2>& scopes, const Integers& offsets) {
    if (scopes.shape(0) != offsets.size()) throw nb::value_error("each scope needs an offset");
    return {view(scopes), scopes.shape(1), view(offsets)};
}

// A thread's decoders keep their memory between calls. Ctrl-C runs Python code in mid-call, which
// might call again, so a call takes them out while it works.
class BorrowedSolver {
  public:
    BorrowedSolver() : solver_(spare() ? std::move(spare()) : std::make_unique<Solver>()) {}
    BorrowedSolver(const BorrowedSolver&) = delete;
    BorrowedSolver& operator=(const BorrowedSolver&) = delete;
    ~BorrowedSolver() { spare() = std::move(solver_); }

    Solver& operator*() const { return *solver_; }

  private:
    static std::unique_ptr<Solver>& spare() {
        thread_local std::unique_ptr<Solver> solver;
        return solver;
    }

    std::unique_ptr<Solver> solver_;
};

// Visits each of these instances without the GIL. One that runs out of time is passed over.
void for_each_instance(const Chunk& chunk, std::span<const std::int64_t> instances, double seconds,
                       Callback<void(std::size_t, const FactorGraph&, Solver&, Watch&)> visit,
                       nb::handle listener = Py_None) {
    CallerWatch caller(listener);
    const BorrowedSolver solver;
    const CallerWatch::Detached detached(caller);
    for (const std::int64_t instance : instances) {
        caller.watch.start(seconds);
        try {
            if (const std::optional<FactorGraph> graph = chunk.graph(instance)) {
                visit(static_cast<std::size_t>(instance), *graph, *solver, caller.watch);
            }
        } catch (const Declined&) {  // NOLINT(bugprone-empty-catch): the instance stays open
        }
    }
    if (caller.watch.spent() > costs::heavy_work) *solver = Solver();
}

using Solve = Callback<Answer(std::size_t, const FactorGraph&, Solver&, std::span<int>, Watch&)>;

nb::tuple answers_of(const Chunk& chunk, const Integers& instances, double seconds, Solve solve,
                     nb::handle listener = Py_None) {
    const std::size_t count = chunk.variables().of_instance.size();
    std::vector<int> choice(chunk.variables().domains.size.size(), 0);
    std::vector<Answer> answers(count);
    std::vector<double> used(count, 0.0);
    const auto visit = [&](auto k, auto& graph, auto& solver, auto& watch) {
        answers[k] = solve(k, graph, solver, choice, watch);
        used[k] = watch.elapsed();
    };
    for_each_instance(chunk, view(instances), seconds, visit, listener);
    std::vector<double> objectives;
    std::vector<double> bounds;
    nb::list methods;
    for (const Answer& answer : answers) {
        objectives.push_back(answer.objective);
        bounds.push_back(answer.bound);
        methods.append(nb::str(answer.method));
    }
    return nb::make_tuple(to_numpy(choice), to_numpy(objectives), to_numpy(bounds), methods,
                          to_numpy(used));
}

// Empty if no variable has an option in it.
std::vector<int> hint_of(const Chunk& chunk, const Integers& start) {
    const std::span<const std::int64_t> options = view(start);
    if (std::ranges::all_of(options, [](auto option) { return option == -1; })) return {};
    const auto fits = [](std::int64_t option, int size) { return -1 <= option && option < size; };
    if (!std::ranges::equal(options, chunk.variables().domains.size, fits)) {
        throw nb::value_error("the start does not fit the variables");
    }
    return {options.begin(), options.end()};
}

nb::tuple solve(const Chunk& chunk, const Integers& instances, double seconds,
                const Integers& start, nb::handle options) {
    const std::vector<int> hint = hint_of(chunk, start);
    const Aim aim = aim_of(options, hint);
    const auto each = [&](auto, auto& graph, auto& solver, auto choice, auto& watch) {
        return solve_in_time(solver, graph, choice, aim, watch);
    };
    return answers_of(chunk, instances, seconds, each, nb::object(options.attr("listener")));
}

nb::tuple solve_directly(const Chunk& chunk, const Integers& instances, double seconds) {
    return answers_of(chunk, instances, seconds,
                      [](auto, auto& graph, auto& solver, auto choice, auto& watch) {
                          return solver.solve_directly(graph, choice, watch);
                      });
}

nb::tuple search(const Chunk& chunk, const Integers& instances, double seconds,
                 const Integers& start, nb::handle options, double work, bool anneals,
                 const Reals& bounds) {
    const std::vector<int> hint = hint_of(chunk, start);
    const Aim aim = aim_of(options, hint);
    const std::span<const double> known = view(bounds);
    if (known.size() != chunk.variables().of_instance.size()) {
        throw nb::value_error("each instance needs a bound");
    }
    const auto each = [&](auto k, auto& graph, auto&, auto choice, auto& watch) {
        return search_locally(graph, choice, anneals, work, known[k], aim, watch);
    };
    return answers_of(chunk, instances, seconds, each, nb::object(options.attr("listener")));
}

nb::tuple direct_cost(const Chunk& chunk, const Integers& instances) {
    double total = 0;
    std::size_t seen = 0;
    std::optional<std::size_t> part;
    for_each_instance(chunk, view(instances), infinity,
                      [&](auto, auto& graph, auto& solver, auto& watch) {
                          const Factor* obstacle = nullptr;
                          total += solver.direct_cost(graph, obstacle, watch);
                          ++seen;
                          for (std::size_t k = 0; k < graph.parts.size(); ++k) {
                              for (const auto& factor : graph.parts[k]->wide)
                                  part = factor.get() == obstacle ? k : part;
                          }
                      });
    return nb::make_tuple(seen == instances.size() ? total : infinity, part);
}

nb::object assignments_of(
    const Chunk& chunk, std::int64_t instance, double seconds,
    Callback<std::optional<Assignments>(const FactorGraph&, Solver&, std::span<int>, Watch&)>
        find) {
    std::vector<int> choice(chunk.variables().domains.size.size(), 0);
    std::optional<Assignments> found;
    for_each_instance(chunk, {&instance, 1}, seconds,
                      [&](auto, auto& graph, auto& solver, auto& watch) {
                          found = find(graph, solver, choice, watch);
                      });
    if (!found) return nb::none();
    return nb::make_tuple(to_numpy(found->options), to_numpy(found->numbers));
}

nb::tuple all_marginals(const Chunk& chunk, const Integers& instances,
                        const std::vector<Array<std::int64_t, 2>>& scopes, double most_work) {
    const Variables& variables = chunk.variables();
    std::vector<std::vector<Probe>> probes(variables.of_instance.size());
    std::vector<std::vector<double>> joints(scopes.size());
    for (std::size_t k = 0; k < scopes.size(); ++k) {
        const Rows rows{view(scopes[k]), scopes[k].shape(1), {}};
        std::size_t cells = 0;
        for (std::size_t row = 0; row < scopes[k].shape(0); ++row) {
            cells += variables.scope(rows, row).cells(variables.domains);
        }
        joints[k].assign(cells, 0.0);
        std::span<double> rest = joints[k];
        for (std::size_t row = 0; row < scopes[k].shape(0); ++row) {
            const Scope scope = variables.scope(rows, row).free(variables.domains);
            const std::span<double> own = rest.first(scope.cells(variables.domains));
            rest = rest.subspan(own.size());
            if (scope.arity == 0) {
                own[0] = 1;
            } else {
                variables.require_owned(scope, variables.instance[scope[0]]);
                probes[variables.instance[scope[0]]].push_back({scope, own});
            }
        }
    }
    const std::vector<int> choice(variables.domains.size.size(), 0);
    std::vector<double> options(variables.domains.first.back(), 0.0);
    std::vector<double> log_z(probes.size(), std::nan(""));
    for_each_instance(
        chunk, view(instances), infinity, [&](auto k, auto& graph, auto& solver, auto& watch) {
            // Finding a decoder can be most of the work, so that is counted too.
            Watch own([&] {
                watch.poll();
                if (own.spent() > most_work) throw OutOfTime();
            });
            Watch& used = most_work < infinity ? own : watch;
            log_z[k] = marginals(solver, graph, probes[k], options, choice, used, most_work)
                           .value_or(log_z[k]);
        });
    nb::list of_scopes;
    for (const std::vector<double>& joint : joints) of_scopes.append(to_numpy(joint));
    return nb::make_tuple(to_numpy(log_z), to_numpy(options), of_scopes);
}

void bind_block(nb::module_& module) {
    using Scopes = Array<std::int64_t, 2>;
    nb::class_<Block>(module, "Block")
        .def(nb::init<std::shared_ptr<Variables>>())
        .def("add_tables",
             [](Block& self, const Scopes& scopes, const Integers& offsets, const Reals& cells,
                const Integers& instances, bool are_rules) {
                 self.add_tables(rows_of(scopes, offsets), view(cells), view(instances), are_rules);
             })
        .def("add_leaves",
             [](Block& self, const Scopes& scopes, const Integers& offsets, const Integers& bits,
                int kind) {
                 if (kind < 0 || kind > static_cast<int>(Kind::symbol))
                     throw nb::value_error("no such kind");
                 return self.add_leaves(rows_of(scopes, offsets), view(bits),
                                        static_cast<Kind>(kind));
             })
        .def("add_formulas",
             [](Block& self, const std::string& op, const Integers& counts,
                const Integers& operands) {
                 return self.add_formulas(op_named(op), view(counts), view(operands));
             })
        .def("add_factors",
             [](Block& self, const Integers& terms, const Integers& instances, const Reals& weights,
                bool are_rules) {
                 return to_numpy(
                     self.add_factors(view(terms), view(instances), view(weights), are_rules));
             })
        .def(
            "add_globals",
            [](Block& self, const std::string& name, const Integers& instances,
               const Integers& lengths, const Integers& ids, const Integers& meanings,
               const Integers& places, nb::handle automaton) {
                self.add_globals(global_named(name), view(instances), view(lengths), view(ids),
                                 view(meanings), view(places), read_automaton(automaton));
            },
            "name"_a, "instances"_a, "lengths"_a, "ids"_a, "meanings"_a, "places"_a,
            "automaton"_a.none());
}

}  // namespace

void bind_graphs(nb::module_& module) {
    module.attr("instruction_set") = kernels().instruction_set;
    nb::class_<Variables>(module, "Variables")
        .def("__init__",
             [](Variables* self, const Integers& sizes, const Integers& instance,
                std::size_t count) { new (self) Variables(view(sizes), view(instance), count); });
    bind_block(module);
    nb::class_<Chunk>(module, "Chunk")
        .def("__init__",
             [](Chunk* self, std::shared_ptr<Variables> variables, const Reals& unary,
                std::vector<std::shared_ptr<Block>> blocks) {
                 new (self) Chunk(std::move(variables), view(unary), std::move(blocks));
             })
        .def("solve", &solve)
        .def("solve_directly", &solve_directly)
        .def("search", &search)
        .def("direct_cost", &direct_cost)
        .def("marginals", &all_marginals, nb::arg("instances"), nb::arg("scopes"),
             nb::arg("most_work") = infinity)
        .def("best_k",
             [](const Chunk& self, std::int64_t instance, std::size_t k, double seconds) {
                 return assignments_of(self, instance, seconds,
                                       [&](auto& graph, auto& solver, auto choice, auto& watch) {
                                           return best_k(solver, graph, std::max<std::size_t>(k, 1),
                                                         choice, watch);
                                       });
             })
        .def("draw",
             [](const Chunk& self, std::int64_t instance, std::size_t count, std::uint64_t seed) {
                 return assignments_of(self, instance, infinity,
                                       [&](auto& graph, auto& solver, auto choice, auto& watch) {
                                           return draw(solver, graph, count, seed, choice, watch);
                                       });
             });
}

}  // namespace ccm

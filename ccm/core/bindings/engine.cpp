// `native.Engine`: from an instance's dict to a `Result`, in one call.
#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/costs.hpp"
#include "bindings/crew.hpp"
#include "bindings/reader.hpp"

namespace ccm {
namespace {

using namespace nb::literals;

// The array evaluator words warnings, and only where the instance reaches their statement. So it
// is shown this many instances that give cause for each.
constexpr int reviews_for_a_doubt = 3;

// The caller reads and builds results in groups, and keeps some groups ahead of the helpers.
constexpr std::size_t group = 16;
constexpr std::size_t groups_for_a_thread = 8;

struct Job {
    nb::object data;
    Instance instance;
    Solution solution;
    std::string reason;  // why it was declined, or empty
    bool overrides = false;
    bool has_new_key = false;
    bool is_doubtful = false;
    double work = 0;
    double seconds = 0;  // that it took, if there is a time limit
};

struct Request {
    nb::handle common;
    nb::handle given;
    double seconds;
};

// Runs a stage of a job. If it declines, the job has the reason.
void guarded(Job& job, Callback<void()> stage) {
    try {
        stage();
    } catch (const Declined& declined) {
        job.reason = declined.what();
    } catch (const std::bad_alloc&) {
        job.reason = "the core ran out of memory";
    }
}

// One variable array's values, as lists or, over a set of strings, as dicts.
nb::object nested(const Session& session, const Job& job, int array, std::span<const int> axes,
                  std::int64_t slot) {
    const Instance& instance = job.instance;
    if (axes.empty()) {
        if (!instance[instance.item(array).index].keeps(slot)) return nb::none();
        return session.to_python(job.solution.values[instance.variable(array, slot)],
                                 session.sources[array].lists_tuples);
    }
    const Set& members = instance.set(axes[0]);
    const auto part = [&](std::int64_t k) {
        return nested(session, job, array, axes.subspan(1), slot * members.size() + k);
    };
    if (members.size() > 0 && members.has_only_strings()) {
        nb::dict table;
        for (std::int64_t k = 0; k < members.size(); ++k)
            table[session.to_python(members[k])] = part(k);
        return std::move(table);
    }
    nb::object list = nb::steal(PyList_New(members.size()));
    if (!list.is_valid()) throw nb::python_error();
    for (std::int64_t k = 0; k < members.size(); ++k)
        PyList_SET_ITEM(list.ptr(), k, part(k).release().ptr());
    return list;
}

class Engine {
  public:
    Engine(nb::object lowered, nb::dict bound, nb::dict keys, nb::object result, nb::object handoff)
        : lowered_(std::move(lowered)),
          bound_(std::move(bound)),
          keys_(std::move(keys)),
          result_(std::move(result)),
          handoff_(std::move(handoff)) {
        try {
            session_ = std::make_shared<Session>(lowered_);
        } catch (const Declined&) {
            throw std::overflow_error("a constant of the model is too large for the core");
        }
        reviews_.assign(session_->program.items.size() + session_->program.labels.size() + 1, 0);
    }

    nb::object solve(nb::handle data, nb::handle common, nb::handle given, double seconds) {
        const std::shared_ptr<Session> session = fresh_session();
        const Session::Lease workspace(*session);
        const Request request{common, given, seconds};
        CallerWatch caller;
        std::vector<Job> jobs = std::move(spare_);
        if (jobs.empty()) jobs.resize(1);
        load(jobs[0], data, request, *session, *workspace, caller.watch);
        {
            const CallerWatch::Detached detached(caller);
            run(jobs[0], request, *workspace, caller.watch);
        }
        nb::object outcome = conclude(jobs[0], request, *session);
        spare_ = std::move(jobs);
        return outcome;
    }

    nb::tuple solve_many(const nb::tuple& instances, nb::handle common, nb::handle given,
                         double seconds, std::size_t threads) {
        const std::shared_ptr<Session> session = fresh_session();
        const Request request{common, given, seconds};
        threads = std::clamp<std::size_t>(threads, 1, std::max<std::size_t>(instances.size(), 1));
        std::deque<Session::Lease> workspaces;
        while (workspaces.size() < threads) workspaces.emplace_back(*session);
        const std::size_t step = threads == 1 ? 1 : group;
        const std::size_t window = threads == 1 ? 1 : group * groups_for_a_thread * threads;
        std::vector<Job> jobs = std::move(spare_);
        jobs.resize(std::max(jobs.size(), std::min(window, instances.size())));
        CallerWatch caller;
        nb::list outcomes;
        double work = 0;
        {
            Crew crew(threads - 1, window, [&](std::size_t job, std::size_t thread, Watch& watch) {
                run(jobs[job % window], request, *workspaces[thread], watch);
            });
            std::size_t read = 0;
            for (std::size_t built = 0;;) {
                while (read < instances.size() && read < built + window &&
                       work < costs::batch * threads) {
                    Job& job = jobs[read % window];
                    load(job, instances[read], request, *session, *workspaces[0], caller.watch);
                    work += job.work;
                    ++read;
                    if (read % step == 0 || read < step) crew.publish(read);
                }
                if (built == read) break;
                crew.publish(read);
                const std::size_t end = std::min(read, built + step);
                crew.finish(end, caller);
                for (; built < end; ++built) {
                    work += jobs[built % window].work;
                    outcomes.append(conclude(jobs[built % window], request, *session));
                }
            }
        }
        // Large instances would keep much memory for nothing.
        if (work > costs::batch / 10) jobs.resize(1);
        spare_ = std::move(jobs);
        return nb::make_tuple(outcomes, work / costs::batch);
    }

  private:
    std::shared_ptr<Session> fresh_session() {
        if (session_->bytes() > costs::cache_bytes) session_ = std::make_shared<Session>(lowered_);
        return session_;
    }

    // `keys_` has None for a key that needs no look, and for bound data, the one object that the
    // key may have. Any other key is new to Python, which looks for a misspelling.
    void check_keys(Job& job, nb::handle dict) const {
        PyObject* key = nullptr;
        PyObject* value = nullptr;
        for (Py_ssize_t at = 0; PyDict_Next(dict.ptr(), &at, &key, &value) != 0;) {
            // Hashing any other key could run code that changes the dict.
            PyObject* known =
                PyUnicode_CheckExact(key) ? PyDict_GetItem(keys_.ptr(), key) : nullptr;
            job.has_new_key = job.has_new_key || known == nullptr;
            job.overrides =
                job.overrides || (known != nullptr && known != Py_None && known != value);
        }
    }

    bool has_doubts(const Instance& instance, const Session& session) {
        bool is_doubtful = false;
        const auto doubt = [&](std::size_t number) {
            if (reviews_[number] == reviews_for_a_doubt) return;
            ++reviews_[number];
            is_doubtful = true;
        };
        for (const Score& score : session.program.scores) {
            if (instance[score.table].looks_like_probabilities) doubt(score.table);
        }
        for (const int label : instance.ground_template->missing_labels) {
            doubt(instance.data.size() + label);
        }
        if (session.has_lookalike) doubt(reviews_.size() - 1);
        return is_doubtful;
    }

    void load(Job& job, nb::handle data, const Request& request, Session& session,
              Workspace& workspace, Watch& watch) {
        job.data = nb::borrow(data);
        job.reason.clear();
        job.overrides = job.has_new_key = job.is_doubtful = false;
        job.work = 0;
        guarded(job, [&] {
            const nb::handle common = request.common.is_none() ? nb::handle() : request.common;
            for (const nb::handle dict : {data, common}) {
                if (!dict.is_valid()) continue;
                if (!PyDict_CheckExact(dict.ptr())) faulty();
                check_keys(job, dict);
            }
            if (job.overrides) throw Declined("the instance overrides bound data");
            Reader reader(session, job.instance, {data, common, bound_});
            watch.start(request.seconds);
            workspace.evaluator.attach(job.instance, watch);
            session.loader().load(
                job.instance, workspace.evaluator, [&](int item, Value fallback, Datum& datum) {
                    reader.read(item, fallback, datum);
                    job.work += costs::stored_cell *
                                static_cast<double>(datum.scores.size() + datum.values.size());
                });
            reader.read_given(request.given);
            job.is_doubtful = has_doubts(job.instance, session);
        });
    }

    static void run(Job& job, const Request& request, Workspace& workspace, Watch& watch) {
        const double before = watch.spent();
        watch.start(request.seconds);
        if (job.reason.empty())
            guarded(job, [&] { workspace.solve(job.instance, job.solution, watch); });
        job.work = watch.spent() - before;
        job.seconds = watch.elapsed();
    }

    nb::object result_of(const Job& job, const Request& request, const Session& session) {
        const Answer& answer = job.solution.answer;
        const bool is_optimal = answer.status == Status::optimal;
        nb::dict values;
        nb::dict violations;
        nb::object objective = nb::none();
        if (is_optimal) {
            objective = nb::float_((session.program.minimize ? -1 : 1) * answer.objective + 0.0);
            for (int array = 0; const Item& item : session.program.items) {
                if (item.kind == ItemKind::variable) {
                    const std::vector<int>& axes = session.program.items[item.index].axes;
                    values[session.sources[array].name] = nested(session, job, array, axes, 0);
                }
                ++array;
            }
            for (std::size_t name = 0; const std::int64_t count : job.solution.violations) {
                if (count > 0) violations[session.rule_names[name]] = count;
                ++name;
            }
        }
        nb::object id = nb::none();
        for (const nb::handle dict : {nb::handle(bound_), request.common, nb::handle(job.data)}) {
            PyObject* own = dict.is_none() ? nullptr : PyDict_GetItem(dict.ptr(), id_.ptr());
            if (own != nullptr) id = nb::borrow(own);
        }
        return result_(is_optimal ? optimal_ : infeasible_, objective, values, violations,
                       objective, name_of(answer.method), id);
    }

    nb::object name_of(const char* method) {
        for (const auto& [known, name] : methods_) {
            if (known == method) return name;
        }
        return methods_.emplace_back(method, nb::str(method)).second;
    }

    // A `Result`, or a `Handoff` if Python has something to do.
    nb::object conclude(Job& job, const Request& request, const Session& session) {
        const bool is_declined = !job.reason.empty();
        const Answer& answer = job.solution.answer;
        const bool is_open = !is_declined && answer.status == Status::open;
        nb::object result = is_declined || is_open ? nb::none() : result_of(job, request, session);
        job.data.reset();
        if (!result.is_none() && !job.has_new_key && !job.is_doubtful) return result;
        nb::list choice;
        for (std::size_t k = 0; is_open && k < job.solution.choice.size(); ++k) {
            choice.append(job.solution.choice[k]);
        }
        return handoff_(result, job.is_doubtful, job.overrides, job.reason.c_str(), choice,
                        is_open ? answer.bound : infinity, job.seconds);
    }

    nb::object lowered_;
    nb::dict bound_;
    nb::dict keys_;
    nb::object result_;
    nb::object handoff_;
    nb::str id_{"id"};
    nb::str optimal_{"optimal"};
    nb::str infeasible_{"infeasible"};
    std::vector<std::pair<const char*, nb::object>> methods_;
    std::shared_ptr<Session> session_;
    std::vector<int> reviews_;  // of each table of scores, each label, and lookalikes
    std::vector<Job> spare_;    // keep their memory between calls
};

}  // namespace

void bind_engine(nb::module_& module) {
    nb::class_<Engine>(module, "Engine")
        .def(nb::init<nb::object, nb::dict, nb::dict, nb::object, nb::object>())
        .def("solve", &Engine::solve, "data"_a.none(), "common"_a.none(), "given"_a.none(),
             "seconds"_a)
        .def("solve_many", &Engine::solve_many, "instances"_a, "common"_a.none(), "given"_a.none(),
             "seconds"_a, "threads"_a);
}

}  // namespace ccm

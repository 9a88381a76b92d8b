// `native.Engine`: from an instance's dict to a `Result`, in one call.
#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/costs.hpp"
#include "bindings/crew.hpp"
#include "bindings/job.hpp"
#include "bindings/padded.hpp"
#include "bindings/reader.hpp"
#include "bindings/stacked.hpp"
#include "bindings/writer.hpp"

namespace ccm {
namespace {

using namespace nb::literals;

// The core only notices what may deserve a warning. Python grounds such an instance to word it, and
// warns only if the instance reaches the statement, so it gets this many tries at each cause.
constexpr int tries_for_a_warning = 3;

// The caller reads and builds results in groups, and keeps some groups ahead of the helpers.
constexpr std::size_t group = 16;
constexpr std::size_t groups_for_a_thread = 8;

// Whether some variable's index has members that its values do not show, and that are no range.
bool has_listed_axis(const Instance& instance) {
    const auto is_listed = [&](int axis) {
        return !instance.set(axis).is_range() && !instance.set(axis).has_only_strings();
    };
    return std::ranges::any_of(instance.program->items, [&](const Item& item) {
        return item.kind == ItemKind::variable &&
               std::ranges::any_of(instance.item(item.index).axes, is_listed);
    });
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
        warning_tries_.assign(session_->program.items.size() + session_->program.labels.size() + 1,
                              0);
    }

    nb::object solve(nb::handle data, nb::handle common, nb::handle given, double seconds,
                     nb::handle options) {
        const std::shared_ptr<Session> session = open_session();
        const Request request(common, given, seconds, options);
        CallerWatch caller(request.listener);
        std::vector<Job> jobs = std::move(spare_);
        if (jobs.empty()) jobs.resize(1);
        work_alone(jobs[0], data, request, *session, *Session::Lease(*session), caller);
        nb::object outcome = conclude(jobs[0], request, *session);
        spare_ = std::move(jobs);
        trim(session);
        return outcome;
    }

    nb::tuple solve_many(const nb::tuple& instances, nb::handle common, nb::handle given,
                         double seconds, nb::handle options, std::size_t threads) {
        const std::shared_ptr<Session> session = open_session();
        const Request request(common, given, seconds, options);
        nb::list outcomes;
        const auto finish = [&](Job& job, auto) {
            outcomes.append(conclude(job, request, *session));
        };
        const double work =
            work_through({instances, request, finish, costs::batch}, session, threads);
        return nb::make_tuple(outcomes, work / costs::batch);
    }

    // A row's status stays as it is if Python has something to do.
    void solve_rows(nb::handle padded, const nb::tuple& instances, nb::handle common,
                    nb::handle given, double seconds, nb::handle options,
                    const WritableArray<double>& objectives,
                    const WritableArray<std::int8_t>& statuses, std::size_t threads) {
        const std::shared_ptr<Session> session = open_session();
        Request request(common, given, seconds, options);
        PaddedBatch rows(padded, *session);
        request.arrays = &rows;
        if (std::min(objectives.size(), statuses.size()) < instances.size())
            throw nb::index_error();
        const auto finish = [&](Job& job, std::size_t row) {
            const Answer& answer = job.solution.answer;
            const bool has_values = answer.objective > -infinity;
            if (!job.reason.empty() || job.may_warn || answer.status == Status::open ||
                (!has_values && has_fallback(request, session->program))) {
                return;
            }
            if (has_values) guarded(job, [&] { rows.write(job.instance, job.solution.choice); });
            if (!job.reason.empty()) return;
            const double sign = session->program.minimize ? -1 : 1;
            if (has_values) objectives(row) = sign * answer.objective + 0.0;
            statuses(row) = static_cast<std::int8_t>(answer.status);
        };
        work_through({instances, request, finish, infinity}, session, threads);
    }

    // A row's loss is NaN if Python has something to do.
    template <class Arrays>
    nb::object losses(nb::handle batch, int loss, const nb::tuple& instances, nb::handle common,
                      double seconds, bool may_be_latent, std::size_t threads, double margin) {
        if (loss < 0 || loss > static_cast<int>(learning::Loss::log_z)) throw nb::value_error();
        const std::shared_ptr<Session> session = open_session();
        Request request(common, nb::none(), seconds, nb::none());
        Arrays arrays(batch, *session);
        request.arrays = &arrays;
        request.loss = static_cast<learning::Loss>(loss);
        request.margin = margin;
        request.may_be_latent = may_be_latent;
        std::vector<double> values(instances.size(), std::nan(""));
        const auto finish = [&](Job& job, std::size_t row) {
            if (job.solution.answer.status != Status::optimal) return;
            for (const int item : arrays.wanted) {
                arrays.write_gradient(item, job.instance, job.example.gradients[item]);
            }
            values[row] = job.example.value;
        };
        work_through({instances, request, finish, infinity}, session, threads);
        return to_numpy(values);
    }

    // log Z and each declared option's probability, or None if Python has something to do.
    nb::object marginals(nb::handle data, nb::handle given) {
        const std::shared_ptr<Session> session = open_session();
        Request request(nb::none(), given, infinity, nb::none());
        request.loss = learning::Loss::log_z;
        nb::object found = nb::none();
        const auto finish = [&](Job& job, auto) {
            if (job.solution.answer.status != Status::optimal || job.may_warn) return;
            found = nb::make_tuple(job.example.value, to_numpy(job.example.probabilities));
        };
        work_through({nb::make_tuple(data), request, finish, infinity}, session, 1);
        return found;
    }

  private:
    struct Batch {
        nb::tuple instances;
        const Request& request;
        Callback<void(Job&, std::size_t)> finish;  // takes the jobs in order, with their numbers
        double most_work;                          // for a thread, after which no job begins
    };

    // Gives the work that it did.
    double work_through(const Batch& batch, const std::shared_ptr<Session>& session,
                        std::size_t threads) {
        std::vector<Job> jobs = std::move(spare_);
        const std::size_t size = batch.instances.size();
        threads = std::min(threads, size);
        const double work = threads > 1 ? work_together(batch, jobs, *session, threads)
                                        : work_in_turn(batch, jobs, *session);
        // Large instances would keep much memory for nothing.
        if (work > costs::batch * static_cast<double>(size) / 100) jobs.clear();
        spare_ = std::move(jobs);
        trim(session);
        return work;
    }

    double work_in_turn(const Batch& batch, std::vector<Job>& jobs, Session& session) {
        const Session::Lease workspace(session);
        CallerWatch caller(batch.request.listener);
        if (jobs.empty()) jobs.resize(1);
        double work = 0;
        for (std::size_t k = 0; k < batch.instances.size() && work < batch.most_work; ++k) {
            if (batch.request.arrays != nullptr) batch.request.arrays->select(k);
            work_alone(jobs[0], batch.instances[k], batch.request, session, *workspace, caller);
            batch.finish(jobs[0], k);
            jobs[0].data.reset();
            work += jobs[0].work;
        }
        return work;
    }

    void work_alone(Job& job, nb::handle data, const Request& request, Session& session,
                    Workspace& workspace, CallerWatch& caller) {
        load(job, data, request, session, workspace, caller.watch);
        const CallerWatch::Detached detached(caller);
        run(job, request, workspace, caller.watch);
    }

    double work_together(const Batch& batch, std::vector<Job>& jobs, Session& session,
                         std::size_t threads) {
        std::deque<Session::Lease> workspaces;
        while (workspaces.size() < threads) workspaces.emplace_back(session);
        const std::size_t size = batch.instances.size();
        const std::size_t window = group * groups_for_a_thread * threads;
        const double most_work = batch.most_work * static_cast<double>(threads);
        jobs.resize(std::max(jobs.size(), std::min(window, size)));
        CallerWatch caller;
        Crew crew(threads - 1, window, [&](std::size_t job, std::size_t thread, Watch& watch) {
            run(jobs[job % window], batch.request, *workspaces[thread], watch);
        });
        const auto job_at = [&](std::size_t number) -> Job& {
            if (batch.request.arrays != nullptr) batch.request.arrays->select(number);
            return jobs[number % window];
        };
        double work = 0;
        double ahead = 0;  // the work of reading the jobs that are not built yet
        for (std::size_t read = 0, built = 0;;) {
            while (read < std::min(size, built + window) && work + ahead < most_work) {
                Job& job = job_at(read);
                load(job, batch.instances[read], batch.request, session, *workspaces[0],
                     caller.watch);
                ahead += job.reading;
                ++read;
                if (read % group == 0 || read < group) crew.publish(read);
            }
            if (built == read) return work;
            crew.publish(read);
            const std::size_t end = std::min(read, built + group);
            crew.finish(end, caller);
            for (; built < end; ++built) {
                Job& job = job_at(built);
                ahead -= job.reading;
                work += job.work;
                batch.finish(job, built);
                job.data.reset();
            }
        }
    }

    std::shared_ptr<Session> open_session() {
        if (!session_) session_ = std::make_shared<Session>(lowered_);
        return session_;
    }

    // After a call, so that a huge instance leaves nothing behind.
    void trim(const std::shared_ptr<Session>& session) {
        if (!session->is_overgrown() || session != session_) return;
        session_.reset();
        spare_.clear();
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

    bool may_need_warning(const Instance& instance, const Session& session) {
        bool may_warn = false;
        const auto note_cause = [&](std::size_t number) {
            if (warning_tries_[number] == tries_for_a_warning) return;
            ++warning_tries_[number];
            may_warn = true;
        };
        for (const Score& score : session.program.scores) {
            if (instance[score.table].looks_like_probabilities) note_cause(score.table);
        }
        for (const int label : instance.ground_template->missing_labels) {
            note_cause(instance.data.size() + label);
        }
        if (session.has_lookalike) note_cause(warning_tries_.size() - 1);
        return may_warn;
    }

    static void read_example(Job& job, const Request& request) {
        learning::Example& example = job.example;
        example.loss = request.loss.value_or(learning::Loss::log_z);
        example.margin = request.margin;
        example.wanted.clear();
        if (request.arrays == nullptr) return;
        example.wanted = request.arrays->wanted;
        if (example.loss == learning::Loss::log_z) return;
        request.arrays->read_gold(job.instance, example.gold);
        if (!request.may_be_latent && std::ranges::count(example.gold, -1) > 0) {
            throw Declined("the rules may tell more about the gold");
        }
    }

    void load(Job& job, nb::handle data, const Request& request, Session& session,
              Workspace& workspace, Watch& watch) {
        job.data = nb::borrow(data);
        job.reason.clear();
        job.overrides = job.has_new_key = job.may_warn = false;
        job.reading = 0;
        job.solution.answer = {};
        watch.start(request.seconds);
        guarded(job, [&] {
            const nb::handle common = request.common.is_none() ? nb::handle() : request.common;
            for (const nb::handle dict : {data, common}) {
                if (!dict.is_valid()) continue;
                if (!PyDict_CheckExact(dict.ptr())) faulty();
                check_keys(job, dict);
            }
            if (job.overrides) throw Declined("the instance overrides bound data");
            Reader reader(session, job.instance, {data, common, bound_}, watch);
            workspace.evaluator.attach(job.instance, watch);
            session.loader().load(
                job.instance, workspace.evaluator, [&](int item, Value fallback, Datum& datum) {
                    if (request.arrays == nullptr ||
                        !request.arrays->read(item, job.instance, datum))
                        reader.read(item, fallback, datum);
                    job.reading += costs::stored_cell *
                                   static_cast<double>(datum.scores.size() + datum.values.size());
                });
            reader.read_values(request.given, job.instance.given);
            reader.read_values(request.hint, job.instance.hint);
            if (request.loss) read_example(job, request);
            // Training looks at its data beforehand, and should not use up the tries.
            job.may_warn = (!request.loss || request.arrays == nullptr) &&
                           may_need_warning(job.instance, session);
        });
        job.seconds = watch.elapsed();
    }

    nb::object result_of(const Job& job, const Request& request, const Session& session) {
        const Answer& answer = job.solution.answer;
        const bool has_values = answer.objective > -infinity;
        const auto signed_float = [&](double score) -> nb::object {
            return nb::float_((session.program.minimize ? -1 : 1) * score + 0.0);
        };
        nb::dict values;
        nb::dict violations;
        nb::object objective = nb::none();
        if (has_values) {
            objective = signed_float(answer.objective);
            for (int array = 0; const Item& item : session.program.items) {
                if (item.kind == ItemKind::variable) {
                    values[session.sources[array].name] =
                        write_array(session, job.instance, array, job.solution.values);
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
        if (answer.status != Status::optimal && answer.status != Status::infeasible) {
            const nb::object bound =
                answer.bound < infinity ? signed_float(answer.bound) : nb::none();
            return result_(has_values ? "feasible" : "unknown", objective, values, violations,
                           bound, name_of(answer.method), id);
        }
        return result_(has_values ? optimal_ : infeasible_, objective, values, violations,
                       objective, name_of(answer.method), id);
    }

    nb::object name_of(const char* method) {
        for (const auto& [known, name] : methods_) {
            if (known == method) return name;
        }
        return methods_.emplace_back(method, nb::str(method)).second;
    }

    void annotate(nb::handle result, const Job& job, const Request& request) const {
        if (job.solution.answer.objective > -infinity &&
            (axes_.is_none() || has_listed_axis(job.instance))) {
            attach_axes_(result, job.data, request.common);
        } else {
            nb::setattr(result, axes_name_, axes_);
        }
        if (!attach_.is_none()) attach_(result, job.data, request.common);
    }

    // A `Result`, or a `Handoff` if Python has something to do.
    nb::object conclude(Job& job, const Request& request, const Session& session) {
        const bool is_declined = !job.reason.empty();
        const Answer& answer = job.solution.answer;
        const bool is_open = !is_declined && answer.status == Status::open;
        nb::object result = is_declined ? nb::none() : result_of(job, request, session);
        if (!result.is_none()) annotate(result, job, request);
        job.data.reset();
        const bool is_lost = !is_declined && !is_open && answer.objective == -infinity &&
                             has_fallback(request, session.program);
        if (!is_declined && !is_open && !is_lost && !job.has_new_key && !job.may_warn)
            return result;
        nb::list choice;
        for (std::size_t k = 0; is_open && k < job.solution.choice.size(); ++k) {
            choice.append(job.solution.choice[k]);
        }
        return handoff_(result, job.may_warn, job.overrides, job.reason.c_str(), is_open, is_lost,
                        choice, job.seconds);
    }

    nb::object lowered_;
    nb::dict bound_;
    nb::dict keys_;
    nb::object result_;
    nb::object handoff_;
    nb::object attach_ = lowered_.attr("attach");
    nb::object attach_axes_ = lowered_.attr("attach_axes");
    nb::object axes_ = lowered_.attr("axes");
    nb::object axes_name_ = nb::steal(PyUnicode_InternFromString("_axes"));
    nb::str id_{"id"};
    nb::str optimal_{"optimal"};
    nb::str infeasible_{"infeasible"};
    std::vector<std::pair<const char*, nb::object>> methods_;
    std::shared_ptr<Session> session_;
    std::vector<int> warning_tries_;  // of each table of scores, each label, and lookalikes
    std::vector<Job> spare_;          // keep their memory between calls
};

}  // namespace

void bind_engine(nb::module_& module) {
    nb::class_<Engine>(module, "Engine")
        .def(nb::init<nb::object, nb::dict, nb::dict, nb::object, nb::object>())
        .def("solve", &Engine::solve, "data"_a.none(), "common"_a.none(), "given"_a.none(),
             "seconds"_a, "options"_a.none())
        .def("solve_many", &Engine::solve_many, "instances"_a, "common"_a.none(), "given"_a.none(),
             "seconds"_a, "options"_a.none(), "threads"_a)
        .def("solve_rows", &Engine::solve_rows, "rows"_a, "instances"_a, "common"_a.none(),
             "given"_a.none(), "seconds"_a, "options"_a.none(), "objective"_a.noconvert(),
             "status"_a.noconvert(), "threads"_a)
        .def("padded_losses", &Engine::losses<PaddedBatch>, "batch"_a, "loss"_a, "instances"_a,
             "common"_a.none(), "seconds"_a, "may_be_latent"_a, "threads"_a, "margin"_a = 0.0)
        .def("stacked_losses", &Engine::losses<StackedBatch>, "batch"_a, "loss"_a, "instances"_a,
             "common"_a.none(), "seconds"_a, "may_be_latent"_a, "threads"_a, "margin"_a = 0.0)
        .def("marginals", &Engine::marginals, "data"_a, "given"_a.none());
}

}  // namespace ccm

// One instance on its way through the core, and what is asked of it.
#pragma once

#include <algorithm>
#include <new>
#include <optional>
#include <string>

#include "bindings/aims.hpp"
#include "bindings/batch.hpp"
#include "bindings/session.hpp"
#include "learning/losses.hpp"

namespace ccm {

struct Job {
    nb::object data;
    Instance instance;
    Solution solution;
    learning::Example example;
    std::string reason;  // why it was declined, or empty
    bool overrides = false;
    bool has_new_key = false;
    bool may_warn = false;
    double reading = 0;  // as work
    double work = 0;     // that included
    double seconds = 0;  // that it took, if there is a time limit
};

struct Request {
    // `options` is None or an `Options` of `engine.py`.
    Request(nb::handle common, nb::handle given, double seconds, nb::handle options)
        : common(common), given(given), seconds(seconds) {
        if (options.is_none()) return;
        aim = aim_of(options);
        hint = options.attr("hint");
        listener = options.attr("listener");
    }

    nb::handle common;
    nb::handle given;
    double seconds;
    Aim aim;
    nb::object hint = nb::none();
    nb::object listener = nb::none();
    ArrayBatch* arrays = nullptr;        // that have the rest of the data, and take the answers
    std::optional<learning::Loss> loss;  // to find, in place of the best answer
    double margin = 0;                   // of the likelihood
    bool may_be_latent = true;  // whether that is defined by the gold values alone, if some lack
};

// Whether Python may yet answer an instance for which the core has no answer.
inline bool has_fallback(const Request& request, const Program& program) {
    return request.aim.has_fallback || std::ranges::any_of(program.rules, &Rule::has_priority);
}

// Runs a stage of a job. If it declines, the job has the reason.
inline void guarded(Job& job, Callback<void()> stage) {
    try {
        stage();
    } catch (const OutOfTime&) {
        job.solution.answer = {.status = Status::unknown};
    } catch (const Declined& declined) {
        job.reason = declined.what();
    } catch (const std::bad_alloc&) {
        job.reason = "the core ran out of memory";
    }
}

// The stage that needs no GIL, of a job that is loaded.
inline void run(Job& job, const Request& request, Workspace& workspace, Watch& watch) {
    const double before = watch.spent();
    watch.start(request.seconds, job.seconds);
    if (job.reason.empty() && job.solution.answer.status == Status::open) {
        Aim aim = request.aim;
        aim.has_fallback = has_fallback(request, *job.instance.program);
        guarded(job, [&] {
            if (request.loss) {
                learning::differentiate(job.example, job.instance, workspace, watch);
                job.solution.answer.status = Status::optimal;
            } else if (request.arrays != nullptr) {
                workspace.choose(job.instance, job.solution, aim, watch);
            } else {
                workspace.solve(job.instance, job.solution, aim, watch);
            }
        });
    }
    job.work = job.reading + watch.spent() - before;
    job.seconds = watch.elapsed();
}

}  // namespace ccm

// Working without the GIL, while Ctrl-C still gets through.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "base/watch.hpp"
#include "bindings/gil.hpp"

namespace ccm {

// For the thread that Python called. Releasing the GIL costs more than most instances do, and far
// more if another thread then keeps it, so it is released only at the watch's first poll.
class CallerWatch {
  public:
    // `listener` is None, or takes the objective and the bound now and then.
    explicit CallerWatch(nanobind::handle listener = Py_None)
        : watch([this] { poll(); }), listener_(listener) {}
    CallerWatch(const CallerWatch&) = delete;
    CallerWatch& operator=(const CallerWatch&) = delete;
    ~CallerWatch() = default;

    // While it lives, the work needs no GIL.
    class Detached {
      public:
        explicit Detached(CallerWatch& caller, bool at_once = false) : caller_(&caller) {
            caller.may_release_ = true;
            if (at_once) caller.released_.emplace();
        }
        Detached(const Detached&) = delete;
        Detached& operator=(const Detached&) = delete;
        ~Detached() {
            caller_->may_release_ = false;
            caller_->released_.reset();
        }

      private:
        CallerWatch* caller_;
    };

    void poll() {
        if (may_release_ && !released_) released_.emplace();
        const double now = seconds_now();
        if (next_look_ == 0) next_look_ = now + interval;
        if (now < next_look_) return;
        next_look_ = now + interval;
        const WithGil gil;
        if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
        if (!listener_.is_none()) listener_(watch.standing.objective, watch.standing.bound);
    }

    Watch watch;

  private:
    static constexpr double interval = 0.05;

    nanobind::handle listener_;
    bool may_release_ = false;
    double next_look_ = 0;
    std::optional<WithoutGil> released_;
};

}  // namespace ccm

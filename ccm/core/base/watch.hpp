// Counts work as it is done, and now and then looks at the clock and for Ctrl-C.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <limits>
#include <optional>
#include <utility>

#include "base/callback.hpp"
#include "base/declined.hpp"

namespace ccm {

constexpr double infinity = std::numeric_limits<double>::infinity();

inline double seconds_now() {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(now).count();
}

class OutOfTime : public Declined {
  public:
    OutOfTime() : Declined("the time limit passed") {}
};

class Watch {
  public:
    // While it lives, the first poll after so many seconds makes the call.
    class Alarm {
      public:
        Alarm(Watch& watch, double seconds, Callback<void()> call) : watch_(&watch) {
            if (seconds < infinity) watch.alarm_.emplace(seconds_now() + seconds, call);
        }
        Alarm(const Alarm&) = delete;
        Alarm& operator=(const Alarm&) = delete;
        ~Alarm() { watch_->alarm_.reset(); }

      private:
        Watch* watch_;
    };

    // How the instance stands, for a display, and how near to its bound an answer has to be.
    struct Standing {
        double objective = -infinity;
        double bound = infinity;
        double gap = 0;
    };

    // `on_poll` runs about every 50 microseconds of work, and may throw to stop it.
    explicit Watch(std::function<void()> on_poll = {}) : on_poll_(std::move(on_poll)) {}

    // Begin an instance that has this time limit, and has used some of it.
    void start(double seconds, double used = 0) {
        seconds_ = seconds;
        began_ = seconds < infinity ? seconds_now() - used : 0;
        deadline_ = began_ + seconds;
        next_poll_ = spent_ + poll_interval;
        standing = {};
    }

    // For the work that turns an answer into a result.
    void lift_deadline() { deadline_ = infinity; }

    // `work` is in the units of `costs.hpp`.
    void spend(double work) {
        spent_ += work;
        if (spent_ > next_poll_) poll();
    }

    [[nodiscard]] double spent() const { return spent_; }
    [[nodiscard]] double seconds() const { return seconds_; }

    // Of the time limit, or 0 if there is none.
    [[nodiscard]] double elapsed() const {
        return seconds_ < infinity ? seconds_now() - began_ : 0;
    }
    [[nodiscard]] double left() const { return std::max(seconds_ - elapsed(), 0.0); }

    // For one who waits rather than works.
    void poll() {
        next_poll_ = spent_ + poll_interval;
        if (on_poll_) on_poll_();
        if (deadline_ == infinity) return;
        const double now = seconds_now();
        if (now > deadline_) throw OutOfTime();
        if (alarm_ && now > alarm_->first) std::exchange(alarm_, std::nullopt)->second();
    }

    Standing standing;

  private:
    static constexpr double poll_interval = 5e4;

    std::function<void()> on_poll_;
    std::optional<std::pair<double, Callback<void()>>> alarm_;
    double seconds_ = infinity;
    double began_ = 0;
    double deadline_ = infinity;
    double spent_ = 0;
    double next_poll_ = poll_interval;
};

}  // namespace ccm

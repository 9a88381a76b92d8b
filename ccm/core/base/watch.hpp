// Counts work as it is done, and now and then looks at the clock and for Ctrl-C.
#pragma once

#include <chrono>
#include <functional>
#include <limits>
#include <utility>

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
    // `on_poll` runs about every 50 microseconds of work, and may throw to stop it.
    explicit Watch(std::function<void()> on_poll = {}) : on_poll_(std::move(on_poll)) {}

    // Begin an instance.
    void start(double seconds) {
        seconds_ = seconds;
        deadline_ = seconds < infinity ? seconds_now() + seconds : infinity;
    }

    // `work` is in the units of `costs.hpp`.
    void spend(double work) {
        spent_ += work;
        if (spent_ > next_poll_) poll();
    }

    [[nodiscard]] double spent() const { return spent_; }
    [[nodiscard]] double seconds() const { return seconds_; }

    // Since `start`, or 0 if there is no time limit.
    [[nodiscard]] double elapsed() const {
        return deadline_ < infinity ? seconds_now() - (deadline_ - seconds_) : 0;
    }

    // For one who waits rather than works.
    void poll() {
        next_poll_ = spent_ + poll_interval;
        if (on_poll_) on_poll_();
        if (deadline_ < infinity && seconds_now() > deadline_) throw OutOfTime();
    }

  private:
    static constexpr double poll_interval = 5e4;

    std::function<void()> on_poll_;
    double seconds_ = infinity;
    double deadline_ = infinity;
    double spent_ = 0;
    double next_poll_ = poll_interval;
};

}  // namespace ccm

#include "bindings/crew.hpp"

#include <chrono>
#include <system_error>
#include <utility>

namespace ccm {
namespace {

// Waking a thread takes longer than a cheap instance, so one that is idle looks this often first.
constexpr int patience = 200;

}  // namespace

Crew::Crew(std::size_t helpers, std::size_t window, Work work)
    : work_(std::move(work)), done_(window) {
    threads_.reserve(helpers);
    try {
        while (threads_.size() < helpers)
            threads_.emplace_back(&Crew::help, this, threads_.size() + 1);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
    }
}

Crew::~Crew() {
    stop();
    // A helper may be waiting for the GIL, to call a string function.
    const WithoutGil released;
    for (std::thread& thread : threads_) thread.join();
}

void Crew::stop() {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    wake_.notify_all();
}

void Crew::publish(std::size_t end) {
    const std::scoped_lock lock(mutex_);
    published_ = end;
    wake_.notify_all();
}

bool Crew::do_next(std::size_t thread, Watch& watch) {
    std::size_t job = claimed_;
    do {
        if (job >= published_) return false;
    } while (!claimed_.compare_exchange_weak(job, job + 1));
    work_(job, thread, watch);
    done_[job % done_.size()].store(job + 1, std::memory_order_release);
    return true;
}

void Crew::help(std::size_t thread) {
    Watch watch([this] {
        if (is_stopping_) throw Stopped();
    });
    try {
        for (int idle = 0; !is_stopping_;) {
            idle = do_next(thread, watch) ? 0 : idle + 1;
            if (idle == 0) continue;
            std::this_thread::yield();
            if (idle < patience) continue;
            std::unique_lock lock(mutex_);
            wake_.wait(lock, [this] { return is_stopping_ || claimed_ < published_; });
        }
    } catch (...) {
        const std::scoped_lock lock(mutex_);
        if (!failure_) failure_ = std::current_exception();
        is_stopping_ = true;
    }
}

void Crew::finish(std::size_t end, CallerWatch& caller) {
    const CallerWatch::Detached detached(caller, true);
    for (int idle = 0; finished_ < end;) {
        if (done_[finished_ % done_.size()].load(std::memory_order_acquire) == finished_ + 1) {
            ++finished_;
        } else if (is_stopping_) {
            const std::scoped_lock lock(mutex_);
            std::rethrow_exception(failure_);
        } else if (do_next(0, caller.watch)) {
            idle = 0;
        } else {
            caller.poll();
            ++idle < patience ? std::this_thread::yield()
                              : std::this_thread::sleep_for(std::chrono::microseconds(50));
        }
    }
}

}  // namespace ccm

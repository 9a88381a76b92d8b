// Threads that solve the instances of a batch, while the caller reads others and builds results.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "bindings/watches.hpp"

namespace ccm {

// Jobs are numbered from 0, in the order in which the caller publishes them.
class Crew {
  public:
    // Does a job on the thread of that number. The caller's own is 0.
    using Work = std::function<void(std::size_t job, std::size_t thread, Watch& watch)>;

    // Fewer than `window` jobs are ever published and not yet taken back.
    Crew(std::size_t helpers, std::size_t window, Work work);
    Crew(const Crew&) = delete;
    Crew& operator=(const Crew&) = delete;
    ~Crew();

    // All jobs before `end` are ready.
    void publish(std::size_t end);

    // Works, without the GIL, until all jobs before `end` are done.
    void finish(std::size_t end, CallerWatch& caller);

  private:
    class Stopped : public std::exception {};

    bool do_next(std::size_t thread, Watch& watch);
    void help(std::size_t thread);
    void stop();

    Work work_;
    std::atomic<std::size_t> published_ = 0;
    std::atomic<std::size_t> claimed_ = 0;
    std::vector<std::atomic<std::size_t>> done_;  // one more than the last job done in each place
    std::size_t finished_ = 0;
    std::atomic<bool> is_stopping_ = false;
    std::mutex mutex_;
    std::condition_variable wake_;
    std::exception_ptr failure_;
    std::vector<std::thread> threads_;
};

}  // namespace ccm

// Releasing and taking the GIL, safely for a daemon thread that outlives the interpreter.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>

namespace ccm {

// Before 3.14, Python ends a thread that asks for the GIL during shutdown, and unwinding it through
// a destructor aborts the process. So the thread waits for the exit instead, as it does in 3.14.
template <class Take>
void take_gil(const Take& take) {
    struct Parking {
        bool is_ending = true;
        ~Parking() {
            while (is_ending) std::this_thread::sleep_for(std::chrono::hours(1));
        }
    } parking;
    take();
    parking.is_ending = false;
}

class WithoutGil {
  public:
    WithoutGil() : state_(PyEval_SaveThread()) {}
    WithoutGil(const WithoutGil&) = delete;
    WithoutGil& operator=(const WithoutGil&) = delete;
    ~WithoutGil() {
        take_gil([this] { PyEval_RestoreThread(state_); });
    }

  private:
    PyThreadState* state_;
};

// From any thread, whether or not it has the GIL.
class WithGil {
  public:
    WithGil() {
        take_gil([this] { state_ = PyGILState_Ensure(); });
    }
    WithGil(const WithGil&) = delete;
    WithGil& operator=(const WithGil&) = delete;
    ~WithGil() { PyGILState_Release(state_); }

  private:
    PyGILState_STATE state_{};
};

}  // namespace ccm

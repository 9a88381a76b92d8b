// How the core says that it will not solve an instance.
#pragma once

#include <stdexcept>

namespace ccm {

// The array evaluator takes the instance over, and words the error if there is one. So the core
// may refuse too much, but must never accept what the arrays refuse.
class Declined : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

[[noreturn]] inline void faulty() {
    throw Declined("the data is faulty, or in a form that only Python reads");
}

[[noreturn]] inline void too_large() {
    throw Declined("a rule or a domain is too large for the core");
}

}  // namespace ccm

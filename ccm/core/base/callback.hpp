// A reference to a lambda, for the length of a call. Unlike `std::function` it never allocates.
#pragma once

namespace ccm {

template <class Signature>
class Callback;

template <class Result, class... Arguments>
class Callback<Result(Arguments...)> {
  public:
    template <class Lambda>
    Callback(const Lambda& lambda)
        : lambda_(&lambda), call_([](const void* self, Arguments... arguments) -> Result {
              return (*static_cast<const Lambda*>(self))(arguments...);
          }) {}

    Result operator()(Arguments... arguments) const { return call_(lambda_, arguments...); }

  private:
    const void* lambda_;
    Result (*call_)(const void*, Arguments...);
};

}  // namespace ccm

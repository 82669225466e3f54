// A callable that is borrowed, not owned, so that the code which calls it is compiled once for all its kinds.
#pragma once

#include <utility>

namespace maskattn::detail {

template <class Signature>
class FunctionRef;

/// For parameters only: it must not outlive what it was made from.
template <class R, class... Args>
class FunctionRef<R(Args...)> {
 public:
  template <class F>
  FunctionRef(const F& f)
      : target_(&f), call_([](const void* target, Args... args) -> R {
          return (*static_cast<const F*>(target))(std::forward<Args>(args)...);
        }) {}

  R operator()(Args... args) const { return call_(target_, std::forward<Args>(args)...); }

 private:
  const void* target_;
  R (*call_)(const void*, Args...);
};

}  // namespace maskattn::detail

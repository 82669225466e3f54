// The one friend through which the library reaches the private members of its public classes.
#pragma once

#include <utility>

namespace maskattn::detail {

struct Access {
  template <class T, class... Args>
  static decltype(auto) state(T& object, const Args&... args) {
    return object.state(args...);
  }

  template <class T, class... Args>
  static T make(Args&&... args) {
    return T(std::forward<Args>(args)...);
  }
};

}  // namespace maskattn::detail

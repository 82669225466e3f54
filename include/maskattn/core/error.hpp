// The one exception type, and the helpers that throw it with a composed message.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace maskattn {

/// Bad input or misuse. The message starts with the operation, or the file and line, and names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Error(concat(parts...));
}

/// Checked in release builds too. The message is composed only on failure.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    fail(parts...);
  }
}

}  // namespace detail
}  // namespace maskattn

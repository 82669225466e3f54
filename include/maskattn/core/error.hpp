// The one exception type, and the helpers that throw it with a composed message.
#pragma once

#include <initializer_list>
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

/// Anything that prints, by reference. Messages are lists of these, so each of the many checks compiles to little.
class Printable {
 public:
  template <class T>
  Printable(const T& x)
      : value_(&x), print_([](std::ostream& out, const void* p) { out << *static_cast<const T*>(p); }) {}
  Printable(const char* text)
      : value_(text), print_([](std::ostream& out, const void* p) { out << static_cast<const char*>(p); }) {}

  friend std::ostream& operator<<(std::ostream& out, const Printable& x) {
    x.print_(out, x.value_);
    return out;
  }

 private:
  const void* value_;
  void (*print_)(std::ostream&, const void*);
};

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

[[noreturn]] inline void throw_error(std::initializer_list<Printable> parts) {
  std::string message;
  for (const Printable& part : parts) message += concat(part);
  throw Error(message);
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw_error({parts...});
}

/// Checked in release builds too. The message is composed only on failure.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    throw_error({parts...});
  }
}

}  // namespace detail
}  // namespace maskattn

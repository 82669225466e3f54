// Tells the holder of a pointer that its object has been moved or destroyed.
#pragma once

#include <concepts>
#include <memory>

#include "maskattn/core/error.hpp"

namespace maskattn::detail {

/// The base of a class whose objects the library points to between calls.
class Watchable {
 public:
  Watchable() = default;
  Watchable(Watchable&& other) noexcept { other.token_.reset(); }
  Watchable& operator=(Watchable&& other) noexcept {
    token_.reset();
    other.token_.reset();
    return *this;
  }

 protected:
  ~Watchable() = default;

 private:
  friend class Watch;

  std::shared_ptr<const bool> token_;  ///< Made for the first watch.
};

/// The default watches nothing, and neither does one of an object that is not `Watchable`.
class Watch {
 public:
  Watch() = default;

  /// `error` is a string literal.
  template <class T>
  Watch(T* object, [[maybe_unused]] const char* error) {
    if constexpr (std::convertible_to<T*, Watchable*>) {
      if (object == nullptr) return;
      std::shared_ptr<const bool>& token = static_cast<Watchable*>(object)->token_;
      if (!token) token = std::make_shared<const bool>();
      token_ = token;
      error_ = error;
    }
  }

  /// Throws if the object has been moved from, assigned to or destroyed.
  void check() const { require(error_ == nullptr || !token_.expired(), error_); }

 private:
  std::weak_ptr<const bool> token_;
  const char* error_ = nullptr;
};

}  // namespace maskattn::detail

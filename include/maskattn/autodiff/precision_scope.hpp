// The precision of any backend, so that a backward pass can run in that of its forward pass.
#pragma once

#include <optional>

#include "maskattn/backend/precision.hpp"

namespace maskattn::detail {

/// A backend without a `Scope` has one precision.
template <class B>
struct PrecisionScope {
  static Precision current() { return Precision::fp32; }
  explicit PrecisionScope(std::optional<Precision> /*precision*/) {}
};

/// Sets the calling thread's precision for as long as it lives, if one is given.
template <class B>
  requires requires { typename B::Scope; }
struct PrecisionScope<B> {
  static Precision current() { return B::Scope::current().precision; }

  explicit PrecisionScope(std::optional<Precision> precision) {
    auto options = B::Scope::current();  // so that a GPU keeps the caller's stream
    if (!precision || options.precision == *precision) return;
    options.precision = *precision;
    scope_.emplace(options);
  }

 private:
  std::optional<typename B::Scope> scope_;
};

}  // namespace maskattn::detail

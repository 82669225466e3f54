// The masks that are timed on every backend. Each draws its tensors into a `NamedTensors`.
#pragma once

#include <cmath>
#include <maskattn/mask/data.hpp>
#include <maskattn/mask/soft.hpp>

#include "tensors.hpp"

namespace bench {

inline constexpr auto san = [](auto& /*x*/) { return maskattn::mask::full; };

inline constexpr auto band = [](auto& /*x*/) { return maskattn::mask::band(4); };

/// Of uneven lengths, eight to a sequence.
inline constexpr auto documents = [](auto& x) {
  const auto id = [&](Index i) { return std::floor(8 * std::sqrt(1.0 * (i % x.length) / x.length)); };
  return maskattn::mask::documents(x.given("ids", {x.rows()}, id));
};

inline constexpr auto dman = [](auto& x) {
  return maskattn::mask::dynamic(x.learned("a", {x.rows()}), x.learned("p", {65}), x.learned("u", {x.heads}));
};

inline constexpr auto gaussian = [](auto& x) {
  const maskattn::Shape shape{x.rows(), x.heads};
  return maskattn::mask::gaussian(x.learned("centre", shape, 0, x.length),
                                  x.learned("width", shape, 0.1 * x.length, x.length));
};

}  // namespace bench

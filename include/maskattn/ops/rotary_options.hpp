// The settings of rotary positions, and the frequencies that follow from them.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <string_view>

#include "maskattn/core/shape.hpp"

namespace maskattn {

/// Which two columns of a head turn together.
enum class RotaryPairing {
  halves,    ///< Column i and column i + dim / 2, as in Llama and GPT-NeoX.
  adjacent,  ///< Columns 2i and 2i + 1, as in RoFormer and GPT-J.
};

/// How the frequencies are lowered for a context that is `factor` times as long as the original one.
enum class RotaryScaling {
  none,
  linear,  ///< All are divided by the factor (Chen et al. 2023).
  ntk,     ///< The base is raised, so that the lowest is divided by the factor and the highest stays.
  yarn,    ///< The slow ones are divided and the fast ones stay, and the scores grow a little (Peng et al. 2023).
  llama3,  ///< The same with Llama 3.1's blend between the two, and the scores as they are.
};

constexpr auto names(RotaryScaling /*tag*/) {
  return std::to_array<std::string_view>({"none", "linear", "ntk", "yarn", "llama3"});
}

struct RotaryOptions {
  RotaryPairing pairing = RotaryPairing::halves;
  Index dim = 0;        ///< How many of a head's first columns turn. 0 is all.
  double base = 10000;  ///< Pair i turns by base^(-2i / dim) for each position.
  RotaryScaling scaling = RotaryScaling::none;
  double factor = 1;
  // These three are for `yarn` and `llama3`.
  Index original_length = 0;
  double slow_turns = 1;  ///< A pair that turns at most this often within the original length is slow.
  double fast_turns = 0;  ///< One that turns at least this often is fast. 0 is 32 for `yarn`, and 4 for `llama3`.
};

namespace detail {

/// The options with their defaults spelled out. `prefix` goes before the name of one that is wrong.
inline RotaryOptions resolved(RotaryOptions o, Index head_width, const char* prefix) {
  require(o.dim >= 0 && o.dim <= head_width, prefix, "dim is ", o.dim, ", but a head has ", head_width, " columns");
  if (o.dim == 0) o.dim = head_width;
  require(o.dim > 0 && o.dim % 2 == 0, prefix, "dim comes to ", o.dim, ", but columns turn in pairs");
  require(o.base > 1 && std::isfinite(o.base), prefix, "base is ", o.base, ", but must be above 1");
  require(o.factor >= 1 && std::isfinite(o.factor), prefix, "factor is ", o.factor, ", but must be at least 1");
  require(o.factor == 1 || o.scaling != RotaryScaling::none, prefix, "factor is ", o.factor,
          ", which has no effect without a scaling");
  if (o.scaling != RotaryScaling::yarn && o.scaling != RotaryScaling::llama3) return o;
  if (o.fast_turns == 0) o.fast_turns = o.scaling == RotaryScaling::yarn ? 32 : 4;
  require(o.original_length > 0, prefix, "original_length is ", o.original_length,
          ", but this scaling needs the length that the model was trained on");
  require(o.slow_turns > 0 && o.slow_turns < o.fast_turns, prefix, "slow_turns is ", o.slow_turns,
          ", but must lie between 0 and fast_turns, ", o.fast_turns);
  return o;
}

/// The angle by which a pair turns for each position. The options are resolved.
inline double rotary_frequency(const RotaryOptions& o, Index pair) {
  const auto i = static_cast<double>(pair);
  const auto dim = static_cast<double>(o.dim);
  const double plain = std::pow(o.base, -2 * i / dim);
  const double turns_of_first = static_cast<double>(o.original_length) / (2 * std::numbers::pi);
  const auto blend = [&](double slowed) { return std::lerp(plain, plain / o.factor, std::clamp(slowed, 0.0, 1.0)); };
  switch (o.scaling) {
    case RotaryScaling::linear:
      return blend(1);
    case RotaryScaling::ntk:
      return pair == 0 ? plain : plain * std::pow(o.factor, -2 * i / (dim - 2));
    case RotaryScaling::yarn: {
      const auto pair_with = [&](double turns) {
        return dim * std::log(turns_of_first / turns) / (2 * std::log(o.base));
      };
      const double first = std::max(std::floor(pair_with(o.fast_turns)), 0.0);
      const double last = std::min(std::ceil(pair_with(o.slow_turns)), dim - 1);
      return blend(first == last ? i - first : (i - first) / (last - first));
    }
    case RotaryScaling::llama3:
      return blend((o.fast_turns - turns_of_first * plain) / (o.fast_turns - o.slow_turns));
    default:
      return plain;
  }
}

/// What the turned columns are multiplied by.
inline double rotary_gain(const RotaryOptions& o) {
  return o.scaling == RotaryScaling::yarn ? 1 + 0.1 * std::log(o.factor) : 1;
}

}  // namespace detail
}  // namespace maskattn

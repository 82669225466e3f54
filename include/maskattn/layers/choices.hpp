// The kinds of norm, positions and activation that a model's settings choose from.
#pragma once

#include <array>
#include <string_view>

namespace maskattn {

enum class Norm { pre, post };
enum class NormKind { layer, rms };
enum class Positions {
  sinusoid,  ///< Sines and cosines alternate.
  learned,
  none,
  sinusoid_halves,  ///< The sines come before the cosines, as in Marian.
  rotary,           ///< Nothing is added. Self-attention turns q and k, as `RotaryPairing::halves` says.
  rotary_adjacent,  ///< The same with `RotaryPairing::adjacent`.
};
enum class Activation { none, relu, gelu, silu, gelu_tanh, tanh };

constexpr auto names(Norm /*tag*/) { return std::to_array<std::string_view>({"pre", "post"}); }
constexpr auto names(NormKind /*tag*/) { return std::to_array<std::string_view>({"layer", "rms"}); }
constexpr auto names(Positions /*tag*/) {
  return std::to_array<std::string_view>(
      {"sinusoid", "learned", "none", "sinusoid_halves", "rotary", "rotary_adjacent"});
}
constexpr auto names(Activation /*tag*/) {
  return std::to_array<std::string_view>({"none", "relu", "gelu", "silu", "gelu_tanh", "tanh"});
}

}  // namespace maskattn

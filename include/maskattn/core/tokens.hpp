// Token ids, and the three that every vocabulary trained here reserves.
#pragma once

#include <cstdint>
#include <vector>

namespace maskattn {

using Token = std::int32_t;
using Tokens = std::vector<Token>;

namespace token {
inline constexpr Token unknown = 0;
inline constexpr Token start = 1;  ///< The decoder's first input.
inline constexpr Token end = 2;    ///< Closes every source and every target.
}  // namespace token

/// A source and its target, both without start and end tokens: the model adds them.
struct Example {
  Tokens source{};
  Tokens target{};
};

}  // namespace maskattn

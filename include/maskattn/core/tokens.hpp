// Token ids, and the three that every vocabulary trained here reserves.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "maskattn/core/shape.hpp"

namespace maskattn {

using Token = std::int32_t;
using Tokens = std::vector<Token>;

namespace token {
inline constexpr Token unknown = 0;
inline constexpr Token start = 1;  ///< The decoder's first input.
inline constexpr Token end = 2;    ///< Closes every source and every target.
}  // namespace token

namespace detail {

/// A model's ids for the start and the end. Those of a pretrained one differ from `token::`, and may be equal.
struct Markers {
  Token start = token::start;
  Token end = token::end;

  friend bool operator==(const Markers&, const Markers&) = default;
};

/// The lowest and the highest of some ids. Of none, the lowest is above the highest.
struct TokenRange {
  Token lowest = std::numeric_limits<Token>::max();
  Token highest = std::numeric_limits<Token>::min();

  TokenRange() = default;
  explicit TokenRange(std::span<const Token> ids) {
    constexpr std::size_t block = 128;  // a loop of constant length is vectorised at -O2 too
    for (; ids.size() >= block; ids = ids.subspan(block)) widen(ids.first<block>());
    widen(ids);
  }

  bool lies_below(Index count) const { return lowest >= 0 && highest < count; }

 private:
  template <std::size_t N>
  void widen(std::span<const Token, N> ids) {
    Token low = lowest;
    Token high = highest;
    for (const Token id : ids) {
      low = id < low ? id : low;
      high = id > high ? id : high;
    }
    lowest = low;
    highest = high;
  }
};

}  // namespace detail

/// A source's dependency tree, for the masks that follow one.
struct SourceTree {
  std::vector<Index> parents{};  ///< Of each word, from 0. The root has -1.
  std::vector<Index> words{};    ///< The word that each token is a piece of.
  bool neighbours = false;       ///< Measure from the nearest of a word and its two neighbours (Li et al. 2021).
};

/// A source and its target, both without start and end tokens: the model adds them.
struct Example {
  Tokens source{};
  Tokens target{};
  SourceTree tree{};
  Index place = -1;  ///< In its corpus, if it was taken out of one. Its dropout depends on that.
};

}  // namespace maskattn

// Cuts texts that are too long for an encoder into windows that fit, or cuts them short.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "maskattn/core/shape.hpp"

namespace maskattn::detail {

/// Some of a text's tokens.
struct TokenRun {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
};

/// Part i of `count` parts, whose sizes differ by one at most.
inline TokenRun part_of(Index length, Index i, Index count) { return {length * i / count, length * (i + 1) / count}; }

/// The fewest parts of at most `room` tokens. An empty text has one.
inline std::vector<TokenRun> even_windows(Index length, Index room) {
  const Index count = std::max<Index>(1, ceil_div(length, room));
  std::vector<TokenRun> windows(count);
  for (Index i = 0; i < count; ++i) windows[i] = part_of(length, i, count);
  return windows;
}

/// A window that labels only its `own` tokens, and reads some on each side of them too.
struct OverlappingWindow {
  TokenRun read;
  TokenRun own;
};

/// Each token is the own of one window, and has an eighth of the room or more on each side, as far as the text goes.
inline std::vector<OverlappingWindow> overlapping_windows(Index length, Index room) {
  if (length <= room) return {{{0, length}, {0, length}}};
  std::vector<OverlappingWindow> windows;
  for (const TokenRun own : even_windows(length, room - room / 8 * 2)) {
    const Index begin = std::clamp<Index>(own.begin - (room - own.size()) / 2, 0, length - room);
    windows.push_back({{begin, begin + room}, own});
  }
  return windows;
}

using PairWindow = std::pair<TokenRun, TokenRun>;

/// A text that takes at most half of the room, as a query does, is in every window whole. Otherwise both are cut into
/// equally many parts.
inline std::vector<PairWindow> pair_windows(Index first, Index second, Index room) {
  if (first + second <= room) return {{{0, first}, {0, second}}};
  const Index shorter = std::min(first, second);
  const bool repeats = shorter <= room / 2;
  const Index count = repeats ? ceil_div(first + second - shorter, room - shorter) : ceil_div(first + second, room - 1);
  const auto part = [&](Index length, Index i) {
    return repeats && length == shorter ? TokenRun{0, length} : part_of(length, i, count);
  };
  std::vector<PairWindow> windows(count);
  for (Index i = 0; i < count; ++i) windows[i] = {part(first, i), part(second, i)};
  return windows;
}

/// As transformers cuts a pair: the longer text loses its end first.
inline PairWindow truncated_pair(Index first, Index second, Index room) {
  const Index shorter = std::min({first, second, room / 2});
  const Index longer = std::min(std::max(first, second), room - shorter);
  if (first > second) return {{0, longer}, {0, shorter}};
  return {{0, shorter}, {0, longer}};
}

}  // namespace maskattn::detail

// A language model's text as examples.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "maskattn/core/tokens.hpp"

namespace maskattn {

/// Cuts a text into examples for a `LanguageModel`. Each token is predicted once, from at most `length` before it.
inline std::vector<Example> text_blocks(std::span<const Token> text, Index length) {
  detail::require(length > 0, "text_blocks: the length is ", length, ", but must be 1 or more");
  std::vector<Example> blocks;
  for (Index first = 0; first < std::ssize(text); first += length) {
    const auto block = text.subspan(first, std::min(length, std::ssize(text) - first));
    blocks.push_back({{first > 0 ? text[first - 1] : token::end}, {block.begin(), block.end()}});
  }
  return blocks;
}

}  // namespace maskattn

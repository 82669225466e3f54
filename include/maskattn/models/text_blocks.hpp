// A language model's text as examples, and what it reads of a prompt.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "maskattn/core/tokens.hpp"
#include "maskattn/layers/config.hpp"

namespace maskattn {

/// Cuts a text into examples for a `LanguageModel`. Each token is predicted once, from at most `length` before it.
/// The first is predicted from `end`, the model's end token.
inline std::vector<Example> text_blocks(std::span<const Token> text, Index length, Token end = token::end) {
  detail::require(length > 0, "text_blocks: the length is ", length, ", but must be 1 or more");
  std::vector<Example> blocks;
  for (Index first = 0; first < std::ssize(text); first += length) {
    const auto block = text.subspan(first, std::min(length, std::ssize(text) - first));
    blocks.push_back({{first > 0 ? text[first - 1] : end}, {block.begin(), block.end()}});
  }
  return blocks;
}

namespace detail {

/// All that a language model reads before it continues `source`. That is one token at least.
inline Tokens prompt_of(Tokens source, const ModelConfig& config) {
  if (config.end_before_prompt) source.insert(source.begin(), config.end_token);
  if (source.empty()) source.push_back(config.start_token);
  return source;
}

/// A prompt and its continuation, with the markers that a language model reads and predicts.
inline Example with_markers(Example pair, const ModelConfig& config) {
  pair.source = prompt_of(std::move(pair.source), config);
  pair.target.push_back(config.end_token);
  return pair;
}

}  // namespace detail
}  // namespace maskattn

// A tokenizer's post-processor, which puts special tokens round a text or a pair of texts.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/tokenizers/encoding.hpp"

namespace maskattn::detail {

/// A special token, or else one of the texts.
struct FramePart {
  std::optional<Token> token{};
  int text = 0;
  Token type = 0;
};

using Frame = std::vector<FramePart>;

/// The special tokens before the first text.
inline Tokens opening_of(const Frame& frame) {
  Tokens tokens;
  for (const FramePart& part : frame) {
    if (!part.token) break;
    tokens.push_back(*part.token);
  }
  return tokens;
}

/// The result has offsets and words only if all the texts have them.
inline Encoding framed(const Frame& frame, std::span<const Encoding> texts) {
  const auto all_have = [&](auto list, const char* name) {
    for (const Encoding& text : texts) {
      require((text.*list).empty() || (text.*list).size() == text.ids.size(), "frame: the encoding has ",
              text.ids.size(), " ids but ", (text.*list).size(), ' ', name);
    }
    return std::ranges::all_of(texts, [&](const Encoding& text) { return (text.*list).size() == text.ids.size(); });
  };
  const bool has_offsets = all_have(&Encoding::offsets, "offsets");
  const bool has_words = all_have(&Encoding::words, "words");
  const auto append = [](auto& list, const auto& more) { list.insert(list.end(), more.begin(), more.end()); };
  Encoding result;
  for (const FramePart& part : frame) {
    if (part.token) {
      result.ids.push_back(*part.token);
    } else {
      append(result.ids, texts[part.text].ids);
      if (has_offsets) append(result.offsets, texts[part.text].offsets);
      if (has_words) append(result.words, texts[part.text].words);
    }
    result.type_ids.resize(result.ids.size(), part.type);
    if (has_offsets) result.offsets.resize(result.ids.size());
    if (has_words) result.words.resize(result.ids.size(), -1);
  }
  return result;
}

}  // namespace maskattn::detail

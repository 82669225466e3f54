// Which text a vocabulary would lose or change.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "maskattn/text/spans.hpp"
#include "maskattn/tokenizers/vocabulary.hpp"

namespace maskattn::detail {

/// Remembers its answers, so it is for one thread.
class Legibility {
 public:
  explicit Legibility(const Vocabulary& vocabulary) : vocabulary_(&vocabulary) {}

  /// Whether the text comes back from its tokens as it was.
  bool survives(std::string_view text) const {
    return trimmed_start(vocabulary_->decode(vocabulary_->encode(text))) == text;
  }

  bool has_unknown(std::string_view text) const {
    return std::ranges::count(vocabulary_->encode(text), vocabulary_->unknown()) > 0;
  }

  /// Whether the vocabulary lacks a character, or normalises it into one with another meaning.
  bool loses(char32_t c) {
    if (is_space(c) || (c < 0x80 && is_word_character(c) && vocabulary_->family())) return false;
    const auto [known, is_new] = lost_.try_emplace(c);
    if (is_new) {
      std::string text;
      append_utf8(text, c);
      known->second = has_unknown(text) || (form_has_meaning(c) && !survives(text));
    }
    return known->second;
  }

  /// All that a translation of the line must hold as it is.
  std::vector<Span> spans_to_carry(std::string_view line) {
    return merged(with_unreadable(line, find_markup(line), [&](char32_t c) { return is_emoji(c) || loses(c); }));
  }

  /// Only what the model could not read. A special token, such as T5's <extra_id_0>, it can.
  std::vector<Span> spans_to_replace(std::string_view line) {
    const auto is_lost = [&](char32_t c) { return loses(c); };
    if (!any_character(line, is_lost)) return {};
    std::vector<Span> spans = with_unreadable(line, find_markup(line), is_lost);
    std::erase_if(spans, [&](const Span& span) {
      return !any_character(span.text, is_lost) || (span.text.starts_with('<') && !has_unknown(span.text));
    });
    return merged(spans);
  }

 private:
  const Vocabulary* vocabulary_;
  std::unordered_map<char32_t, bool> lost_;
};

}  // namespace maskattn::detail

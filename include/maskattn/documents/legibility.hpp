// Which text a vocabulary would lose or change.
#pragma once

#include <algorithm>
#include <set>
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

  /// Whether the vocabulary lacks a character, drops it or changes its meaning, or has not learned it.
  bool loses(char32_t c) {
    if (is_space(c) || (c < 0x80 && is_word_character(c) && vocabulary_->family())) return false;
    const auto [known, is_new] = lost_.try_emplace(c);
    if (is_new) {
      std::string text;
      append_utf8(text, c);
      known->second =
          has_unknown(text) || ((form_has_meaning(c) || is_control(c)) && !survives(text)) || is_unfamiliar(c, text);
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
  /// A learned vocabulary spells a character that training seldom or never had by its bytes, which no model copies.
  /// Punctuation is left to the model, and so is a rare ideograph if it knows others, since they need translating.
  bool is_unfamiliar(char32_t c, std::string_view text) {
    if (vocabulary_->family() || !(is_letter(c) || is_numeral(c) || is_symbol(c))) return false;
    const Tokens tokens = vocabulary_->encode(text);
    if (tokens.empty() || !vocabulary_->spelling(tokens.back()).starts_with("<0")) return false;
    return !is_letter(c) || is_word_character(c) || !known_scripts().contains(script_of(c));
  }

  const std::set<int>& known_scripts() {
    if (!scripts_.empty()) return scripts_;
    for (Token id = 0; id < vocabulary_->size(); ++id) {
      const std::string piece = vocabulary_->spelling(id);
      if (!piece.empty()) scripts_.insert(script_of(first_character(last_bytes(piece))));
    }
    return scripts_;
  }

  const Vocabulary* vocabulary_;
  std::unordered_map<char32_t, bool> lost_;
  std::set<int> scripts_;  ///< Empty until they are needed.
};

}  // namespace maskattn::detail

// Finds the spans of a text that are not language: tags, placeholders, addresses, paths and unreadable characters.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>
#include <vector>

#include "maskattn/core/function_ref.hpp"
#include "maskattn/text/characters.hpp"
#include "maskattn/text/markup_pattern.hpp"
#include "maskattn/text/regex.hpp"

namespace maskattn::detail {

/// Text that a translation must hold as it is.
struct Span {
  enum class Kind {
    term,    ///< Has a part in its sentence, as a name has.
    markup,  ///< Has none: a tag or an emoji.
    block,   ///< A tag that no sentence crosses, such as <p>.
  };

  std::string_view text;
  Kind kind = Kind::term;
};

/// Without the punctuation that follows an address or a path in a sentence. A bracket stays if it opened within.
inline std::string_view without_final_punctuation(std::string_view match) {
  if (match.starts_with('&') || match.starts_with(']')) return match;
  const bool has_bracket = match.find_first_of("([") != std::string_view::npos;
  const std::size_t last = match.find_last_not_of(has_bracket ? ".,;:!?'" : ".,;:!?')]");
  match = match.substr(0, last + 1);
  const auto is_quote = [](char32_t c) { return c >= 0x80 && is_closer(c); };
  return ends_with_such(match, is_quote) ? match.substr(0, match.size() - last_bytes(match).size()) : match;
}

/// The tags, placeholders, addresses and paths of a text, in order.
inline std::vector<Span> find_markup(std::string_view text) {
  if (!may_have_markup(text)) return {};
  static const Regex pattern(markup_pattern);
  constexpr std::array by_group{Span::Kind::term, Span::Kind::block, Span::Kind::markup};
  std::vector<Span> spans;
  pattern.for_each_match(text, [&](const Regex::Match& match) {
    spans.push_back(
        {without_final_punctuation(text.substr(match.start, match.end - match.start)), by_group.at(match.group)});
  });
  return spans;
}

/// Says whether a model would lose a character.
using IsUnreadable = FunctionRef<bool(char32_t)>;

/// Appends a span for each unreadable character, with the rest of its word if it is a letter or a numeral, and with
/// its number if it is a sign such as ¥.
inline void add_unreadable(std::string_view text, IsUnreadable is_unreadable, std::vector<Span>& spans) {
  std::size_t taken = 0;  // the end of the last span
  for (std::size_t end = 0; end < text.size();) {
    std::size_t start = end;
    const char32_t c = next_character(text, end);
    if (!is_unreadable(c)) continue;
    const bool in_word = is_word_character(c) || extends_character(c);
    const auto belongs = [&](char32_t other) {
      return extends_character(other) || (in_word ? is_word_character(other) : !is_emoji(c) && is_numeral(other));
    };
    while (ends_with_such(text.substr(taken, start - taken), belongs))
      start -= last_bytes(text.substr(0, start)).size();
    while (starts_with_such(text.substr(end), belongs)) next_character(text, end);
    const bool is_picture = is_emoji(c) || text.substr(start, end - start).ends_with("\uFE0F");
    spans.push_back({text.substr(start, end - start), is_picture ? Span::Kind::markup : Span::Kind::term});
    taken = end;
  }
}

/// From the end of one view to the start of a later one of the same text.
inline std::string_view text_between(std::string_view first, std::string_view second) {
  return {std::to_address(first.end()), std::to_address(second.begin())};
}

/// Makes one span of neighbours that touch, and of those of one kind with only spaces between them.
inline std::vector<Span> merged(const std::vector<Span>& spans) {
  std::vector<Span> result;
  for (const Span& span : spans) {
    if (!result.empty()) {
      Span& last = result.back();
      const std::string_view gap = text_between(last.text, span.text);
      const bool has_block = last.kind == Span::Kind::block || span.kind == Span::Kind::block;
      if (!has_block && (gap.empty() || (gap == " " && last.kind == span.kind))) {
        last = {{std::to_address(last.text.begin()), std::to_address(span.text.end())}, std::min(last.kind, span.kind)};
        continue;
      }
    }
    result.push_back(span);
  }
  return result;
}

/// The spans of `markup`, and the unreadable characters between them.
inline std::vector<Span> with_unreadable(std::string_view text, const std::vector<Span>& markup,
                                         IsUnreadable is_unreadable) {
  std::vector<Span> spans;
  std::string_view last = text.substr(0, 0);
  for (const Span& span : markup) {
    add_unreadable(text_between(last, span.text), is_unreadable, spans);
    last = spans.emplace_back(span).text;
  }
  add_unreadable(text_between(last, text.substr(text.size())), is_unreadable, spans);
  return spans;
}

}  // namespace maskattn::detail

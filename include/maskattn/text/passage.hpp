// Divides a line into the parts that a model translates: sentences, or else clauses, or the text between its spans.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/text/sentences.hpp"
#include "maskattn/text/spans.hpp"

namespace maskattn::detail {

/// A view into a line. Whatever lies between two passages is copied to the output.
struct Passage {
  std::string_view text;
  std::span<const Span> spans;  ///< Those within it.
};

/// A passage with its spans blanked out byte for byte, so that no boundary falls within one: a term as one long
/// letter, and markup as white space, which no part then starts or ends with.
class Outline {
 public:
  /// Models lose parts of longer sentences, since they have seen few.
  static constexpr std::size_t longest_sentence = 500;

  explicit Outline(const Passage& passage) : passage_(passage), text_(passage.text) {
    std::ranges::replace(text_, '\t', '\n');
    for (const Span& span : passage.spans) {
      const auto first = text_.begin() + (span.text.data() - passage.text.data());
      std::fill_n(first, span.text.size(), span.kind == Span::Kind::term ? filler : ' ');
      if (span.kind != Span::Kind::markup) *first = span.kind == Span::Kind::term ? 'X' : '\n';
    }
  }

  /// Without the bullet or number that the line may start with. A long one comes in parts.
  std::vector<Passage> sentences() const {
    std::vector<Passage> parts;
    for (const std::string_view sentence : split_sentences(without_bullet(text_))) {
      add_parts(sentence, longest_sentence, parts);
    }
    return parts;
  }

  /// Two or three parts, or one if it is a single character.
  std::vector<Passage> halves() const {
    std::vector<Passage> parts;
    std::size_t length = 0;
    for (std::size_t at = 0; at < text_.size(); ++at) length += starts_character(text_, at) ? 1 : 0;
    add_parts(text_, std::max<std::size_t>(1, length * 2 / 3), parts);
    return parts;
  }

 private:
  static constexpr char filler = '\x01';

  /// A term counts as one character, and so does a run of spaces.
  static bool starts_character(std::string_view text, std::size_t at) {
    const bool repeats_space = at > 0 && text[at] == ' ' && text[at - 1] == ' ';
    return text[at] != filler && !is_continuation_byte(text[at]) && !repeats_space;
  }

  /// The bytes of the first `count` characters.
  static std::size_t size_of(std::string_view text, std::size_t count) {
    std::size_t at = 0;
    while (at < text.size() && (!starts_character(text, at) || count-- > 0)) ++at;
    return at;
  }

  /// As in Markdown's lists, quotations and headings.
  static std::string_view without_bullet(std::string_view text) {
    for (text = trimmed_start(text);;) {
      const std::string_view word = text.substr(0, text.find_first_of(" \n"));
      const bool is_bullet = word == "•" || word.find_first_not_of("-*+>#") == std::string_view::npos;
      const bool is_number = word.size() >= 2 && word.size() <= 4 && (word.ends_with('.') || word.ends_with(')')) &&
                             word.find_first_not_of("0123456789") == word.size() - 1;
      if (word.size() == text.size() || !(is_bullet || is_number)) return text;
      text = trimmed_start(text.substr(word.size()));
    }
  }

  /// Where to end a part within `room`: after a clause if one ends in its last two thirds, or else after a word.
  static std::size_t best_end(std::string_view room) {
    for (const std::string_view mark : {"; ", ": ", "；", ", ", "，", "、", "، ", " "}) {
      const std::size_t at = room.rfind(mark);
      if (at != std::string_view::npos && at > 0 && (at >= room.size() / 3 || mark == " ")) return at + mark.size();
    }
    return room.size();
  }

  void add_parts(std::string_view text, std::size_t longest, std::vector<Passage>& parts) const {
    while (!(text = trimmed_start(text)).empty()) {
      const std::size_t fits = size_of(text, longest);
      const std::size_t end = fits == text.size() ? fits : best_end(text.substr(0, fits));
      parts.push_back(passage_of(trimmed_end(text.substr(0, end))));
      text.remove_prefix(end);
    }
  }

  Passage passage_of(std::string_view part) const {
    const std::string_view text = passage_.text.substr(part.data() - text_.data(), part.size());
    const auto first_from = [&](const char* place) {
      return std::ranges::lower_bound(passage_.spans, place, {}, [](const Span& span) { return span.text.data(); });
    };
    return {text, {first_from(text.data()), first_from(text.data() + text.size())}};
  }

  Passage passage_;
  std::string text_;
};

/// The stretches round a passage's spans that have words.
inline std::vector<Passage> between_spans(const Passage& passage) {
  std::vector<Passage> parts;
  std::string_view last = passage.text.substr(0, 0);
  const auto add_up_to = [&](std::string_view next) {
    std::string_view text = trimmed_end(text_between(std::exchange(last, next), next));
    text.remove_prefix(std::min(text.find_first_not_of(" ,.;:"), text.size()));
    if (any_character(text, is_letter)) parts.push_back({text, {}});
  };
  for (const Span& span : passage.spans) add_up_to(span.text);
  add_up_to(passage.text.substr(passage.text.size()));
  return parts;
}

/// Puts the translations of a passage's parts in their places. `translation(i)` gives that of part i.
std::string with_parts_replaced(const Passage& whole, std::span<const Passage> parts, const auto& translation) {
  std::string text;
  std::string_view last = whole.text.substr(0, 0);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    std::string_view gap = text_between(last, parts[i].text);
    // One language may put a space between its sentences where the other does not.
    if (i > 0 && (gap.empty() || gap == " ")) gap = ends_with_such(text, is_wide_punctuation) ? "" : " ";
    text.append(gap).append(translation(i));
    last = parts[i].text;
  }
  return text.append(text_between(last, whole.text.substr(whole.text.size())));
}

}  // namespace maskattn::detail

// sacreBLEU's tokenizers, and the choice of one by the script of the references. Each adds white space between tokens.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/metrics/scripts.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn {

enum class BleuTokenizer : std::uint8_t {
  v13a,       ///< Splits off ASCII punctuation. The standard for untokenised text.
  none,       ///< Splits at white space only, for text that is already tokenised.
  zh,         ///< Also splits off each Chinese character.
  character,  ///< Each character is a token.
  intl,       ///< Splits off the punctuation and symbols of every script.
  automatic,  ///< `zh` for Chinese references, `character` for other scripts without spaces, and else `v13a`.
};

/// As in sacreBLEU, but for the last.
constexpr auto names(BleuTokenizer /*tag*/) {
  return std::to_array<std::string_view>({"13a", "none", "zh", "char", "intl", "auto"});
}

namespace detail {

/// Puts a space on each side of every character that `matches`.
std::string split_off(std::string_view text, const auto& matches) {
  std::string result;
  std::size_t copied = 0;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
    if (!matches(next_character(text, end))) continue;
    result.append(text, copied, start - copied).append(" ").append(text, start, end - start).append(" ");
    copied = end;
  }
  result.append(text, copied);
  return result;
}

enum class Spaced { first, second };

/// A substitution of two characters: left to right, and a matched character is not matched again.
std::string split_pairs(std::string_view text, Spaced spaced, const auto& matches) {
  std::string result;
  std::size_t copied = 0;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
    const char32_t first = next_character(text, end);
    const std::size_t middle = end;
    if (middle == text.size() || !matches(first, next_character(text, end))) {
      end = middle;
      continue;
    }
    for (const std::size_t gap : spaced == Spaced::first ? std::array{start, middle} : std::array{middle, end}) {
      result.append(text, copied, gap - copied).append(" ");
      copied = gap;
    }
  }
  result.append(text, copied);
  return result;
}

/// Splits off each mark that is not between two digits.
std::string split_outside_numbers(std::string_view text, const auto& is_mark, const auto& is_digit) {
  const std::string once =
      split_pairs(text, Spaced::second, [&](char32_t a, char32_t b) { return is_mark(b) && !is_digit(a); });
  return split_pairs(once, Spaced::first, [&](char32_t a, char32_t b) { return is_mark(a) && !is_digit(b); });
}

inline std::string split_ascii_punctuation(std::string_view text) {
  const auto is_symbol = [](char32_t c) {
    constexpr std::string_view symbols = R"(!"#$%&()*+/:;<=>?@[\]^_`{|}~)";
    return c < 0x80 && symbols.find(static_cast<char>(c)) != std::string_view::npos;
  };
  const auto is_digit = [](char32_t c) { return c >= '0' && c <= '9'; };
  const auto is_stop = [](char32_t c) { return c == '.' || c == ','; };
  return split_pairs(split_outside_numbers(split_off(text, is_symbol), is_stop, is_digit), Spaced::second,
                     [&](char32_t a, char32_t b) { return is_digit(a) && b == '-'; });
}

/// Of WMT's mteval-v13a script.
///
///     It's 3.50, not 1,000-odd.   ->   It's 3.50 , not 1,000 - odd .
inline std::string tokenize_13a(std::string_view line) {
  std::string text = replace_all(trimmed_end(line), "<skipped>", "");
  text = replace_all(text, "-\n", "");
  // The order shows: "&amp;lt;" becomes "<", but "&amp;quot;" stays escaped.
  text = replace_all(text, "&quot;", "\"");
  text = replace_all(text, "&amp;", "&");
  text = replace_all(text, "&lt;", "<");
  text = replace_all(text, "&gt;", ">");
  return split_ascii_punctuation(' ' + text + ' ');
}

/// By sacreBLEU's ranges as they take effect. The one that is meant for U+20000 to U+2A6D6 matches the punctuation and
/// symbols from U+2001 on instead, and published scores depend on that.
inline std::string tokenize_zh(std::string_view line) {
  static constexpr auto ranges = std::to_array<std::pair<char32_t, char32_t>>({{0x2001, 0x2A6D},
                                                                               {0x2E80, 0x2FDF},
                                                                               {0x2FF0, 0x303F},
                                                                               {0x3100, 0x312F},
                                                                               {0x31A0, 0x31EF},
                                                                               {0x3200, 0x4DB5},
                                                                               {0x4E00, 0x9FBB},
                                                                               {0xF900, 0xFA2D},
                                                                               {0xFA30, 0xFA6A},
                                                                               {0xFA70, 0xFAD9},
                                                                               {0xFE10, 0xFE1F},
                                                                               {0xFE30, 0xFE4F},
                                                                               {0xFF00, 0xFFEF}});
  return split_ascii_punctuation(split_off(trimmed_end(trimmed_start(line)), [](char32_t c) {
    return std::ranges::any_of(ranges, [&](const auto& range) { return c >= range.first && c <= range.second; });
  }));
}

/// Of mteval-v14.
inline std::string tokenize_intl(std::string_view line) {
  const auto of = [](unsigned categories) { return [=](char32_t c) { return has_category(c, categories); }; };
  return split_off(split_outside_numbers(trimmed_end(line), of(U_GC_P_MASK), of(U_GC_N_MASK)), of(U_GC_S_MASK));
}

inline std::string tokenize_bleu(std::string_view line, BleuTokenizer tokenizer) {
  switch (tokenizer) {
    case BleuTokenizer::none:
      return std::string(line);
    case BleuTokenizer::zh:
      return tokenize_zh(line);
    case BleuTokenizer::character:
      return split_off(line, [](char32_t) { return true; });
    case BleuTokenizer::intl:
      return tokenize_intl(line);
    default:
      return tokenize_13a(line);
  }
}

/// How much of some text is in scripts without spaces.
struct ScriptCounts {
  std::size_t han = 0;
  std::size_t other_unspaced = 0;  ///< Letters, like `han`.
  std::size_t spaced_words = 0;

  explicit ScriptCounts(std::string_view line) {
    bool in_word = false;
    for (std::size_t position = 0; position < line.size();) {
      const char32_t c = next_character(line, position);
      if (is_space(c)) in_word = false;
      if (!has_category(c, U_GC_L_MASK)) continue;
      if (is_han(c)) {
        ++han;
      } else if (is_kana(c) || is_southeast_asian(c) || is_tibetan(c)) {
        ++other_unspaced;
      } else if (!std::exchange(in_word, true)) {
        ++spaced_words;
      }
    }
  }
};

/// 13a, unless a tenth of the lines are mostly in scripts without spaces: so a quoted name changes nothing. Those lines
/// are Chinese if nine tenths of such letters are Han.
inline BleuTokenizer tokenizer_for(const std::vector<std::vector<std::string>>& references) {
  std::size_t lines = 0;
  std::size_t unspaced_lines = 0;
  std::size_t han = 0;
  std::size_t others = 0;
  for (const auto& reference : references) {
    for (const std::string& line : reference) {
      const ScriptCounts counts(line);
      lines += is_blank(line) ? 0 : 1;
      if (counts.han + counts.other_unspaced <= counts.spaced_words) continue;
      ++unspaced_lines;
      han += counts.han;
      others += counts.other_unspaced;
    }
  }
  if (unspaced_lines == 0 || 10 * unspaced_lines < lines) return BleuTokenizer::v13a;
  return han >= 9 * others ? BleuTokenizer::zh : BleuTokenizer::character;
}

}  // namespace detail
}  // namespace maskattn

// Takes the spaces at the ends of a token out of its offsets, as the post-processors of GPT-2 and RoBERTa can.
#pragma once

#include <string_view>

#include "maskattn/tokenizers/byte_level.hpp"
#include "maskattn/tokenizers/encoding.hpp"

namespace maskattn::detail {

struct OffsetTrimming {
  bool spares_first_space = false;  ///< As one that the tokenizer has added before the text is in no offset.

  /// `range` is that of the `token` in the caller's `text`. It loses a character for each space.
  TextRange operator()(TextRange range, std::string_view token, std::string_view text, bool is_first) const {
    const auto is_gap = [](char32_t c) { return c == byte_letters[' '] || is_white_space(c); };
    int leading = 0;
    for (std::size_t at = 0; at < token.size() && is_gap(next_character(token, at));) ++leading;
    if (leading == 1 && spares_first_space && (is_first || range.begin == 0)) leading = 0;
    for (; leading > 0 && range.begin < range.end; --leading) next_character(text, range.begin);
    for (; range.begin < range.end && ends_with_such(token, is_gap); token.remove_suffix(last_bytes(token).size())) {
      range.end -= last_bytes(text.substr(range.begin, range.end - range.begin)).size();
    }
    return range;
  }
};

}  // namespace maskattn::detail

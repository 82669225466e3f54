// Finds a pretrained tokenizer's added tokens, which are never split, in a text.
#pragma once

#include <unicode/uchar.h>

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/tokenizers/patterns.hpp"
#include "maskattn/tokenizers/stretch.hpp"
#include "maskattn/tokenizers/trie.hpp"

namespace maskattn::detail {

struct AddedToken {
  std::string text;
  Token id = 0;
  bool special = true;      ///< Decoding omits it.
  bool normalized = false;  ///< It is looked for after the normalisers, and passes through them itself.
  bool takes_space_before = false;
  bool takes_space_after = false;
  bool single_word = false;  ///< It does not count within a word.
  bool is_ignored = false;   ///< Where it is found, it is left to be split like other text.
};

class AddedTokenFinder {
 public:
  explicit AddedTokenFinder(std::vector<AddedToken> tokens = {}) : tokens_(std::move(tokens)) {
    std::vector<Trie::Entry> entries;
    entries.reserve(tokens_.size());
    for (const AddedToken& token : tokens_) entries.emplace_back(token.text, static_cast<int>(entries.size()));
    texts_ = Trie(std::move(entries));
  }

  /// Calls `found` on each, the leftmost and longest first, and `between` on any text round them. A special one does
  /// not count if it overlaps any of the `plain` ranges of the caller's text, which are in order and apart.
  void split(const Stretch& whole, std::span<const TextRange> plain, FunctionRef<void(Token, const Stretch&)> found,
             OnStretch between) const {
    const std::string_view text = whole.text;
    std::size_t done = 0;
    for (std::size_t at = 0; at < text.size() && !tokens_.empty();) {
      const AddedToken* token = nullptr;
      texts_.for_each_prefix(text.substr(at), [&](std::size_t /*size*/, int index) { token = &tokens_[index]; });
      std::size_t start = at;
      at += token != nullptr ? token->text.size() : 1;
      if (token == nullptr || token->is_ignored || (token->single_word && touches_word(text, start, at))) continue;
      if (token->special && overlaps(plain, whole.origin(start, at))) continue;
      if (token->takes_space_before) start = done + before_last_white_space(text.substr(done, start - done));
      if (token->takes_space_after) at = after_white_space(text, at);
      if (start > done) between(whole.part(done, start));
      found(token->id, whole.part(start, at));
      done = at;
    }
    if (text.size() > done) between(whole.part(done, text.size()));
  }

 private:
  static bool overlaps(std::span<const TextRange> ranges, const TextRange& range) {
    const auto first = std::ranges::upper_bound(ranges, range.begin, {}, &TextRange::end);
    return first != ranges.end() && first->begin < range.end;
  }

  /// As \w in Unicode's regular expressions.
  static bool is_word_character(char32_t character) {
    const auto c = static_cast<UChar32>(character);
    return u_hasBinaryProperty(c, UCHAR_ALPHABETIC) != 0 || u_hasBinaryProperty(c, UCHAR_JOIN_CONTROL) != 0 ||
           has_category(c, U_GC_M_MASK | U_GC_ND_MASK | U_GC_PC_MASK);
  }

  static bool touches_word(std::string_view text, std::size_t start, std::size_t end) {
    if (end < text.size() && is_word_character(next_character(text, end))) return true;
    if (start == 0) return false;
    for (--start; start > 0 && is_continuation_byte(text[start]);) --start;
    return is_word_character(next_character(text, start));
  }

  std::vector<AddedToken> tokens_;
  Trie texts_;
};

}  // namespace maskattn::detail

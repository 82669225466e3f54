// Byte-level byte-pair encoding, as in GPT-2 (Radford et al. 2019) and BART.
#pragma once

#include <utf8proc.h>

#include <array>
#include <functional>
#include <queue>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "maskattn/tokenizers/piece_table.hpp"

namespace maskattn::detail {

enum class CharacterKind { letter, number, space, other };

inline CharacterKind kind_of_character(char32_t c) {
  if (is_space(c) && (c < 0x1C || c > 0x1F)) return CharacterKind::space;  // Unicode's list is shorter than Python's
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(c));
  if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) return CharacterKind::letter;
  if (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO) return CharacterKind::number;
  return CharacterKind::other;
}

/// GPT-2's pre-tokenisation: the bytes of the first span within which pairs may merge. That is an English contraction,
/// or a run of one kind of character after at most one space. White space leaves its last character to the next span.
inline std::size_t first_pretoken_size(std::string_view text) {
  for (const std::string_view contraction : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    if (text.starts_with(contraction)) return contraction.size();
  }
  const auto kind_at = [&](std::size_t at) { return kind_of_character(next_character(text, at)); };
  std::size_t end = text.size() > 1 && text.front() == ' ' && kind_at(1) != CharacterKind::space ? 1 : 0;
  const CharacterKind kind = kind_at(end);
  std::size_t last = 0;
  for (; end < text.size() && kind_at(end) == kind; next_character(text, end)) last = end;
  return kind == CharacterKind::space && end < text.size() && last > 0 ? last : end;
}

class ByteBpe final : public Segmenter {
 public:
  /// Each merge is two pieces with a space between. Earlier merges have priority.
  ByteBpe(const std::vector<std::string>& merges, bool adds_space) : adds_space_(adds_space) {
    for (std::size_t rank = 0; rank < merges.size(); ++rank) ranks_.emplace(merges[rank], rank);
    // A visible Latin-1 character stands for its own byte. The other bytes take the characters from U+0100 on.
    for (char32_t byte = 0, spare = 0x100; byte < 0x100; ++byte) {
      const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      const char32_t letter = visible ? byte : spare++;
      append_utf8(letters_[byte], letter);
      bytes_[letter] = static_cast<char>(byte);
    }
  }

  std::vector<std::string> segment(std::string_view text, TextSide /*side*/) const override {
    const std::string whole = (adds_space_ && !text.empty() && !text.starts_with(' ') ? " " : "") + std::string(text);
    std::vector<std::string> pieces;
    for (std::string_view rest = whole; !rest.empty();) {
      const std::size_t length = first_pretoken_size(rest);
      merge(rest.substr(0, length), pieces);
      rest.remove_prefix(length);
    }
    return pieces;
  }

  /// Pieces may end within a character, which then shows as U+FFFD.
  std::string text_of(std::string_view pieces) const override {
    std::string text;
    for (std::size_t at = 0; at < pieces.size();) {
      const auto found = bytes_.find(next_character(pieces, at));
      text += found != bytes_.end() ? found->second : '\xFF';
    }
    return replace_invalid_utf8(text);
  }

  std::string piece_of(std::string_view word) const override {
    std::string piece;
    for (const unsigned char byte : word) piece += letters_[byte];
    return piece;
  }

 private:
  /// Applies the merges to one pre-token and appends its pieces. A heap of the pairs avoids quadratic time.
  void merge(std::string_view pretoken, std::vector<std::string>& pieces) const {
    struct Part {
      std::string piece;  ///< Empty once it has joined the one before.
      Index before;
      Index after;
    };
    const Index count = std::ssize(pretoken);
    std::vector<Part> parts;
    parts.reserve(count);
    for (Index i = 0; i < count; ++i) parts.push_back({piece_of(pretoken.substr(i, 1)), i - 1, i + 1});

    const auto rank_at = [&](Index i) {
      if (i < 0 || parts[i].piece.empty() || parts[i].after == count) return ranks_.end();
      return ranks_.find(parts[i].piece + ' ' + parts[parts[i].after].piece);
    };
    using Pair = std::pair<std::size_t, Index>;  // its rank, and its left part
    std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs;
    const auto push_pair = [&](Index i) {
      if (const auto found = rank_at(i); found != ranks_.end()) pairs.emplace(found->second, i);
    };
    for (Index i = 0; i < count; ++i) push_pair(i);
    while (!pairs.empty()) {
      const auto [rank, i] = pairs.top();
      pairs.pop();
      if (const auto now = rank_at(i); now == ranks_.end() || now->second != rank) continue;
      Part& right = parts[parts[i].after];
      parts[i].piece += std::exchange(right.piece, {});
      parts[i].after = right.after;
      if (right.after < count) parts[right.after].before = i;
      push_pair(parts[i].before);
      push_pair(i);
    }
    for (Index i = 0; i < count; i = parts[i].after) pieces.push_back(std::move(parts[i].piece));
  }

  std::unordered_map<std::string, std::size_t> ranks_;
  std::array<std::string, 256> letters_;
  std::unordered_map<char32_t, char> bytes_;
  bool adds_space_;
};

}  // namespace maskattn::detail

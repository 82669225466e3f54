// The steps that turn pieces back into text. Each rewrites a list of them, and what is left is joined.
#pragma once

#include <unicode/unistr.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/tokenizers/byte_level.hpp"
#include "maskattn/tokenizers/normalizers.hpp"

namespace maskattn::detail {

using PieceDecoder = std::function<void(std::vector<std::string>&)>;

inline PieceDecoder on_each_piece(Normalizer change) {
  return [change = std::move(change)](std::vector<std::string>& pieces) {
    for (std::string& piece : pieces) piece = change(piece);
  };
}

inline void fuse_pieces(std::vector<std::string>& pieces) {
  std::string whole;
  for (const std::string& piece : pieces) whole += piece;
  pieces = {std::move(whole)};
}

inline void put_spaces_between(std::vector<std::string>& pieces) {
  for (std::size_t i = 1; i < pieces.size(); ++i) pieces[i].insert(0, " ");
}

/// Undoes `marking_spaces`.
inline PieceDecoder restoring_spaces(std::string mark, PrependScheme scheme) {
  return [mark = std::move(mark), scheme](std::vector<std::string>& pieces) {
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      pieces[i] = replace_all(pieces[i], mark, i == 0 && scheme != PrependScheme::never ? "" : " ");
    }
  };
}

/// Pieces may end within a character, which then shows as U+FFFD.
inline void from_byte_level(std::vector<std::string>& pieces) {
  for (std::string& piece : pieces) piece = from_byte_letters(piece);
  fuse_pieces(pieces);
  icu::UnicodeString::fromUTF8(std::exchange(pieces.front(), {})).toUTF8String(pieces.front());
}

/// Removes the space before punctuation and English contractions.
inline void clean_up_spaces(std::vector<std::string>& pieces) {
  fuse_pieces(pieces);
  for (const std::string_view gap : {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
    pieces.front() = replace_all(pieces.front(), gap, trimmed_end(trimmed_start(gap)));
  }
}

}  // namespace maskattn::detail

// The model step of a tokenizer that leaves all to SentencePiece, and then looks up its pieces, as Marian's does.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "maskattn/tokenizers/piece_ids.hpp"
#include "maskattn/tokenizers/sentencepiece.hpp"

namespace maskattn::detail {

struct SentencePieceWords {
  SentencePiece source;
  SentencePiece target;
  std::shared_ptr<const PieceIds> ids;
  Token unknown;
  bool language_codes;  ///< A leading ">>deu<<" is one piece.

  /// Each piece is reported as the whole text, as transformers has no offsets for these either.
  void operator()(std::string_view text, TextSide side, OnPiece found) const {
    const auto append = [&](const std::string& piece) { found(ids->find(piece).value_or(unknown), 0, text.size()); };
    const std::size_t close = language_codes && text.starts_with(">>") ? text.find("<<") : std::string_view::npos;
    const std::size_t code = close == std::string_view::npos ? 0 : close + 2;
    if (code > 0) append(std::string(text.substr(0, code)));
    (side == TextSide::source ? source : target).encode<std::string>(text.substr(code), append);
  }
};

}  // namespace maskattn::detail

// A pretrained model's tokenizer, as the steps of Hugging Face's tokenizer.json.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/tokenizers/added_tokens.hpp"
#include "maskattn/tokenizers/decoders.hpp"

namespace maskattn::detail {

/// Appends the ids of a word's pieces.
using WordModel = std::function<void(std::string_view, TextSide, Tokens&)>;

/// In the order that they run.
struct TokenizerSteps {
  std::vector<AddedToken> added{};
  std::vector<Normalizer> normalizers{};
  std::vector<PreTokenizer> pre_tokenizers{};
  WordModel model{};
  std::vector<PieceDecoder> decoders{};
  bool decodes_added_as_normalized = false;
};

class StepTokenizer : public Tokenizer {
 public:
  /// Tokens from `given.size` on have no embedding in the model, and are left out.
  StepTokenizer(Facts given, const PieceIds& ids, TokenizerSteps steps)
      : Tokenizer(std::move(given)), steps_(std::move(steps)), entries_(facts.size) {
    for (const auto& [piece, id] : ids) {
      if (id < facts.size) entries_[id].piece = std::max(entries_[id].piece, piece);
    }
    std::vector<AddedToken> raw;
    std::vector<AddedToken> normal;
    for (AddedToken token : steps_.added) {
      if (token.id >= facts.size) continue;
      const std::string written = token.text;
      if (token.normalized) token.text = normalized(steps_.normalizers, written);
      const std::string& decoded = steps_.decodes_added_as_normalized ? token.text : written;
      entries_[token.id] = {token.special ? "" : decoded, !token.special};
      (token.normalized ? normal : raw).push_back(token);
    }
    in_raw_text_ = AddedTokenFinder(std::move(raw));
    in_normal_text_ = AddedTokenFinder(std::move(normal));
  }

  Tokens encode(std::string_view text, TextSide side) const override {
    std::string repaired;
    if (valid_utf8_size(text) < text.size()) text = repaired = replace_invalid_utf8(text);
    Tokens tokens;
    in_raw_text_.split({text, true}, tokens, [&](const Stretch& raw) {
      in_normal_text_.split({normalized(steps_.normalizers, raw.text), raw.starts_line}, tokens,
                            [&](const Stretch& plain) { segment(plain, steps_.pre_tokenizers, side, tokens); });
    });
    for (Token& id : tokens) id = id < facts.size ? id : facts.unknown;
    return tokens;
  }

  std::string decode(std::span<const Token> ids) const override { return text_of(ids, entries_[facts.unknown].piece); }

  std::string decode_marking_unknown(std::span<const Token> ids) const override {
    constexpr std::string_view mark = "\xEF\xBF\xBD";
    return text_of(ids, facts.byte_level ? as_byte_letters(mark) : std::string(mark));
  }

  /// An added token is written as the piece of a whole word would be.
  std::string piece(Token id) const override {
    const Entry& entry = entries_[id];
    if (!entry.is_added) return entry.piece;
    return facts.byte_level ? as_byte_letters(entry.piece) : std::string(space_mark) + entry.piece;
  }

 private:
  struct Entry {
    std::string piece;  ///< Empty for special tokens and for unused embedding rows.
    bool is_added = false;
  };

  std::string text_of(std::span<const Token> ids, const std::string& unknown) const {
    std::vector<std::string> pieces;
    for (const Token id : ids) {
      const std::string& piece = id == facts.unknown ? unknown : entries_[id].piece;
      if (!piece.empty()) pieces.push_back(piece);
    }
    for (const PieceDecoder& step : steps_.decoders) step(pieces);
    fuse_pieces(pieces);
    return pieces.front();
  }

  void segment(const Stretch& stretch, std::span<const PreTokenizer> remaining, TextSide side, Tokens& tokens) const {
    if (remaining.empty()) return steps_.model(stretch.text, side, tokens);
    remaining.front()(stretch, [&](const Stretch& word) { segment(word, remaining.subspan(1), side, tokens); });
  }

  TokenizerSteps steps_;
  std::vector<Entry> entries_;  ///< By id.
  AddedTokenFinder in_raw_text_;
  AddedTokenFinder in_normal_text_;
};

}  // namespace maskattn::detail

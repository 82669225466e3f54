// The tokenizer of a new vocabulary, which changes no text and spells every character.
#pragma once

#include <algorithm>
#include <iomanip>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/tokenizers/sentencepiece.hpp"

namespace maskattn::detail {

/// The pieces that spell the bytes of a character that has no piece: whole bytes, hex digits or bits.
struct Digits {
  unsigned bits = 8;

  /// The widest that take at most a quarter of these entries, so that a small vocabulary stays small.
  static Digits fitting(Index entries) { return {entries >= 4 * 256 ? 8U : entries >= 4 * 16 ? 4U : 1U}; }

  int count() const { return static_cast<int>(1U << bits); }

  /// As <0x4A>, which is SentencePiece's own spelling, <0xA> or <0b1>.
  std::string piece(int value) const {
    const auto width = static_cast<int>(bits / 4);
    return concat(bits == 1 ? "<0b" : "<0x", std::hex, std::uppercase, std::setfill('0'), std::setw(width), value, '>');
  }
};

/// The name of the normaliser's rules in such a model's file. There are none.
inline constexpr std::string_view lossless_rules = "lossless";

/// SentencePiece segments the runs of characters that have pieces. The others, among them U+2581, which it would take
/// for a space, are spelled in `Digits`.
class LosslessTokenizer final : public VocabularyModel {
 public:
  /// `model` is the content of its file, and `name` begins any error.
  LosslessTokenizer(const std::string& model, const std::string& name)
      : LosslessTokenizer(SentencePiece(without_added_space(model), name), model, name) {}

  Tokens encode(std::string_view text, TextSide /*side*/) const override {
    if (text.empty()) return {};
    const std::string spaced = ' ' + std::string(text);  // so that the first word is spelled like the others
    const std::string_view all = spaced;
    Tokens tokens;
    const auto append = [&](Token id) { tokens.push_back(id); };
    std::size_t run = 0;
    for (std::size_t at = 0; at < all.size();) {
      const std::size_t start = at;
      if (has_piece_[next_character(all, at)]) continue;
      model_.encode<Token>(all.substr(run, start - run), append);
      for (const unsigned char byte : all.substr(start, at - start)) append_digits(byte, tokens);
      run = at;
    }
    model_.encode<Token>(all.substr(run), append);
    return tokens;
  }

  Tokens encode_word(std::string_view word, TextSide side) const override { return encode(word, side); }

  /// The unknown token, and digits that make no character, show as U+FFFD.
  std::string decode(std::span<const Token> ids) const override {
    std::string text;
    while (!ids.empty()) {
      if (is_digit(ids.front())) {
        text += take_byte(ids);
      } else {
        text += texts_[ids.front()];
        ids = ids.subspan(1);
      }
    }
    return replace_invalid_utf8(std::string_view(text).substr(text.starts_with(' ') ? 1 : 0));
  }

  std::string piece(Token id) const override { return std::string(model_->IdToPiece(id)); }
  const FileContents& files() const override { return files_; }

 private:
  static constexpr char invalid_byte = '\xFF';

  LosslessTokenizer(const SentencePiece& model, const std::string& bytes, const std::string& name)
      : VocabularyModel({.size = model->GetPieceSize(), .used = model->GetPieceSize()}),
        files_{{own_vocabulary_file, bytes}},
        model_(model),
        texts_(facts.size) {
    for (const Digits digits : {Digits{8}, Digits{4}, Digits{1}}) {
      if (model->PieceToId(digits.piece(0)) != facts.unknown) digits_ = digits;
    }
    zero_ = model->PieceToId(digits_.piece(0));
    for (int value = 0; value < digits_.count(); ++value) {
      require(model->PieceToId(digits_.piece(value)) == zero_ + value, name, ": lacks the piece ",
              digits_.piece(value));
    }
    for (Token id = 0; id < facts.size; ++id) {
      if (model->IsUnknown(id)) texts_[id] = invalid_byte;
      if (model->IsUnknown(id) || model->IsControl(id) || is_digit(id)) continue;
      texts_[id] = replace_all(model->IdToPiece(id), space_mark, " ");
      std::size_t size = 0;
      const char32_t first = next_character(texts_[id], size);
      if (size == texts_[id].size()) has_piece_[first] = true;
    }
  }

  bool is_digit(Token id) const { return id >= zero_ && id < zero_ + digits_.count(); }

  void append_digits(unsigned byte, Tokens& tokens) const {
    for (unsigned left = 8; left > 0; left -= digits_.bits) {
      tokens.push_back(zero_ + static_cast<Token>(byte >> (left - digits_.bits)) % digits_.count());
    }
  }

  /// Removes the digits of one byte from the front of `ids`.
  char take_byte(std::span<const Token>& ids) const {
    int byte = 0;
    for (unsigned left = 8; left > 0; left -= digits_.bits, ids = ids.subspan(1)) {
      if (ids.empty() || !is_digit(ids.front())) return invalid_byte;
      byte = byte * digits_.count() + ids.front() - zero_;
    }
    return static_cast<char>(byte);
  }

  FileContents files_;
  SentencePiece model_;
  std::vector<std::string> texts_;  ///< By id.
  std::vector<bool> has_piece_ = std::vector<bool>(invalid_character + 1);
  Digits digits_;
  Token zero_ = 0;  ///< The first digit, which the others follow.
};

}  // namespace maskattn::detail

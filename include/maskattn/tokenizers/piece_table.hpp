// A pretrained model's tokenizer: finds the added tokens, segments the text between them, and looks up the pieces.
#pragma once

#include <algorithm>
#include <bitset>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "maskattn/text/unicode.hpp"
#include "maskattn/tokenizers/tokenizer.hpp"

namespace maskattn::detail {

/// Converts between text and subword pieces, spelled as in the vocabulary.
class Segmenter {
 public:
  virtual ~Segmenter() = default;
  virtual std::vector<std::string> segment(std::string_view text, TextSide side) const = 0;

  /// The text of concatenated pieces.
  virtual std::string text_of(std::string_view pieces) const = 0;

  /// A word as one piece.
  virtual std::string piece_of(std::string_view word) const = 0;
};

/// A token that is never split, wherever its text occurs.
struct AddedToken {
  std::string text;
  Token id = 0;
  bool special = true;  ///< Decoding omits it.
  bool takes_space_before = false;
  bool takes_space_after = false;
};

using PieceIds = std::unordered_map<std::string, Token>;

class PieceTable final : public Tokenizer {
 public:
  /// Tokens from `given.size` on have no embedding in the model, and are left out.
  /// `clean_up_spaces` removes the space before punctuation when decoding.
  PieceTable(Facts given, std::unique_ptr<const Segmenter> segmenter, PieceIds ids, std::vector<AddedToken> added,
             bool clean_up_spaces)
      : Tokenizer(std::move(given)),
        segmenter_(std::move(segmenter)),
        ids_(std::move(ids)),
        added_(std::move(added)),
        pieces_(facts.size),
        clean_up_spaces_(clean_up_spaces) {
    std::erase_if(ids_, [&](const auto& entry) { return entry.second >= facts.size; });
    std::erase_if(added_, [&](const AddedToken& token) { return token.id >= facts.size || token.text.empty(); });
    for (const auto& [piece, id] : ids_) pieces_[id] = std::max(pieces_[id], piece);
    for (const AddedToken& token : added_) {
      pieces_[token.id] = token.special ? "" : segmenter_->piece_of(token.text);
      first_bytes_.set(static_cast<unsigned char>(token.text.front()));
    }
  }

  Tokens encode(std::string_view text, TextSide side) const override {
    Tokens tokens;
    const auto add_plain = [&](std::string_view plain) {
      for (const std::string& piece : segmenter_->segment(plain, side)) {
        const auto found = ids_.find(piece);
        tokens.push_back(found != ids_.end() ? found->second : facts.unknown);
      }
    };
    for (std::size_t at = 0; at < text.size();) {
      const AddedToken* token = added_at(text.substr(at));
      if (token == nullptr) {
        ++at;
        continue;
      }
      add_plain(token->takes_space_before ? trimmed_end(text.substr(0, at)) : text.substr(0, at));
      tokens.push_back(token->id);
      text.remove_prefix(std::exchange(at, 0) + token->text.size());
      if (token->takes_space_after) text = trimmed_start(text);
    }
    add_plain(text);
    return tokens;
  }

  std::string decode(std::span<const Token> ids) const override {
    std::string pieces;
    for (const Token id : ids) pieces += pieces_[id];
    std::string text = segmenter_->text_of(pieces);
    if (!clean_up_spaces_) return text;
    for (const std::string_view gap : {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
      text = replace_all(text, gap, trimmed_end(trimmed_start(gap)));
    }
    return text;
  }

  std::string piece(Token id) const override { return pieces_[id]; }

 private:
  /// The longest added token that the text starts with. Of two with the same text, the later one.
  const AddedToken* added_at(std::string_view text) const {
    const AddedToken* best = nullptr;
    if (!first_bytes_[static_cast<unsigned char>(text.front())]) return best;
    for (const AddedToken& token : added_) {
      if (text.starts_with(token.text) && (best == nullptr || token.text.size() >= best->text.size())) best = &token;
    }
    return best;
  }

  std::unique_ptr<const Segmenter> segmenter_;
  PieceIds ids_;
  std::vector<AddedToken> added_;
  std::bitset<256> first_bytes_;
  std::vector<std::string> pieces_;  ///< By id. Empty for special tokens and for unused embedding rows.
  bool clean_up_spaces_;
};

}  // namespace maskattn::detail

// A pretrained model's tokenizer: text to ids with their offsets, special tokens round them, and ids back to text.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/core/access.hpp"
#include "maskattn/tokenizers/frame.hpp"
#include "maskattn/tokenizers/subwords.hpp"

namespace maskattn {

struct DecodeOptions {
  bool special = false;  ///< Write the special tokens too.
};

namespace detail {

/// The interface behind `Tokenizer`, so that those who only use one need not compile its steps.
class TokenizerModel {
 public:
  struct Facts {
    int size = 0;  ///< The model's rows. No id is beyond them.
    int used = 0;  ///< One past the last id that has a piece.
    Token unknown = -1;
    Frame single{};
    Frame pair{};
    std::map<std::string, Token, std::less<>> roles{};
    std::optional<std::string> chat_template{};
    std::optional<Index> max_length{};
  };

  explicit TokenizerModel(Facts given) : facts(std::move(given)) {}
  virtual ~TokenizerModel() = default;

  // Neither adds special tokens. The `plain` ranges are in any order.
  virtual Tokens ids(std::string_view text, TextSide side) const = 0;
  virtual Encoding pieces(std::string_view text, std::vector<TextRange> plain) const = 0;

  virtual std::optional<Token> id(std::string_view piece) const = 0;

  // The ids are below the size.
  virtual std::string decode(std::span<const Token> ids, const DecodeOptions& options) const = 0;
  virtual std::string_view piece(Token id) const = 0;

  const Facts facts;
};

}  // namespace detail

/// From `load_tokenizer` or `Vocabulary::tokenizer`. Copies share one immutable model, which threads may share too.
///
/// It neither truncates nor pads. Bytes that are not UTF-8 count as U+FFFD.
class Tokenizer {
 public:
  /// The ids of `encode`, which is slower.
  Tokens ids(std::string_view text) const { return frame({.ids = model_->ids(text, detail::TextSide::source)}).ids; }

  /// With the special tokens that the model expects round one text, or round a pair.
  Encoding encode(std::string_view text) const { return frame(pieces(text)); }
  Encoding encode(std::string_view first, std::string_view second) const {
    return frame(pieces(first), pieces(second));
  }

  /// Without them. One that the text spells out, such as "<|im_end|>", still becomes its id, unless it overlaps one of
  /// the `plain` ranges. Those are for words that must not steer the model, such as a user's within a chat.
  Encoding pieces(std::string_view text, std::vector<TextRange> plain = {}) const {
    return model_->pieces(text, std::move(plain));
  }

  /// Puts the special tokens round `pieces`, or round a part of them. Given ids alone, it fills `ids` and `type_ids`.
  Encoding frame(const Encoding& text) const { return detail::framed(model_->facts.single, {&text, 1}); }
  Encoding frame(Encoding first, Encoding second) const {
    return detail::framed(model_->facts.pair, std::array{std::move(first), std::move(second)});
  }

  /// UTF-8, with its line breaks. Bytes that make no character show as U+FFFD.
  std::string decode(std::span<const Token> tokens, const DecodeOptions& options = {}) const {
    for (const Token token : tokens) require_id(token, "decode");
    return model_->decode(tokens, options);
  }

  /// Pieces are spelled as in tokenizer.json, such as "##ing", "▁the" or "[CLS]". A model's spare row has an empty one.
  std::optional<Token> id(std::string_view spelling) const { return model_->id(spelling); }
  std::string piece(Token token) const {
    require_id(token, "piece");
    return std::string(model_->piece(token));
  }

  /// One past the last id that has a piece.
  int size() const { return model_->facts.used; }

  /// The token with a role in tokenizer_config.json, such as "eos_token" or "pad_token".
  std::optional<Token> special(std::string_view role) const {
    const auto found = model_->facts.roles.find(role);
    return found == model_->facts.roles.end() ? std::nullopt : std::optional(found->second);
  }

  /// Its source, in Jinja.
  std::optional<std::string> chat_template() const { return model_->facts.chat_template; }

  /// `model_max_length`, unless that is the huge number which stands for none.
  std::optional<Index> max_length() const { return model_->facts.max_length; }

 private:
  friend detail::Access;

  explicit Tokenizer(std::shared_ptr<const detail::TokenizerModel> model) : model_(std::move(model)) {}

  void require_id(Token token, const char* operation) const {
    detail::require(token >= 0 && token < model_->facts.size, operation, ": token id ", token,
                    " is outside the vocabulary of ", model_->facts.size);
  }

  std::shared_ptr<const detail::TokenizerModel> model_;
};

}  // namespace maskattn

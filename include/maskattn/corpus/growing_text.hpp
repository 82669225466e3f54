// The text of an output that grows token by token.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <utility>

#include "maskattn/core/tokens.hpp"

namespace maskattn::detail {

/// A token's text depends on its neighbours: it may hold a part of a character, or a space that is dropped at the
/// start. So each is decoded together with the few before it.
class GrowingText {
 public:
  using Decode = std::function<std::string(std::span<const Token>)>;

  /// The output follows the tokens `before`.
  GrowingText(Decode decode, Tokens before)
      : decode_(std::move(decode)), window_(std::move(before)), shown_(window_.size()), shown_text_(decode_(window_)) {}

  /// The text that this token adds. It is empty while a character is incomplete.
  std::string add(Token token) {
    window_.push_back(token);
    std::string piece = rest();
    if (piece.empty() || piece.ends_with("\uFFFD")) return {};
    if (std::string alone = decode_(unshown()); alone.empty()) {
      shown_text_ += piece;
    } else {
      window_ = Tokens(unshown().begin(), unshown().end());
      shown_text_ = std::move(alone);
    }
    shown_ = window_.size();
    return piece;
  }

  /// What `add` has held back.
  std::string rest() const {
    const std::string whole = decode_(window_);
    return whole.starts_with(shown_text_) ? whole.substr(shown_text_.size()) : decode_(unshown());
  }

 private:
  std::span<const Token> unshown() const { return std::span(window_).subspan(shown_); }

  Decode decode_;
  Tokens window_;
  std::size_t shown_;  ///< How many of the window's tokens have given their text.
  std::string shown_text_;
};

}  // namespace maskattn::detail

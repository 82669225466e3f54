// Passes a language model's output on as text, while the search makes it.
#pragma once

#include <cstddef>
#include <string_view>

#include "maskattn/corpus/text_codec.hpp"

namespace maskattn::detail {

/// For one query with an `on_text`. It borrows the codec and the query.
class TextStream {
 public:
  /// Sends the words that the output starts with.
  TextStream(const TextCodec& codec, const Query& query, const Request& request)
      : on_text_(&query.on_text), text_(codec.new_text(query, request)), given_tokens_(request.prefix.size()) {
    send(codec.given_text(query));
  }

  /// As `Request::on_token`.
  bool add(Token token) { return ++tokens_ <= given_tokens_ || send(text_.add(token)); }

  /// Sends what is left of the output's whole text.
  void finish(std::string_view whole) { send(whole.substr(sent_)); }

 private:
  bool send(std::string_view piece) {
    if (wants_more_ && !piece.empty()) {
      wants_more_ = (*on_text_)(piece);
      sent_ += piece.size();
    }
    return wants_more_;
  }

  const OnText* on_text_;
  GrowingText text_;
  std::size_t given_tokens_;
  std::size_t tokens_ = 0;
  std::size_t sent_ = 0;
  bool wants_more_ = true;
};

}  // namespace maskattn::detail

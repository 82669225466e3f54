// What a pretrained language model reads: a prompt as it is, or a conversation in ChatML.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/corpus/chat_template.hpp"
#include "maskattn/corpus/query.hpp"
#include "maskattn/tokenizers/vocabulary.hpp"

namespace maskattn::detail {

/// A query's text is the prompt, and its prefix the answer, or the start of that.
class PromptCodec {
 public:
  PromptCodec(Vocabulary vocabulary, TextOptions options)
      : vocabulary_(std::move(vocabulary)),
        options_(std::move(options)),
        form_(chat_form(vocabulary_.tokenizer().chat_template().value_or(""))) {
    if (options_.chat) form();
  }

  bool is_chat(const Query& query) const { return options_.chat || !query.messages.empty(); }

  /// The two are encoded as one text. A token that holds a part of each belongs to the answer.
  Example encode(const Query& query) const {
    const auto followed_by = [&](const std::string& answer) {
      return is_chat(query) ? chat_tokens(conversation(query), answer) : plain_tokens(query.text + answer);
    };
    Tokens prompt = followed_by("");
    if (query.prefix.empty()) return {std::move(prompt)};
    const Tokens all = followed_by(answer_text(query));
    const auto answer = std::ranges::mismatch(prompt, all).in2;
    return {{all.begin(), answer}, {answer, all.end()}};
  }

  /// The prefix, after a space if it would run into the prompt's last word.
  std::string answer_text(const Query& query) const {
    if (is_chat(query) || query.text.empty() || query.prefix.empty()) return query.prefix;
    const bool has_gap = trimmed_end(query.text) != query.text || trimmed_start(query.prefix) != query.prefix;
    return has_gap ? query.prefix : ' ' + query.prefix;
  }

 private:
  /// Throws unless the model's template is served.
  const ChatForm& form() const {
    if (form_) return *form_;
    const std::optional<std::string> source = vocabulary_.tokenizer().chat_template();
    require(source.has_value(), "chat: this model has no chat template, so it only continues text");
    fail("chat: this model's chat template is ", template_in_words(source.value_or("")),
         ". Only ChatML is served, as SmolLM2 and Qwen2 have it. Give the whole prompt as text instead");
  }

  Tokens plain_tokens(const std::string& text) const {
    Tokens tokens = vocabulary_.encode(options_.prefixed(text));
    tokens.insert(tokens.begin(), vocabulary_.opening().begin(), vocabulary_.opening().end());
    return tokens;
  }

  /// With the system message that the settings or the template supply.
  std::vector<Message> conversation(const Query& query) const {
    std::vector<Message> messages = query.messages;
    if (messages.empty()) messages.push_back({"user", options_.prefixed(query.text)});
    for (const Message& message : messages) {
      require(message.role == "system" || message.role == "user" || message.role == "assistant",
              "chat: a message has the role \"", message.role, "\"; use system, user or assistant");
    }
    std::optional<std::string> system = form().system;
    if (!options_.system.empty()) system = options_.system;
    if (system && messages.front().role != "system") messages.insert(messages.begin(), {"system", *system});
    return messages;
  }

  /// The last turn is the assistant's, and stays open after `answer`. Words that spell a special token stay text.
  Tokens chat_tokens(std::span<const Message> messages, const std::string& answer) const {
    const Tokenizer tokenizer = vocabulary_.tokenizer();
    const std::optional<Token> start = tokenizer.special("bos_token");
    std::string text = start && form().has_start_token ? tokenizer.piece(*start) : "";
    std::vector<TextRange> words;
    const auto begin_turn = [&](const std::string& role, const std::string& content) {
      text += concat(turn_start, role, '\n', content);
      if (!content.empty()) words.push_back({text.size() - content.size(), text.size()});
    };
    for (const Message& message : messages) {
      begin_turn(message.role, message.content);
      text += concat(turn_end, '\n');
    }
    begin_turn("assistant", answer);
    return tokenizer.pieces(text, std::move(words)).ids;
  }

  Vocabulary vocabulary_;
  TextOptions options_;
  std::optional<ChatForm> form_;
};

}  // namespace maskattn::detail

// Recognises the chat templates that write plain ChatML, and names the others.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/corpus/template_tags.hpp"

namespace maskattn::detail {

inline constexpr std::string_view turn_start = "<|im_start|>";
inline constexpr std::string_view turn_end = "<|im_end|>";

/// All in which the templates that are served differ.
struct ChatForm {
  bool has_start_token = false;
  std::optional<std::string> system{};  ///< For a conversation that does not begin with a system message.
};

/// Compares a template with patterns, piece by piece. In a pattern, `{{ default_system }}` stands for a whole system
/// turn, and `{% unreached %}` for a branch that only a conversation with tools takes.
class TemplateMatcher {
 public:
  explicit TemplateMatcher(std::string_view source) : tags_(template_tags(source)) {}

  /// Steps past the pattern, if all of it comes next.
  bool take(std::string_view pattern) {
    std::size_t at = next_;
    std::optional<std::string> system = system_;
    for (const TemplateTag& wanted : template_tags(pattern)) {
      if (at == tags_.size()) return false;
      if (wanted.back() == "unreached") {
        at = end_of_branch(at);
      } else if (wanted.back() == "default_system") {
        system = system_in(tags_[at++]);
        if (!system) return false;
      } else if (wanted != tags_[at++]) {
        return false;
      }
    }
    next_ = at;
    system_ = std::move(system);
    return true;
  }

  bool done() const { return next_ == tags_.size(); }
  const std::optional<std::string>& default_system() const { return system_; }

 private:
  std::size_t end_of_branch(std::size_t at) const {
    for (int depth = 0; at < tags_.size(); ++at) {
      const std::string word = tags_[at].size() > 1 && tags_[at][0] == "%" ? tags_[at][1] : "";
      if (depth == 0 && (word == "elif" || word == "else" || word == "endif")) break;
      if (word == "if" || word == "for") ++depth;
      if (word == "endif" || word == "endfor") --depth;
    }
    return at;
  }

  static std::optional<std::string> system_in(const TemplateTag& tag) {
    const std::string start = concat(string_mark, turn_start, "system\n");
    const std::string end = concat(turn_end, '\n');
    if (tag.size() != 2 || tag[0] != "{" || !tag[1].starts_with(start) || !tag[1].ends_with(end)) return std::nullopt;
    std::string text = tag[1].substr(start.size(), tag[1].size() - start.size() - end.size());
    if (text.find("<|") != std::string::npos) return std::nullopt;  // It would hold further turns.
    return text;
  }

  std::vector<TemplateTag> tags_;
  std::size_t next_ = 0;
  std::optional<std::string> system_;
};

/// Nothing unless the template is, tag for tag, one whose output is known. Looking like ChatML is not enough: many
/// such templates trim the messages, or add a date or a block for thoughts.
inline std::optional<ChatForm> chat_form(std::string_view source) {
  constexpr std::size_t longest = 16384;  // Far above the known ones. It bounds the time to look for unclosed tags.
  if (source.size() > longest || source.find(turn_start) == std::string_view::npos) return std::nullopt;
  const std::string each_message = "{% for message in messages %}";
  const std::string turn = R"({{ '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' }})";
  TemplateMatcher matcher(source);

  const auto as_smollm2 = [&] {
    matcher.take("{% if loop.first and messages[0].role != 'system' %}{{ default_system }}{% endif %}");
    return matcher.take(turn);
  };
  const auto as_qwen25 = [&] {
    return matcher.take(R"({% if tools %}{% unreached %}{% else %}{% if messages[0].role == 'system' %}
                           {{- '<|im_start|>system\n' + messages[0].content + '<|im_end|>\n' }})") &&
           (matcher.take("{% else %}{{ default_system }}{% endif %}") || matcher.take("{% endif %}")) &&
           matcher.take("{% endif %}" + each_message +
                        R"({% if (message.role == 'user') or (message.role == 'system' and not loop.first)
                              or (message.role == 'assistant' and not message.tool_calls) %})" +
                        turn +
                        R"({% elif message.role == 'assistant' %}{% unreached %}
                           {% elif message.role == 'tool' %}{% unreached %}{% endif %})");
  };

  matcher.take("{% if not add_generation_prompt is defined %}{% set add_generation_prompt = false %}{% endif %}");
  const bool has_start_token = matcher.take("{{ bos_token }}");
  const bool has_turns = matcher.take(each_message) ? as_smollm2() : as_qwen25();
  const bool opens_answer =
      has_turns &&
      matcher.take(R"({% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %})");
  if (!opens_answer || !matcher.done()) return std::nullopt;
  return ChatForm{has_start_token, matcher.default_system()};
}

/// For a template that is not served.
inline std::string_view template_in_words(std::string_view source) {
  constexpr auto by_mark = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{turn_start, "a variant of ChatML that may write other text than the plain form"},
       {"<|start_header_id|>", "of Llama 3's form"},
       {"<<SYS>>", "of Llama 2's [INST] form"},
       {"[INST]", "of Mistral's [INST] form"},
       {"<start_of_turn>", "of Gemma's form"},
       {"<\uFF5CUser\uFF5C>", "of DeepSeek's form"},
       {"<|end|>", "of Phi's form"},
       {"<|user|>", "of Zephyr's form"},
       {"### Instruction", "of Alpaca's form"},
       {"ASSISTANT:", "of Vicuna's form"}});
  for (const auto& [mark, words] : by_mark) {
    if (source.find(mark) != std::string_view::npos) return words;
  }
  return "of an unknown form";
}

}  // namespace maskattn::detail

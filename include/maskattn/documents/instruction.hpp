// The words that tell a pretrained model which language to write.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "maskattn/text/unicode.hpp"
#include "maskattn/tokenizers/subwords.hpp"

namespace maskattn::detail {

/// Whether T5 is being told to translate, as by "translate English to German:".
inline bool asks_to_translate(std::string_view instruction) {
  const std::string words = lower_case(std::string(instruction));
  return words.starts_with("translate ") && words.find("to ") != std::string::npos;
}

/// The start of a line, if that tells the model which language to write.
inline std::string_view instruction_in(std::string_view line, std::optional<Subwords> family) {
  const auto up_to = [&](std::string_view mark) {
    const std::size_t at = line.substr(0, 64).find(mark);
    return line.substr(
        0, at == std::string_view::npos ? 0 : line.size() - trimmed_start(line.substr(at + mark.size())).size());
  };
  if (family == Subwords::marian && line.starts_with(">>")) return up_to("<<");
  return family == Subwords::t5 && asks_to_translate(up_to(":")) ? up_to(":") : std::string_view();
}

/// Whether a pretrained model translates every source, given what goes before each.
inline bool is_pretrained_translator(std::optional<Subwords> family, std::string_view source_prefix) {
  return family == Subwords::marian || (family == Subwords::t5 && asks_to_translate(source_prefix));
}

}  // namespace maskattn::detail

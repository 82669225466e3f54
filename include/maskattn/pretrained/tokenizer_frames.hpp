// Reads the post-processor of a tokenizer.json.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "maskattn/pretrained/tokenizer_steps.hpp"

namespace maskattn::detail {

struct PostProcessor {
  Frame single{{}};
  Frame pair{{}, {.text = 1, .type = 1}};
  std::optional<OffsetTrimming> trimming{};
};

/// `which` is "single" or "pair".
inline Frame frame_of_template(const SortedJson& step, const std::string& which) {
  Frame frame;
  std::string texts;
  for (const SortedJson& part : step.at(which)) {
    const bool is_text = part.contains("Sequence");
    const SortedJson& fields = part.at(is_text ? "Sequence" : "SpecialToken");
    const std::string name = fields.at("id");
    const Token type = token_id_from(fields.at("type_id"));
    if (is_text) {
      frame.push_back({.text = name == "B" ? 1 : 0, .type = type});
      texts += name;
      continue;
    }
    for (const SortedJson& id : step.at("special_tokens").at(name).at("ids")) {
      frame.push_back({.token = token_id_from(id), .type = type});
    }
  }
  require(which == "single" ? texts == "A" : texts == "AB" || texts == "BA", "a post_processor whose template for a ",
          which, " holds the texts \"", texts, "\" is not supported");
  return frame;
}

inline PostProcessor post_processor_of(const SortedJson& stage) {
  PostProcessor result;
  bool has_frames = false;
  for_each_step(stage, "processors", [&](const std::string& type, const SortedJson& step) {
    if ((type == "ByteLevel" || type == "RobertaProcessing") && value_or(step, "trim_offsets", true)) {
      result.trimming = OffsetTrimming{value_or(step, "add_prefix_space", true)};
    }
    if (type == "ByteLevel") return;
    require(!std::exchange(has_frames, true), "a second post_processor, ", type, ", is not supported");
    if (type == "TemplateProcessing") {
      result.single = frame_of_template(step, "single");
      result.pair = frame_of_template(step, "pair");
      return;
    }
    require(type == "RobertaProcessing" || type == "BertProcessing", "the post_processor ", type, " is not supported");
    const FramePart start{token_id_from(step.at("cls").at(1))};
    const FramePart end{token_id_from(step.at("sep").at(1))};
    result.single = {start, {}, end};
    result.pair = type == "BertProcessing" ? Frame{start, {}, end, {.text = 1, .type = 1}, {end.token, 0, 1}}
                                           : Frame{start, {}, end, end, {.text = 1}, end};
  });
  return result;
}

}  // namespace maskattn::detail

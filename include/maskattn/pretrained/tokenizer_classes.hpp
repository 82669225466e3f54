// The steps that the tokenizer classes of transformers have built in, in the form of a tokenizer.json.
#pragma once

#include <string>
#include <vector>

#include "maskattn/pretrained/tokenizer_steps.hpp"

namespace maskattn::detail::class_steps {

inline SortedJson sequence(const char* list, const std::vector<SortedJson>& steps) {
  SortedJson present = SortedJson::array();
  for (const SortedJson& step : steps) {
    if (!step.is_null()) present.push_back(step);
  }
  return {{"type", "Sequence"}, {list, present}};
}

inline SortedJson replace(const char* kind, std::string_view pattern, std::string_view content) {
  return {{"type", "Replace"}, {"pattern", {{kind, pattern}}}, {"content", content}};
}

inline SortedJson metaspace(const char* scheme) {
  return {{"type", "Metaspace"}, {"replacement", space_mark}, {"prepend_scheme", scheme}, {"split", true}};
}

inline SortedJson stages(const SortedJson& normalizer, const SortedJson& pre_tokenizer, const SortedJson& decoder) {
  return {{"normalizer", normalizer}, {"pre_tokenizer", pre_tokenizer}, {"decoder", decoder}};
}

inline SortedJson roberta(bool adds_space) {
  const SortedJson step{{"type", "ByteLevel"}, {"add_prefix_space", adds_space}, {"trim_offsets", true}};
  return stages(nullptr, step, step);
}

/// In transformers 5. `character_map` is a Precompiled step, or null.
inline SortedJson t5(const SortedJson& character_map) {
  return stages(character_map, sequence("pretokenizers", {{{"type", "WhitespaceSplit"}}, metaspace("always")}),
                metaspace("always"));
}

/// As transformers 4 converts a spiece.model.
inline SortedJson converted_t5(const SortedJson& character_map, bool adds_space, bool legacy) {
  const SortedJson strip{{"type", "Strip"}, {"strip_left", false}, {"strip_right", true}};
  const SortedJson marks = metaspace(!adds_space ? "never" : legacy ? "always" : "first");
  return stages(sequence("normalizers", {character_map, strip, replace("Regex", " {2,}", space_mark)}), marks, marks);
}

/// Puts a space before each of the `words` that is not special, and none at the ends.
inline SortedJson sentencepiece_decoder(const std::vector<AddedToken>& words) {
  std::string any;
  for (const AddedToken& word : words) {
    if (word.special) continue;
    if (!any.empty()) any += '|';
    for (const char c : word.text) any += is_ascii(c) ? concat("\\x{", std::hex, int{c}, '}') : std::string(1, c);
  }
  return sequence("decoders", {any.empty() ? SortedJson() : replace("Regex", R"(\A(?=(?:)" + any + R"()\z))", " "),
                               replace("String", space_mark, " "),
                               {{"type", "Fuse"}},
                               replace("Regex", R"(\A\s+|(?<!\s)\s+\z)", "")});
}

/// What SentencePiece itself does with a text, as in the slow T5 tokenizer of transformers 4.
inline SortedJson sentencepiece(const SortedJson& character_map, bool adds_space,
                                const std::vector<AddedToken>& added) {
  const SortedJson prepend{{"type", "Prepend"}, {"prepend", space_mark}};
  return stages(sequence("normalizers", {character_map, replace("Regex", R"(\A +| +(?= )| \z)", ""),
                                         adds_space ? prepend : SortedJson()}),
                metaspace("never"), sentencepiece_decoder(added));
}

/// The post-processor of T5 and Marian.
inline SortedJson ending_with(const AddedToken& end) {
  const auto part = [](const char* kind, const std::string& id) {
    return SortedJson{{kind, {{"id", id}, {"type_id", 0}}}};
  };
  const SortedJson mark = part("SpecialToken", end.text);
  const SortedJson entry{{"id", end.text}, {"ids", {end.id}}, {"tokens", {end.text}}};
  return {{"type", "TemplateProcessing"},
          {"single", {part("Sequence", "A"), mark}},
          {"pair", {part("Sequence", "A"), mark, part("Sequence", "B"), mark}},
          {"special_tokens", {{end.text, entry}}}};
}

/// The post-processor of RoBERTa and BART.
inline SortedJson framing_with(const AddedToken& start, const AddedToken& end) {
  return {{"type", "RobertaProcessing"},
          {"cls", SortedJson::array({start.text, start.id})},
          {"sep", SortedJson::array({end.text, end.id})},
          {"trim_offsets", true},
          {"add_prefix_space", false}};
}

}  // namespace maskattn::detail::class_steps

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

inline const char* scheme_of(bool adds_space, bool legacy) {
  return !adds_space ? "never" : legacy ? "always" : "first";
}

inline SortedJson metaspace(const char* scheme) {
  return {{"type", "Metaspace"}, {"replacement", space_mark}, {"prepend_scheme", scheme}, {"split", true}};
}

inline SortedJson stages(const SortedJson& normalizer, const SortedJson& pre_tokenizer, const SortedJson& decoder) {
  return {{"normalizer", normalizer}, {"pre_tokenizer", pre_tokenizer}, {"decoder", decoder}};
}

inline SortedJson byte_level(bool adds_space, bool splits = true) {
  return {{"type", "ByteLevel"}, {"add_prefix_space", adds_space}, {"trim_offsets", true}, {"use_regex", splits}};
}

/// Also RoBERTa's and BART's.
inline SortedJson gpt2(bool adds_space) { return stages(nullptr, byte_level(adds_space), byte_level(adds_space)); }

inline SortedJson qwen2(bool adds_space) {
  const char* words = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|)"
                      R"(\s*[\r\n]+|\s+(?!\S)|\s+)";
  const SortedJson split{
      {"type", "Split"}, {"pattern", {{"Regex", words}}}, {"behavior", "Isolated"}, {"invert", false}};
  return stages({{"type", "NFC"}}, sequence("pretokenizers", {split, byte_level(adds_space, false)}), byte_level(true));
}

inline SortedJson llama(bool adds_space, bool legacy) {
  SortedJson marks = metaspace(scheme_of(adds_space, legacy));
  marks["split"] = false;
  const SortedJson strip{{"type", "Strip"}, {"content", " "}, {"start", 1}, {"stop", 0}};
  return stages(nullptr, marks,
                sequence("decoders", {replace("String", space_mark, " "),
                                      {{"type", "ByteFallback"}},
                                      {{"type", "Fuse"}},
                                      adds_space ? strip : SortedJson()}));
}

/// Also MPNet's. `config` is tokenizer_config.json.
inline SortedJson bert(const SortedJson& config) {
  return stages({{"type", "BertNormalizer"},
                 {"clean_text", true},
                 {"handle_chinese_chars", value_or(config, "tokenize_chinese_chars", true)},
                 {"strip_accents", config.value("strip_accents", SortedJson())},
                 {"lowercase", value_or(config, "do_lower_case", true)}},
                {{"type", "BertPreTokenizer"}}, {{"type", "WordPiece"}, {"prefix", "##"}, {"cleanup", true}});
}

/// In transformers 5, and also XLM-RoBERTa's. `character_map` is a Precompiled step, or null.
inline SortedJson t5(const SortedJson& character_map, bool adds_space = true) {
  const SortedJson marks = metaspace(scheme_of(adds_space, true));
  return stages(character_map, sequence("pretokenizers", {{{"type", "WhitespaceSplit"}}, marks}), marks);
}

/// As transformers 4 converts a spiece.model.
inline SortedJson converted_t5(const SortedJson& character_map, bool adds_space, bool legacy) {
  const SortedJson strip{{"type", "Strip"}, {"strip_left", false}, {"strip_right", true}};
  const SortedJson marks = metaspace(scheme_of(adds_space, legacy));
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

/// A TemplateProcessing. In `single` and `pair`, A and B are the texts, [ is the `start` token, ] is the `end` token,
/// and all that follows a 1 has that type id.
inline SortedJson framing(std::string_view single, std::string_view pair, const AddedToken& start,
                          const AddedToken& end) {
  SortedJson entries = SortedJson::object();
  const auto parts_of = [&](std::string_view layout) {
    SortedJson parts = SortedJson::array();
    int type = 0;
    for (const char part : layout) {
      if (part == '1') {
        type = 1;
      } else if (part == 'A' || part == 'B') {
        parts.push_back({{"Sequence", {{"id", std::string(1, part)}, {"type_id", type}}}});
      } else {
        const AddedToken& token = part == '[' ? start : end;
        parts.push_back({{"SpecialToken", {{"id", token.text}, {"type_id", type}}}});
        entries[token.text] = {{"id", token.text}, {"ids", {token.id}}, {"tokens", {token.text}}};
      }
    }
    return parts;
  };
  SortedJson step{{"type", "TemplateProcessing"}, {"single", parts_of(single)}, {"pair", parts_of(pair)}};
  step["special_tokens"] = entries;
  return step;
}

/// The post-processor of RoBERTa, BART and MPNet.
inline SortedJson roberta_framing(const AddedToken& start, const AddedToken& end, bool trims, bool adds_space) {
  return {{"type", "RobertaProcessing"},
          {"cls", SortedJson::array({start.text, start.id})},
          {"sep", SortedJson::array({end.text, end.id})},
          {"trim_offsets", trims},
          {"add_prefix_space", adds_space}};
}

}  // namespace maskattn::detail::class_steps

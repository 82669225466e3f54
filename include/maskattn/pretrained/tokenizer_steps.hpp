// Builds the steps that a tokenizer.json lists, and refuses by name those that are not supported.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/pretrained/base64.hpp"
#include "maskattn/pretrained/tokenizer_folder.hpp"
#include "maskattn/tokenizers/character_map.hpp"
#include "maskattn/tokenizers/normal_form.hpp"
#include "maskattn/tokenizers/step_tokenizer.hpp"

namespace maskattn::detail {

/// Calls `visit(type, step)`. A stage is null, one step, or a Sequence with a `list` of stages.
template <class Stage, class Visit>
void for_each_step(Stage& stage, const char* list, const Visit& visit) {
  if (stage.is_null()) return;
  const auto type = stage.at("type").template get<std::string>();
  if (type != "Sequence") return visit(type, stage);
  for (Stage& each : stage.at(list)) for_each_step(each, list, visit);
}

inline bool has_step(const SortedJson& stage, const char* list, std::string_view wanted) {
  bool found = false;
  for_each_step(stage, list,
                [&](const std::string& type, const SortedJson& /*step*/) { found = found || type == wanted; });
  return found;
}

inline Token token_id_from(const SortedJson& id) {
  require(id.is_number_integer() && id >= 0 && id < 1'000'000'000, "an id is not a whole number from 0 up");
  return id.get<Token>();
}

/// `spellings` are in the order of the enumerators.
template <class Enum>
Enum step_choice(const char* key, const std::string& value, std::initializer_list<std::string_view> spellings) {
  const auto index = std::ranges::find(spellings, value) - spellings.begin();
  require(index < std::ssize(spellings), "the ", key, ' ', value, " is not supported");
  return static_cast<Enum>(index);
}

inline Pattern pattern_of(const SortedJson& step) {
  const SortedJson& pattern = step.at("pattern");
  return pattern.contains("Regex") ? regex_pattern(pattern["Regex"]) : string_pattern(pattern.at("String"));
}

inline std::string space_mark_of(const SortedJson& step) {
  std::string mark = step.at("replacement");
  require(!mark.empty(), "the replacement of Metaspace is empty");
  return mark;
}

inline PrependScheme prepend_scheme_of(const SortedJson& step) {
  const std::string implied = value_or(step, "add_prefix_space", true) ? "always" : "never";
  return step_choice<PrependScheme>("prepend_scheme", value_or(step, "prepend_scheme", implied),
                                    {"always", "first", "never"});
}

inline Delimiters delimiters_of(const SortedJson& step) {
  return step_choice<Delimiters>("behavior", value_or<std::string>(step, "behavior", "Isolated"),
                                 {"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"});
}

inline std::vector<TextStep> bert_normalizers(const SortedJson& step) {
  std::vector<TextStep> steps;
  const bool lowers = step.at("lowercase");
  if (step.at("clean_text")) steps.emplace_back(clean_characters);
  if (step.at("handle_chinese_chars")) steps.emplace_back(set_ideographs_apart);
  if (value_or(step, "strip_accents", lowers)) {
    steps.insert(steps.end(), {NormalForm("NFD"), remove_accents});
  }
  if (lowers) steps.emplace_back(lower_case_characters);
  return steps;
}

inline std::vector<TextStep> normalizers_of(const std::string& type, const SortedJson& step) {
  if (type == "BertNormalizer") return bert_normalizers(step);
  if (type == "Precompiled") return {CharacterMap(from_base64(step.at("precompiled_charsmap").get<std::string>()))};
  if (type == "Replace") return {replacing(pattern_of(step), step.at("content"))};
  if (type == "Strip") return {stripping(step.at("strip_left"), step.at("strip_right"))};
  if (type == "Prepend") return {prepending(step.at("prepend"))};
  if (type == "Lowercase") return {lower_case_characters};
  if (type == "StripAccents") return {remove_marks};
  if (type == "ByteLevel") return {write_as_byte_letters};
  require(type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD", "the normalizer ", type,
          " is not supported");
  return {NormalForm(type)};
}

inline std::vector<TextStep> pre_tokenizers_of(const std::string& type, const SortedJson& step) {
  const TextStep at_spaces = splitting(character_pattern<is_white_space>(), Delimiters::removed);
  const Pattern punctuation = character_pattern<is_punctuation_or_ascii_symbol>();
  if (type == "BertPreTokenizer") return {at_spaces, splitting(punctuation, Delimiters::isolated)};
  if (type == "WhitespaceSplit") return {at_spaces};
  if (type == "Whitespace") return {splitting(regex_pattern(R"(\w+|[^\w\s]+)"), Delimiters::removed, true)};
  if (type == "CharDelimiterSplit") return {splitting(string_pattern(step.at("delimiter")), Delimiters::removed)};
  if (type == "Split") return {splitting(pattern_of(step), delimiters_of(step), step.at("invert"))};
  if (type == "Punctuation") return {splitting(punctuation, delimiters_of(step))};
  if (type == "Digits") {
    return {splitting(character_pattern<is_numeral>(),
                      step.at("individual_digits") ? Delimiters::isolated : Delimiters::contiguous)};
  }
  std::vector<TextStep> steps;
  if (type == "ByteLevel") {
    if (step.at("add_prefix_space")) steps.emplace_back(put_space_before);
    if (value_or(step, "use_regex", true)) steps.push_back(splitting(find_pretokens, Delimiters::isolated));
    steps.emplace_back(write_as_byte_letters);
    return steps;
  }
  require(type == "Metaspace", "the pre_tokenizer ", type, " is not supported");
  const std::string mark = space_mark_of(step);
  steps.push_back(marking_spaces(mark, prepend_scheme_of(step)));
  if (value_or(step, "split", true)) steps.push_back(splitting(string_pattern(mark), Delimiters::merged_with_next));
  return steps;
}

inline PieceDecoder decoder_of(const std::string& type, const SortedJson& step) {
  if (type == "Metaspace") return restoring_spaces(space_mark_of(step), prepend_scheme_of(step));
  if (type == "WordPiece") return joining_word_pieces(step.at("prefix"), step.at("cleanup"));
  if (type == "Strip") return stripping_pieces(step.at("content"), step.at("start"), step.at("stop"));
  if (type == "ByteLevel") return from_byte_level;
  if (type == "ByteFallback") return from_byte_pieces;
  if (type == "Fuse") return fuse_pieces;
  require(type == "Replace", "the decoder ", type, " is not supported");
  return on_each_piece(replacing(pattern_of(step), step.at("content")));
}

/// All but the model, the post-processor and the added tokens.
inline TokenizerSteps text_steps_of(const SortedJson& json) {
  TokenizerSteps steps;
  for_each_step(json.at("normalizer"), "normalizers", [&](const std::string& type, const SortedJson& step) {
    std::ranges::move(normalizers_of(type, step), std::back_inserter(steps.normalizers));
  });
  for_each_step(json.at("pre_tokenizer"), "pretokenizers", [&](const std::string& type, const SortedJson& step) {
    std::ranges::move(pre_tokenizers_of(type, step), std::back_inserter(steps.pre_tokenizers));
  });
  for_each_step(json.at("decoder"), "decoders", [&](const std::string& type, const SortedJson& step) {
    steps.decoders.push_back(decoder_of(type, step));
  });
  if (json.at("decoder").is_null()) steps.decoders.emplace_back(put_spaces_between);
  return steps;
}

}  // namespace maskattn::detail

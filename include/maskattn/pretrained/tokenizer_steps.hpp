// Builds the steps that a tokenizer.json lists, and refuses by name those that are not supported.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/pretrained/base64.hpp"
#include "maskattn/pretrained/tokenizer_folder.hpp"
#include "maskattn/tokenizers/bpe.hpp"
#include "maskattn/tokenizers/character_map.hpp"
#include "maskattn/tokenizers/step_tokenizer.hpp"
#include "maskattn/tokenizers/unigram.hpp"

namespace maskattn::detail {

/// Calls `visit(type, step)`. A stage is null, one step, or a Sequence with a `list` of stages.
template <class Stage, class Visit>
void for_each_step(Stage& stage, const char* list, const Visit& visit) {
  if (stage.is_null()) return;
  const auto type = stage.at("type").template get<std::string>();
  if (type != "Sequence") return visit(type, stage);
  for (Stage& each : stage.at(list)) for_each_step(each, list, visit);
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

inline PrependScheme prepend_scheme_of(const SortedJson& step) {
  const std::string implied = value_or(step, "add_prefix_space", true) ? "always" : "never";
  return step_choice<PrependScheme>("prepend_scheme", value_or(step, "prepend_scheme", implied),
                                    {"always", "first", "never"});
}

inline Delimiters delimiters_of(const SortedJson& step) {
  return step_choice<Delimiters>("behavior", value_or<std::string>(step, "behavior", "Isolated"),
                                 {"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"});
}

inline Normalizer normalizer_of(const std::string& type, const SortedJson& step) {
  if (type == "Precompiled") return CharacterMap(from_base64(step.at("precompiled_charsmap").get<std::string>()));
  if (type == "Replace") return replacing(pattern_of(step), step.at("content"));
  if (type == "Strip") return stripping(step.at("strip_left"), step.at("strip_right"));
  if (type == "Prepend") return prepending(step.at("prepend"));
  if (type == "Lowercase") return lower_case_characters;
  if (type == "StripAccents") return replacing(regex_pattern(R"(\p{M})"), "");
  require(type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD", "the normalizer ", type,
          " is not supported");
  return to_normal_form(type);
}

inline std::vector<PreTokenizer> pre_tokenizers_of(const std::string& type, const SortedJson& step) {
  if (type == "WhitespaceSplit") return {splitting(character_pattern(is_white_space), Delimiters::removed)};
  if (type == "Whitespace") return {splitting(regex_pattern(R"(\w+|[^\w\s]+)"), Delimiters::removed, true)};
  if (type == "CharDelimiterSplit") return {splitting(string_pattern(step.at("delimiter")), Delimiters::removed)};
  if (type == "Split") return {splitting(pattern_of(step), delimiters_of(step), step.at("invert"))};
  if (type == "Punctuation") return {splitting(regex_pattern(R"([\p{P}\$+<=>\^`|~])"), delimiters_of(step))};
  if (type == "Digits") {
    return {splitting(regex_pattern(R"(\p{N})"),
                      step.at("individual_digits") ? Delimiters::isolated : Delimiters::contiguous)};
  }
  if (type == "ByteLevel") return {to_byte_level(step.at("add_prefix_space"), value_or(step, "use_regex", true))};
  require(type == "Metaspace", "the pre_tokenizer ", type, " is not supported");
  const std::string mark = step.at("replacement");
  std::vector<PreTokenizer> steps{marking_spaces(mark, prepend_scheme_of(step))};
  if (value_or(step, "split", true)) steps.push_back(splitting(string_pattern(mark), Delimiters::merged_with_next));
  return steps;
}

inline PieceDecoder decoder_of(const std::string& type, const SortedJson& step) {
  if (type == "Metaspace") return restoring_spaces(step.at("replacement"), prepend_scheme_of(step));
  if (type == "ByteLevel") return from_byte_level;
  if (type == "Fuse") return fuse_pieces;
  require(type == "Replace", "the decoder ", type, " is not supported");
  return on_each_piece(normalizer_of(type, step));
}

inline Unigram unigram_of(const SortedJson& model) {
  std::vector<Trie::Entry> pieces;
  std::vector<double> scores;
  for (const SortedJson& entry : model.at("vocab")) {
    pieces.emplace_back(entry.at(0).get_ref<const std::string&>(), static_cast<Token>(scores.size()));
    scores.push_back(entry.at(1));
  }
  const Token unknown = token_id_from(model.at("unk_id"));
  require(unknown < std::ssize(scores), "unk_id lies outside the vocabulary");
  return {Trie(std::move(pieces)), std::move(scores), unknown};
}

inline Bpe bpe_of(const SortedJson& model, const std::shared_ptr<const PieceIds>& ids) {
  require(value_or(model, "dropout", 0.0) == 0, "the model's dropout is not supported");
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    require(value_or<std::string>(model, key, "").empty(), "the model's ", key, " is not supported");
  }
  Bpe::Options options{.fuses_unknown = value_or(model, "fuse_unk", false),
                       .takes_whole_words = value_or(model, "ignore_merges", false)};
  if (const auto unknown = ids->find(value_or<std::string>(model, "unk_token", "")); unknown != ids->end()) {
    options.unknown = unknown->second;
  }
  Bpe bpe(ids, options);
  for (const SortedJson& merge : model.at("merges")) {
    if (merge.is_array()) {
      bpe.add_merge(merge.at(0), merge.at(1));
    } else {
      const auto& both = merge.get_ref<const std::string&>();
      bpe.add_merge(both.substr(0, both.find(' ')), both.substr(both.find(' ') + 1));
    }
  }
  return bpe;
}

inline WordModel word_model_of(const SortedJson& model, const std::shared_ptr<const PieceIds>& ids) {
  const std::string type = model.at("type");
  require(type == "Unigram" || type == "BPE", "the model ", type, " is not supported");
  require(!value_or(model, "byte_fallback", false), "byte_fallback is not supported");
  return type == "BPE" ? WordModel(bpe_of(model, ids)) : WordModel(unigram_of(model));
}

/// All but the model and the added tokens.
inline TokenizerSteps text_steps_of(const SortedJson& json) {
  TokenizerSteps steps;
  for_each_step(json.at("normalizer"), "normalizers", [&](const std::string& type, const SortedJson& step) {
    steps.normalizers.push_back(normalizer_of(type, step));
  });
  for_each_step(json.at("pre_tokenizer"), "pretokenizers", [&](const std::string& type, const SortedJson& step) {
    for (PreTokenizer& each : pre_tokenizers_of(type, step)) steps.pre_tokenizers.push_back(std::move(each));
  });
  for_each_step(json.at("decoder"), "decoders", [&](const std::string& type, const SortedJson& step) {
    steps.decoders.push_back(decoder_of(type, step));
  });
  if (json.at("decoder").is_null()) steps.decoders.emplace_back(put_spaces_between);
  return steps;
}

/// What a post-processor puts round one text.
struct TextFrame {
  Tokens before{};
  Tokens after{};
};

inline TextFrame frame_of(const SortedJson& post_processor) {
  TextFrame frame;
  for_each_step(post_processor, "processors", [&](const std::string& type, const SortedJson& step) {
    if (type == "ByteLevel") return;  // which only moves offsets
    require(frame.before.empty() && frame.after.empty(), "a second post_processor, ", type, ", is not supported");
    if (type == "RobertaProcessing" || type == "BertProcessing") {
      frame = {{token_id_from(step.at("cls").at(1))}, {token_id_from(step.at("sep").at(1))}};
      return;
    }
    require(type == "TemplateProcessing", "the post_processor ", type, " is not supported");
    int texts = 0;
    for (const SortedJson& part : step.at("single")) {
      if (part.contains("Sequence")) {
        ++texts;
        continue;
      }
      const std::string name = part.at("SpecialToken").at("id");
      for (const SortedJson& id : step.at("special_tokens").at(name).at("ids")) {
        (texts == 0 ? frame.before : frame.after).push_back(token_id_from(id));
      }
    }
    require(texts == 1, "a post_processor that holds the text ", texts, " times is not supported");
  });
  return frame;
}

}  // namespace maskattn::detail

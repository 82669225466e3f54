// Makes the tokenizer that the files of a Hugging Face model describe.
#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "maskattn/pretrained/hub_cache.hpp"
#include "maskattn/pretrained/tokenizer_description.hpp"
#include "maskattn/pretrained/tokenizer_frames.hpp"
#include "maskattn/pretrained/tokenizer_word_models.hpp"
#include "maskattn/tokenizers/sentencepiece_words.hpp"

namespace maskattn {
namespace detail {

class TokenizerBuilder {
 public:
  /// `size` is the model's number of tokens, if the tokenizer is for a model.
  TokenizerBuilder(const TokenizerFolder& folder, std::optional<int> size)
      : folder_(folder), description_(folder, size.value_or(most_sentinels)) {
    const Index count = std::ssize(*description_.ids);
    const Token end = description_.end_of_ids();
    facts_.size = size.value_or(end);
    facts_.used = std::min(end, facts_.size);
    const Index most = 2 * (count + std::ssize(description_.added));  // The two often differ a little.
    require(size || end <= most, folder.path_of(description_.file).string(), ": is damaged: it has the id ", end - 1,
            " but only ", count, " pieces");
    require(count <= 2 * Index{facts_.size} && facts_.size <= most, folder.path.string(), ": the tokenizer has ", count,
            " pieces and the model ", facts_.size, ", so they do not belong together");
    folder.blaming(description_.file, [&] { read_steps(); });
    read_sentencepiece();
    if (description_.cleans_up_spaces) steps_.decoders.emplace_back(clean_up_spaces);
    take_added_tokens();
    folder.blaming("tokenizer_config.json", [&] { read_settings(); });
    if (folder.has(chat_template_file)) facts_.chat_template = folder.text(chat_template_file);
  }

  /// Whether the pieces are bytes, each written as some letter.
  bool is_byte_level() const { return has_step(description_.json.at("decoder"), "decoders", "ByteLevel"); }

  std::shared_ptr<const StepTokenizer> build() && {
    return std::make_shared<StepTokenizer>(std::move(facts_), description_.ids, std::move(steps_));
  }

 private:
  static constexpr int most_sentinels = 100'000;

  void read_steps() {
    const SortedJson& json = description_.json;
    facts_.unknown = unknown();
    PostProcessor after = post_processor_of(json.at("post_processor"));
    if (folder_.is_for_seq2seq()) require_end_token(after.single);
    for (const Frame* frame : {&after.single, &after.pair}) {
      require(std::ranges::all_of(*frame, [&](const FramePart& part) { return part.token < facts_.size; }),
              "the post_processor adds a token that the model lacks");
    }
    facts_.single = std::move(after.single);
    facts_.pair = std::move(after.pair);
    steps_ = text_steps_of(json);
    steps_.trimming = after.trimming;
    if (description_.sentencepiece_files.empty()) steps_.model = word_model_of(json.at("model"), description_.ids);
  }

  /// The role does not count for the other families, where it often names the end token.
  Token unknown() const {
    const SortedJson& model = description_.json.at("model");
    const auto& roles = description_.named.by_role;
    const std::string role = roles.contains("unk_token") ? roles.at("unk_token").text : "<unk>";
    const auto piece = value_or<std::string>(model, "unk_token", folder_.is_for_seq2seq() ? role : "");
    const Token named = piece.empty() ? no_token : description_.ids->find(piece).value_or(no_token);
    const Token id = model.value("unk_id", SortedJson()).is_null() ? named : token_id_from(model["unk_id"]);
    require(id < facts_.size, "the unknown token's id, ", id, ", lies outside the vocabulary");
    require(id != no_token || !folder_.is_for_seq2seq(), "the vocabulary has no ", piece);
    return id;
  }

  /// Such a model ends each text with its own end token, so the post-processor must agree.
  void require_end_token(const Frame& frame) const {
    const std::size_t after = frame.size() - opening_of(frame).size() - 1;
    require(after == 1, "a post_processor that puts ", after,
            " tokens after a text is not supported; it must put the end token alone");
    const Token last = frame.back().token.value_or(no_token);
    const SortedJson ends = folder_.model_config.value("eos_token_id", SortedJson());
    bool agrees = ends.is_null();
    for (const SortedJson& end : ends) agrees = agrees || end == last;  // one id, or a list
    require(agrees, "the eos_token or the post_processor ends a text with id ", last,
            ", which is not supported where config.json has the eos_token_id ", ends);
  }

  void read_sentencepiece() {
    const auto& models = description_.sentencepiece_files;
    if (models.empty()) return;
    const bool is_marian = folder_.type == TokenizerClass::marian;
    const SentencePiece source = folder_.sentencepiece(models.front());
    const SentencePiece target = is_marian ? folder_.sentencepiece(models.back()) : source;
    steps_.model = SentencePieceWords{source, target, description_.ids, facts_.unknown, is_marian};
  }

  void take_added_tokens() {
    const bool is_marian = folder_.type == TokenizerClass::marian;
    const bool splits_special = folder_.is_set("split_special_tokens") && !folder_.is_plain_copy;
    steps_.added = description_.added;
    steps_.decodes_added_as_normalized = folder_.version == 5;
    for (AddedToken& token : steps_.added) {
      token.is_ignored = splits_special && (token.special || is_marian);
      token.single_word = token.single_word && !folder_.is_plain_copy;
      require(!token.single_word || !is_marian, folder_.path_of("tokenizer_config.json").string(), ": the token ",
              token.text, " has single_word, which is not supported for Marian");
    }
    for (const auto& [role, named] : description_.named.by_role) {
      const auto token = std::ranges::find(steps_.added, named.text, &AddedToken::text);
      if (token != steps_.added.end() && token->id < facts_.size) facts_.roles[role] = token->id;
    }
  }

  void read_settings() {
    const SortedJson& config = folder_.config;
    const double longest = value_or(config, "model_max_length", value_or(config, "max_len", 0.0));
    if (longest >= 1 && longest < 1e9) facts_.max_length = static_cast<Index>(longest);
    const SortedJson templates = config.value("chat_template", SortedJson());
    if (templates.is_string()) {
      facts_.chat_template = templates.get<std::string>();
      return;
    }
    for (const SortedJson& each : templates) {
      if (each.at("name") == "default") facts_.chat_template = each.at("template").get<std::string>();
    }
  }

  const TokenizerFolder& folder_;
  const TokenizerDescription description_;
  TokenizerModel::Facts facts_;
  TokenizerSteps steps_;
};

}  // namespace detail

/// From a model's folder or its name in the Hugging Face cache, as `AutoTokenizer` reads it. Or from a tokenizer.json
/// by itself, as the `tokenizers` package does. A step that is not supported is an error that names it.
inline Tokenizer load_tokenizer(const std::filesystem::path& path) {
  const detail::TokenizerFolder folder(detail::find_model(path));
  return detail::Access::make<Tokenizer>(detail::TokenizerBuilder(folder, std::nullopt).build());
}

}  // namespace maskattn

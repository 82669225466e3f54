// Makes the tokenizer that the files of a Hugging Face model describe.
#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "maskattn/pretrained/tokenizer_characters.hpp"
#include "maskattn/tokenizers/sentencepiece_words.hpp"

namespace maskattn::detail {

/// Throws if a tokenizer that is saved in this folder would be read back with files that are not its own.
inline void require_no_other_tokenizer(const std::filesystem::path& folder, const FileContents& own) {
  for (const char* name :
       {"added_tokens.json", "tokenizer_config.json", "tokenizer.json", "spiece.model", "merges.txt"}) {
    require(own.contains(name) || !file_exists(folder / name), (folder / name).string(),
            ": belongs to another tokenizer, and would be read with this model's. Choose another folder");
  }
}

/// A tokenizer that keeps the files which it was read from.
class TokenizerReader final : public StepTokenizer {
 public:
  /// `size` is the model's number of tokens.
  static std::shared_ptr<const Tokenizer> read(const std::filesystem::path& folder, Subwords family, int size) {
    return read(TokenizerFolder(folder, family), size);
  }

  TokenizerReader(TokenizerFolder folder, const TokenizerDescription& description, const Facts& given)
      : StepTokenizer(given, *description.ids, steps_of(folder, description, given.unknown)),
        folder_(std::move(folder)) {}

  /// Those of another folder are completed when they are first needed, which they are not for decoding.
  const FileContents& files() const override {
    if (folder_.is_ours) return folder_.files;
    std::call_once(completing_, [&] { complete_ = TokenizerDescription(folder_, facts.size).complete_files(folder_); });
    return complete_;
  }

  std::shared_ptr<const Tokenizer> with_characters(const std::set<char32_t>& characters) const override {
    std::set<char32_t> possible = characters;
    possible.erase(0);  // SentencePiece takes no such piece.
    const std::shared_ptr<const Tokenizer> all = adding(possible);
    const std::set<char32_t> in_vain = all->lacking(possible);  // as capitals are after Lowercase
    for (const char32_t character : in_vain) possible.erase(character);
    return in_vain.empty() ? all : adding(possible);
  }

 private:
  static std::shared_ptr<const Tokenizer> read(TokenizerFolder folder, int size) {
    const TokenizerDescription description(folder, size);
    const Index count = std::ssize(*description.ids);  // which often differs a little
    require(count <= 2 * Index{size} && size <= 2 * count, folder.path.string(), ": the tokenizer has ", count,
            " pieces and the model ", size, ", so they do not belong together");
    Facts given{.size = size, .used = std::min(description.end_of_ids(), size), .family = folder.family};
    folder.blaming(description.file, [&] {
      given.unknown = unknown_of(description, size);
      given.opening = opening_of(folder, description, size);
      for_each_step(description.json.at("decoder"), "decoders",
                    [&](const std::string& type, const SortedJson& /*step*/) {
                      given.byte_level = given.byte_level || type == "ByteLevel";
                    });
    });
    return std::make_shared<TokenizerReader>(std::move(folder), description, given);
  }

  static Token unknown_of(const TokenizerDescription& description, int size) {
    const SortedJson& model = description.json.at("model");
    const auto& roles = description.named.by_role;
    const auto piece =
        value_or<std::string>(model, "unk_token", roles.contains("unk_token") ? roles.at("unk_token").text : "<unk>");
    const Token named = description.ids->contains(piece) ? description.ids->at(piece) : size;
    const Token unknown = model.contains("unk_id") ? token_id_from(model["unk_id"]) : named;
    require(unknown < size, "the vocabulary has no ", piece);
    return unknown;
  }

  /// A model ends each text with its own end token, so the post-processor must agree.
  static Tokens opening_of(const TokenizerFolder& folder, const TokenizerDescription& description, int size) {
    const TextFrame frame = frame_of(description.json.at("post_processor"));
    require(frame.after.size() == 1, "a post_processor that puts ", frame.after.size(),
            " tokens after a text is not supported; it must put the end token alone");
    const SortedJson ends = folder.model_config.value("eos_token_id", SortedJson());
    bool agrees = ends.is_null();
    for (const SortedJson& end : ends) agrees = agrees || end == frame.after.front();  // one id, or a list
    require(agrees, "the eos_token or the post_processor ends a text with id ", frame.after.front(),
            ", which is not supported where config.json has the eos_token_id ", ends);
    require(std::ranges::all_of(frame.before, [&](Token id) { return id < size; }),
            "the post_processor starts a text with a token that the model lacks");
    return frame.before;
  }

  static TokenizerSteps steps_of(const TokenizerFolder& folder, const TokenizerDescription& description,
                                 Token unknown) {
    const bool is_marian = folder.type == TokenizerClass::marian;
    const auto& models = description.sentencepiece_files;
    TokenizerSteps steps;
    folder.blaming(description.file, [&] {
      steps = text_steps_of(description.json);
      if (models.empty()) steps.model = word_model_of(description.json.at("model"), description.ids);
    });
    if (!models.empty()) {
      const SentencePiece source = folder.sentencepiece(models.front());
      const SentencePiece target = is_marian ? folder.sentencepiece(models.back()) : source;
      steps.model = SentencePieceWords{source, target, description.ids, unknown, is_marian};
    }
    if (description.cleans_up_spaces) steps.decoders.emplace_back(clean_up_spaces);

    const bool splits_special = folder.is_set("split_special_tokens") && !folder.is_plain_copy;
    steps.added = description.added;
    steps.decodes_added_as_normalized = folder.version == 5;
    for (AddedToken& token : steps.added) {
      token.is_ignored = splits_special && (token.special || is_marian);
      token.single_word = token.single_word && !folder.is_plain_copy;
      require(!token.single_word || !is_marian, (folder.path / "tokenizer_config.json").string(), ": the token ",
              token.text, " has single_word, which is not supported for Marian");
    }
    return steps;
  }

  std::shared_ptr<const Tokenizer> adding(const std::set<char32_t>& characters) const {
    const CharacterAdder adder(folder_.holding(folder_.files), facts.size, characters);
    return read(folder_.holding(adder.files), std::max(facts.size, adder.end_of_ids()));
  }

  TokenizerFolder folder_;
  mutable std::once_flag completing_;
  mutable FileContents complete_;
};

}  // namespace maskattn::detail

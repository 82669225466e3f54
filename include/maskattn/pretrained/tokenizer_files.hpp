// A pretrained model's tokenizer as its vocabulary, with the files that a folder needs to hold it.
#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/pretrained/tokenizer_characters.hpp"
#include "maskattn/pretrained/tokenizer_loading.hpp"

namespace maskattn::detail {

/// Throws if a tokenizer that is saved in this folder would be read back with files that are not its own.
inline void require_no_other_tokenizer(const std::filesystem::path& folder, const FileContents& own) {
  for (const char* name : {"added_tokens.json", "tokenizer_config.json", "tokenizer.json", "spiece.model", "merges.txt",
                           chat_template_file}) {
    require(own.contains(name) || !file_exists(folder / name), (folder / name).string(),
            ": belongs to another tokenizer, and would be read with this model's. Choose another folder");
  }
}

/// Keeps the files that it was read from.
class TokenizerReader final : public VocabularyModel {
 public:
  /// `size` is the model's number of tokens.
  static std::shared_ptr<const VocabularyModel> read(const std::filesystem::path& folder, Subwords family, int size) {
    return read(TokenizerFolder(folder, family), size);
  }

  TokenizerReader(TokenizerFolder folder, std::shared_ptr<const StepTokenizer> steps, bool is_byte_level)
      : VocabularyModel({.size = steps->facts.size,
                         .used = steps->facts.used,
                         .unknown = steps->facts.unknown,
                         .opening = opening_of(steps->facts.single),
                         .family = folder.family,
                         .byte_level = is_byte_level}),
        folder_(std::move(folder)),
        steps_(std::move(steps)) {}

  Tokenizer tokenizer() const override { return Access::make<Tokenizer>(steps_); }
  Tokens encode(std::string_view text, TextSide side) const override { return steps_->ids(text, side); }
  std::string decode(std::span<const Token> ids) const override { return steps_->decode(ids, {}); }

  std::string decode_marking_unknown(std::span<const Token> ids) const override {
    const std::string mark = facts.byte_level ? as_byte_letters(replacement_mark) : std::string(replacement_mark);
    return steps_->text_of(ids,
                           [&](Token id) { return id == facts.unknown ? std::string_view(mark) : visible_piece(id); });
  }

  /// An added token is written as the piece of a whole word would be.
  std::string piece(Token id) const override {
    const std::string_view text = visible_piece(id);
    if (steps_->kind(id) != StepTokenizer::Kind::added) return std::string(text);
    return facts.byte_level ? as_byte_letters(text) : std::string(space_mark).append(text);
  }

  /// Those of another folder are completed when they are first needed, which they are not for decoding.
  const FileContents& files() const override {
    if (folder_.is_ours) return folder_.files;
    std::call_once(completing_,
                   [&] { complete_ = complete_files(folder_, TokenizerDescription(folder_, facts.size)); });
    return complete_;
  }

  std::shared_ptr<const VocabularyModel> with_characters(const std::set<char32_t>& characters) const override {
    std::set<char32_t> possible = characters;
    possible.erase(0);  // SentencePiece takes no such piece.
    const std::shared_ptr<const VocabularyModel> all = adding(possible);
    const std::set<char32_t> in_vain = all->lacking(possible);  // as capitals are after Lowercase
    for (const char32_t character : in_vain) possible.erase(character);
    return in_vain.empty() ? all : adding(possible);
  }

 private:
  static std::shared_ptr<const VocabularyModel> read(TokenizerFolder folder, int size) {
    TokenizerBuilder builder(folder, size);
    const bool is_byte_level = builder.is_byte_level();
    auto steps = std::move(builder).build();
    return std::make_shared<TokenizerReader>(std::move(folder), std::move(steps), is_byte_level);
  }

  std::string_view visible_piece(Token id) const {
    return steps_->kind(id) == StepTokenizer::Kind::special ? std::string_view() : steps_->piece(id);
  }

  std::shared_ptr<const VocabularyModel> adding(const std::set<char32_t>& characters) const {
    const CharacterAdder adder(folder_.holding(folder_.files), facts.size, characters);
    return read(folder_.holding(adder.files), std::max(facts.size, adder.end_of_ids()));
  }

  TokenizerFolder folder_;
  std::shared_ptr<const StepTokenizer> steps_;
  mutable std::once_flag completing_;
  mutable FileContents complete_;
};

}  // namespace maskattn::detail

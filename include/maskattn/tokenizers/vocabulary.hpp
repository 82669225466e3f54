// Turns text into token ids and back, by a SentencePiece model learned from a corpus or by a pretrained tokenizer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <iomanip>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/core/access.hpp"
#include "maskattn/core/error.hpp"
#include "maskattn/core/tokens.hpp"
#include "maskattn/files/os.hpp"
#include "maskattn/text/parallel_text.hpp"
#include "maskattn/tokenizers/learn_vocabulary.hpp"

namespace maskattn {

struct VocabularyOptions {
  int size = 8000;                     ///< At most this many entries, whatever their kind.
  std::string algorithm = "bpe";       ///< "bpe" or "unigram".
  std::vector<std::string> symbols{};  ///< Entries that no text encodes to, such as a parser's brackets.
};

/// Subword pieces and their ids. Copies share one immutable model, which threads may share too.
///
/// One that is trained here has the reserved ids of `token::`, and is lossless: `decode(encode(line))` is the line,
/// whatever its characters. A pretrained model's comes with its `Translator`, and has that model's ids and habits.
class Vocabulary {
 public:
  /// Learns one vocabulary for both sides. The same text gives the same result.
  /// A small corpus gives fewer entries than asked for; one above 30 MB is sampled.
  static Vocabulary train(const ParallelText& text, const VocabularyOptions& options = {}) {
    detail::VocabularySample sample(text);
    return {sample, options, text.source_name.empty() ? "" : text.name()};
  }

  /// Reads a SentencePiece `.model` file, which must reserve the same three ids.
  static Vocabulary load(const std::filesystem::path& path) {
    return {detail::InputFile(path).read_all(), path.string()};
  }

  /// The content of the `.model` file that `load` and SentencePiece's own tools read.
  std::string bytes() const {
    detail::require(!family(), "vocabulary: a pretrained model's is not one file; save its Translator");
    return files().at(detail::own_vocabulary_file);
  }

  /// By name, the content of the files that stand for it in a model's folder.
  const std::map<std::string, std::string>& files() const { return model_->files(); }

  /// Adds no start or end token. Unless it is lossless, characters that it lacks become `unknown()`.
  Tokens encode(std::string_view text) const { return model_->encode(text, detail::TextSide::source); }

  /// The same for text in the target language, which only Marian segments differently.
  Tokens encode_target(std::string_view text) const { return model_->encode(text, detail::TextSide::target); }

  /// A word as it is within a sentence, after a space.
  Tokens encode_word(std::string_view word, detail::TextSide side) const { return model_->encode_word(word, side); }

  /// Whether the text survives encoding and decoding, white space apart.
  bool spells(std::string_view text, detail::TextSide side) const { return model_->spells(text, side); }

  /// A pretrained vocabulary that also spells these characters, as far as its normaliser allows. All ids stay, and the
  /// new ones start at `used()`. The size grows only if they need it. Only those of T5, BART and Marian take any.
  Vocabulary with_characters(const std::set<char32_t>& characters) const {
    if (const auto kind = family(); kind && !detail::is_for_seq2seq(*kind)) return *this;
    const std::set<char32_t> lacking = model_->lacking(characters);
    return lacking.empty() ? *this : Vocabulary(model_->with_characters(lacking));
  }

  /// One line of UTF-8. Special tokens leave no trace, but a learned vocabulary shows an unknown one as U+FFFD.
  std::string decode(std::span<const Token> tokens, UnknownToken unknown = UnknownToken::omitted) const {
    for (const Token id : tokens) {
      detail::require(id >= 0 && id < size(), "decode: token id ", id, " is outside the vocabulary of ", size());
    }
    std::string text =
        unknown == UnknownToken::marked ? model_->decode_marking_unknown(tokens) : model_->decode(tokens);
    // There may be a piece for every byte, line ends included.
    std::ranges::replace(text, '\n', ' ');
    std::ranges::replace(text, '\r', ' ');
    return text;
  }

  /// One token, to be shown: its piece, in which U+2581 stands for a space, or a parser's symbol.
  std::string spelling(Token id) const {
    const std::string text = decode({&id, 1});
    const std::string piece = model_->piece(id);
    if (text.empty()) return piece.starts_with(symbol_mark) ? symbol(id) : piece;
    return model_->facts.byte_level ? detail::replace_all(text, " ", detail::space_mark) : piece;
  }

  int size() const { return model_->facts.size; }

  /// -1 if it has none, as one whose pieces are bytes may not.
  Token unknown() const { return model_->facts.unknown; }

  /// One past the last id that has a piece. A pretrained model may have spare rows from here to `size()`.
  int used() const { return model_->facts.used; }

  /// What the model expects before the tokens of every source and target. As BART's <s>, or Llama's.
  const Tokens& opening() const { return model_->facts.opening; }

  /// A pretrained model's whole tokenizer, with its special tokens and offsets. Throws for a learned vocabulary.
  Tokenizer tokenizer() const { return model_->tokenizer(); }

  /// Nothing unless it is a pretrained model's.
  std::optional<Subwords> family() const { return model_->facts.family; }

  /// The id of each of `VocabularyOptions::symbols`. In decoded text they leave no trace.
  const std::map<std::string, Token>& symbols() const { return symbols_; }

  /// The symbol of this id.
  std::string symbol(Token id) const {
    const std::string piece = id >= 0 && id < size() ? model_->piece(id) : "";
    detail::require(piece.starts_with(symbol_mark), "vocabulary: token id ", id, " is not a symbol");
    return detail::replace_all(detail::replace_all(piece.substr(symbol_mark.size()), "<comma>", ","), "<quote>", "\"");
  }

  /// 16 hex digits that change with any piece or its id, to tell whether weights belong to this vocabulary.
  std::string fingerprint() const {
    std::uint64_t hash = 0xCBF29CE484222325;  // FNV-1a. Stored models hold the result, so this must never change.
    for (int id = 0; id < size(); ++id) {
      for (const char byte : model_->piece(id) + '\0') {
        hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
      }
    }
    return detail::concat(std::hex, std::setfill('0'), std::setw(16), hash);
  }

 private:
  friend detail::Access;

  const detail::VocabularyModel& state() const { return *model_; }

  static constexpr std::string_view symbol_mark = "<symbol>";

  /// The mark keeps a symbol apart from the pieces of text. SentencePiece takes the list of them as CSV.
  static std::string piece_of(const std::string& symbol) {
    return std::string(symbol_mark) + detail::replace_all(detail::replace_all(symbol, ",", "<comma>"), "\"", "<quote>");
  }

  explicit Vocabulary(std::shared_ptr<const detail::VocabularyModel> model) : model_(std::move(model)) {}

  Vocabulary(const std::string& bytes, const std::string& name) {
    const detail::SentencePiece model(bytes, name);
    detail::require(
        model->unk_id() == token::unknown && model->bos_id() == token::start && model->eos_id() == token::end, name,
        ": the unknown, start and end ids are ", model->unk_id(), ", ", model->bos_id(), " and ", model->eos_id(),
        " but must be ", token::unknown, ", ", token::start, " and ", token::end);
    if (detail::normalizer_field(bytes, detail::spm_field::rules_name) == detail::lossless_rules) {
      model_ = std::make_shared<detail::LosslessTokenizer>(bytes, name);
    } else {
      model_ = std::make_shared<detail::SentencePieceTokenizer>(model);
    }
    for (Token id = detail::reserved_tokens; id < size(); ++id) {
      if (model->IsControl(id) && model_->piece(id).starts_with(symbol_mark)) symbols_[symbol(id)] = id;
    }
  }

  Vocabulary(detail::VocabularySample& sample, const VocabularyOptions& options, const std::string& name)
      : Vocabulary(learn(sample, options, name), "vocabulary") {}

  /// The bytes of a model's file. `name` is the corpus's.
  static std::string learn(detail::VocabularySample& sample, const VocabularyOptions& options,
                           const std::string& name) {
    detail::require(options.algorithm == "bpe" || options.algorithm == "unigram", "vocabulary: unknown algorithm '",
                    options.algorithm, "'; use bpe or unigram");
    const auto fixed = detail::reserved_tokens + std::ssize(options.symbols);
    detail::require(options.size > fixed, "vocabulary: a size of ", options.size, " leaves no room beside the ", fixed,
                    " reserved tokens");
    detail::require(!sample.done(), "vocabulary: no text to learn from", name.empty() ? "" : " in " + name);
    std::vector<std::string> controls;
    controls.reserve(options.symbols.size());
    for (const std::string& symbol : options.symbols) controls.push_back(piece_of(symbol));
    return detail::learn_vocabulary(sample, options.algorithm, options.size, controls);
  }

  std::shared_ptr<const detail::VocabularyModel> model_;
  std::map<std::string, Token> symbols_;
};

}  // namespace maskattn

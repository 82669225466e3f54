// Turns text into token ids and back, by a SentencePiece model learned from a corpus or by a pretrained tokenizer.
#pragma once

#include <sentencepiece_trainer.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <iomanip>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "maskattn/core/access.hpp"
#include "maskattn/core/error.hpp"
#include "maskattn/core/tokens.hpp"
#include "maskattn/files/os.hpp"
#include "maskattn/text/parallel_text.hpp"
#include "maskattn/tokenizers/sentencepiece.hpp"
#include "maskattn/tokenizers/vocabulary_sample.hpp"

namespace maskattn {

struct VocabularyOptions {
  int size = 8000;                     ///< At most this many entries, the three reserved ones included.
  std::string algorithm = "bpe";       ///< "bpe" or "unigram".
  std::vector<std::string> symbols{};  ///< Entries that no text encodes to, such as a parser's brackets.
};

/// Subword pieces and their ids. Copies share one immutable model, which threads may share too.
///
/// One that was trained here has the reserved ids of `token::`. It normalises text to NFKC and collapses white space,
/// so composed and decomposed accents get the same ids, and `decode(encode(text))` is the normalised text. A pretrained
/// model's comes with its `Translator`, and has that model's ids and habits.
class Vocabulary {
 public:
  /// Learns one vocabulary for both sides that covers all their characters. The same text gives the same result.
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
  const std::map<std::string, std::string>& files() const { return model_->facts.files; }

  /// Adds no start or end token. Characters that training never saw become `unknown()`.
  Tokens encode(std::string_view text) const { return model_->encode(text, detail::TextSide::source); }

  /// The same for text in the target language, which only Marian segments differently.
  Tokens encode_target(std::string_view text) const { return model_->encode(text, detail::TextSide::target); }

  /// One line of text. Special tokens leave no trace, but a learned vocabulary shows an unknown one as U+2047.
  std::string decode(std::span<const Token> tokens) const {
    for (const Token id : tokens) {
      detail::require(id >= 0 && id < size(), "decode: token id ", id, " is outside the vocabulary of ", size());
    }
    std::string text = model_->decode(tokens);
    // A model trained elsewhere may have a piece for every byte, line ends included.
    std::ranges::replace(text, '\n', ' ');
    std::ranges::replace(text, '\r', ' ');
    return text;
  }

  /// One token, to be shown: its piece, in which U+2581 stands for a space, or a parser's symbol.
  std::string spelling(Token id) const {
    const std::string text = decode({&id, 1});
    const std::string piece = model_->piece(id);
    if (text.empty()) return piece.starts_with(symbol_mark) ? symbol(id) : piece;
    return family() == Subwords::bart ? detail::replace_all(text, " ", "\xE2\x96\x81") : piece;  // byte-level pieces
  }

  int size() const { return model_->facts.size; }
  Token unknown() const { return model_->facts.unknown; }

  /// What the model expects before the tokens of every source and target. Only BART expects any.
  const Tokens& opening() const { return model_->facts.opening; }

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

  const detail::Tokenizer& state() const { return *model_; }

  static constexpr int reserved = 3;
  static constexpr std::string_view symbol_mark = "<symbol>";

  /// The mark keeps a symbol apart from the pieces of text. SentencePiece takes the list of them as CSV.
  static std::string piece_of(const std::string& symbol) {
    return std::string(symbol_mark) + detail::replace_all(detail::replace_all(symbol, ",", "<comma>"), "\"", "<quote>");
  }

  explicit Vocabulary(std::shared_ptr<const detail::Tokenizer> model) : model_(std::move(model)) {}

  Vocabulary(const std::string& bytes, const std::string& name) {
    const detail::SentencePiece model(bytes, name);
    detail::require(
        model->unk_id() == token::unknown && model->bos_id() == token::start && model->eos_id() == token::end, name,
        ": the unknown, start and end ids are ", model->unk_id(), ", ", model->bos_id(), " and ", model->eos_id(),
        " but must be ", token::unknown, ", ", token::start, " and ", token::end);
    model_ = std::make_shared<detail::SentencePieceTokenizer>(model);
    for (Token id = reserved; id < size(); ++id) {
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
    const auto fixed = reserved + std::ssize(options.symbols);
    detail::require(options.size > fixed, "vocabulary: a size of ", options.size, " leaves no room beside the ", fixed,
                    " reserved tokens");
    detail::require(!sample.done(), "vocabulary: no text to learn from", name.empty() ? "" : " in " + name);

    std::unordered_map<std::string, std::string> flags{
        {"model_type", options.algorithm},
        {"vocab_size", std::to_string(options.size)},
        {"hard_vocab_limit", "false"},
        {"character_coverage", "1"},
        {"unk_id", std::to_string(token::unknown)},
        {"bos_id", std::to_string(token::start)},
        {"eos_id", std::to_string(token::end)},
        {"pad_id", "-1"},
        {"num_threads", "1"},  // The unigram trainer's sums depend on the thread count.
        {"minloglevel", "2"},
    };
    for (const std::string& symbol : options.symbols) {
      std::string& list = flags["control_symbols"];
      list += (list.empty() ? "" : ",") + piece_of(symbol);
    }
    std::string model;
    const auto status = sentencepiece::SentencePieceTrainer::Train(flags, &sample, &model);
    if (!status.ok()) fail_to_train(status.ToString(), options.size);
    return model;
  }

  /// Rewords the one failure that a user can fix. SentencePiece's own message names flags that this library lacks.
  [[noreturn]] static void fail_to_train(const std::string& cause, int size) {
    const auto counts = cause.find(" vs ");
    if (cause.find("required_chars") != std::string::npos && counts != std::string::npos) {
      detail::fail("vocabulary: a size of ", size,
                   " is too small; the corpus's characters and the reserved tokens need ",
                   std::stoi(cause.substr(counts + 4)));
    }
    detail::fail("vocabulary: SentencePiece could not train: ", cause);
  }

  std::shared_ptr<const detail::Tokenizer> model_;
  std::map<std::string, Token> symbols_;
};

}  // namespace maskattn

// Turns text into token ids and back, with a SentencePiece model learned from the corpus.
#pragma once

#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <iomanip>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/core/os.hpp"
#include "maskattn/core/tokens.hpp"
#include "maskattn/text/parallel_text.hpp"
#include "maskattn/text/vocabulary_sample.hpp"

namespace maskattn {

struct VocabularyOptions {
  int size = 8000;                     ///< At most this many entries, the three reserved ones included.
  std::string algorithm = "bpe";       ///< "bpe" or "unigram".
  std::vector<std::string> symbols{};  ///< Entries that no text encodes to, such as a parser's brackets.
};

/// Subword pieces, with the reserved ids of `token::`. Copies share one immutable model, which threads may share too.
///
/// A trained vocabulary normalises text to NFKC and collapses white space, so composed and decomposed accents get
/// the same ids, and `decode(encode(text))` is the normalised text.
class Vocabulary {
 public:
  /// Learns one vocabulary for both sides that covers all their characters. The same text gives the same result.
  /// A small corpus gives fewer entries than asked for; one above 30 MB is sampled.
  static Vocabulary train(const ParallelText& text, const VocabularyOptions& options = {}) {
    detail::require(options.algorithm == "bpe" || options.algorithm == "unigram", "vocabulary: unknown algorithm '",
                    options.algorithm, "'; use bpe or unigram");
    const auto fixed = reserved + std::ssize(options.symbols);
    detail::require(options.size > fixed, "vocabulary: a size of ", options.size, " leaves no room beside the ", fixed,
                    " reserved tokens");
    detail::VocabularySample sample(text);
    detail::require(!sample.done(), "vocabulary: no text to learn from",
                    text.source_name.empty() ? "" : " in " + text.name());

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
    return {model, "vocabulary"};
  }

  /// Reads a SentencePiece `.model` file, which must reserve the same three ids.
  static Vocabulary load(const std::filesystem::path& path) {
    return {detail::InputFile(path).read_all(), path.string()};
  }

  /// The content of the `.model` file that `load` and SentencePiece's own tools read.
  std::string bytes() const { return model_->serialized_model_proto(); }

  /// Adds no start or end token. Characters that training never saw become `token::unknown`.
  Tokens encode(std::string_view text) const {
    Tokens tokens;
    const auto status = model_->Encode({text.data(), text.size()}, &tokens);
    if (!status.ok()) detail::fail("encode: ", status.ToString());
    return tokens;
  }

  /// One line of text. Start and end tokens leave no trace, and an unknown token shows as U+2047.
  std::string decode(std::span<const Token> tokens) const {
    const int count = size();
    for (const Token id : tokens) {
      detail::require(id >= 0 && id < count, "decode: token id ", id, " is outside the vocabulary of ", count);
    }
    std::string text;
    const auto status = model_->Decode(Tokens(tokens.begin(), tokens.end()), &text);
    if (!status.ok()) detail::fail("decode: ", status.ToString());
    // A model trained elsewhere may have a piece for every byte, line ends included.
    std::ranges::replace(text, '\n', ' ');
    std::ranges::replace(text, '\r', ' ');
    return text;
  }

  int size() const { return model_->GetPieceSize(); }

  /// The id of each of `VocabularyOptions::symbols`. In decoded text they leave no trace.
  const std::map<std::string, Token>& symbols() const { return symbols_; }

  /// The symbol of this id.
  std::string symbol(Token id) const {
    const std::string piece = id >= 0 && id < size() ? std::string(model_->IdToPiece(id)) : "";
    detail::require(piece.starts_with(symbol_mark), "vocabulary: token id ", id, " is not a symbol");
    return detail::replace_all(detail::replace_all(piece.substr(symbol_mark.size()), "<comma>", ","), "<quote>", "\"");
  }

  /// 16 hex digits that change with any piece or its id, to tell whether weights belong to this vocabulary.
  std::string fingerprint() const {
    std::uint64_t hash = 0xCBF29CE484222325;  // FNV-1a. Stored models hold the result, so this must never change.
    for (int id = 0; id < size(); ++id) {
      for (const char byte : std::string(model_->IdToPiece(id)) + '\0') {
        hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
      }
    }
    return detail::concat(std::hex, std::setfill('0'), std::setw(16), hash);
  }

 private:
  static constexpr int reserved = 3;
  static constexpr std::string_view symbol_mark = "<symbol>";

  /// The mark keeps a symbol apart from the pieces of text. SentencePiece takes the list of them as CSV.
  static std::string piece_of(const std::string& symbol) {
    return std::string(symbol_mark) + detail::replace_all(detail::replace_all(symbol, ",", "<comma>"), "\"", "<quote>");
  }

  Vocabulary(const std::string& bytes, const std::string& name) {
    auto model = std::make_shared<sentencepiece::SentencePieceProcessor>();
    detail::require(!bytes.empty() && model->LoadFromSerializedProto(bytes).ok(), name,
                    ": not a SentencePiece model, or a damaged one");
    detail::require(
        model->unk_id() == token::unknown && model->bos_id() == token::start && model->eos_id() == token::end, name,
        ": the unknown, start and end ids are ", model->unk_id(), ", ", model->bos_id(), " and ", model->eos_id(),
        " but must be ", token::unknown, ", ", token::start, " and ", token::end);
    model_ = std::move(model);
    for (Token id = reserved; id < size(); ++id) {
      if (model_->IsControl(id) && std::string(model_->IdToPiece(id)).starts_with(symbol_mark))
        symbols_[symbol(id)] = id;
    }
  }

  /// Rewords the failure that a user can mend. SentencePiece's own message names flags that are not on offer here.
  [[noreturn]] static void fail_to_train(const std::string& cause, int size) {
    const auto counts = cause.find(" vs ");
    if (cause.find("required_chars") != std::string::npos && counts != std::string::npos) {
      detail::fail("vocabulary: a size of ", size,
                   " is too small; the corpus's characters and the reserved tokens need ",
                   std::stoi(cause.substr(counts + 4)));
    }
    detail::fail("vocabulary: SentencePiece could not train: ", cause);
  }

  std::shared_ptr<const sentencepiece::SentencePieceProcessor> model_;
  std::map<std::string, Token> symbols_;
};

}  // namespace maskattn

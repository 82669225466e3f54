// Has SentencePiece learn the pieces of a lossless vocabulary.
#pragma once

#include <sentencepiece_trainer.h>

#include <string>
#include <unordered_map>
#include <vector>

#include "maskattn/tokenizers/lossless.hpp"
#include "maskattn/tokenizers/vocabulary_sample.hpp"

namespace maskattn::detail {

/// The ids of `token::`.
inline constexpr int reserved_tokens = 3;

/// The file of a model that has no digits yet. The `controls` hold no comma.
inline std::string learn_pieces(VocabularySample& sample, const std::string& algorithm, int size,
                                const std::vector<std::string>& controls) {
  std::unordered_map<std::string, std::string> flags{
      {"model_type", algorithm},
      {"vocab_size", std::to_string(size)},
      {"hard_vocab_limit", "false"},
      {"character_coverage", "1"},
      {"normalization_rule_name", "identity"},
      {"remove_extra_whitespaces", "false"},
      {"allow_whitespace_only_pieces", "true"},
      {"unk_id", std::to_string(token::unknown)},
      {"bos_id", std::to_string(token::start)},
      {"eos_id", std::to_string(token::end)},
      {"pad_id", "-1"},
      {"num_threads", "1"},  // The unigram trainer's sums depend on the thread count.
      {"minloglevel", "2"},
  };
  for (const std::string& control : controls) {
    std::string& list = flags["control_symbols"];
    list += (list.empty() ? "" : ",") + control;
  }
  std::string model;
  const auto status = sentencepiece::SentencePieceTrainer::Train(flags, &sample, &model);
  if (!status.ok()) fail("vocabulary: SentencePiece could not train: ", status.ToString());
  return model;
}

/// What makes a model's file lossless, if it is appended. SentencePiece's own tools can use whole bytes too.
inline std::string lossless_fields(const Digits& digits) {
  using protobuf::bytes_field, protobuf::number_field;
  enum PieceType { control = 3, byte = 6 };
  const bool whole_bytes = digits.bits == 8;
  std::string fields;
  for (int value = 0; value < digits.count(); ++value) {
    fields += bytes_field(spm_field::pieces, bytes_field(spm_field::piece_text, digits.piece(value)) +
                                                 number_field(spm_field::piece_type, whole_bytes ? byte : control));
  }
  if (whole_bytes) fields += bytes_field(spm_field::trainer, number_field(spm_field::byte_fallback, 1));
  return fields + bytes_field(spm_field::normalizer, bytes_field(spm_field::rules_name, lossless_rules));
}

/// The content of the model's file, with at most `size` entries. No text encodes to the `controls`.
inline std::string learn_vocabulary(VocabularySample& sample, const std::string& algorithm, int size,
                                    const std::vector<std::string>& controls) {
  const Index fixed = reserved_tokens + std::ssize(controls);
  Digits digits = Digits::fitting(size - fixed);
  const Index characters = size - fixed - digits.count() - 1;  // beside the space
  require(characters > 0, "vocabulary: a size of ", size, " is too small; the reserved tokens and the means to spell ",
          "any character need ", size - characters + 1);
  sample.limit_characters(characters);
  const std::string model = learn_pieces(sample, algorithm, size - digits.count(), controls);

  // A small corpus gives fewer pieces. The digits then fit the size that results, so that it gives the same again.
  const Index learned = SentencePiece(model, "vocabulary")->GetPieceSize() - fixed;
  const auto fitting = [&] { return Digits::fitting(learned + digits.count()); };
  while (fitting().bits < digits.bits) digits = fitting();
  return model + lossless_fields(digits);
}

}  // namespace maskattn::detail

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

/// The content of the model's file, with at most `size` entries. No text encodes to the `controls`, which hold no
/// comma.
inline std::string learn_vocabulary(VocabularySample& sample, const std::string& algorithm, int size,
                                    std::vector<std::string> controls) {
  const Index fixed = reserved_tokens + std::ssize(controls);
  const Digits digits = Digits::fitting(size - fixed);
  const Index characters = size - fixed - digits.count() - 1;  // beside the space
  require(characters > 0, "vocabulary: a size of ", size, " is too small; the reserved tokens and the means to spell ",
          "any character need ", size - characters + 1);
  sample.limit_characters(characters);

  const bool whole_bytes = digits.bits == 8;
  for (int value = 0; value < digits.count() && !whole_bytes; ++value) controls.push_back(digits.piece(value));
  std::unordered_map<std::string, std::string> flags{
      {"model_type", algorithm},
      {"vocab_size", std::to_string(size)},
      {"hard_vocab_limit", "false"},
      {"character_coverage", "1"},
      {"normalization_rule_name", "identity"},
      {"remove_extra_whitespaces", "false"},
      {"allow_whitespace_only_pieces", "true"},
      {"byte_fallback", whole_bytes ? "true" : "false"},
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
  return model +
         protobuf::bytes_field(spm_field::normalizer, protobuf::bytes_field(spm_field::rules_name, lossless_rules));
}

}  // namespace maskattn::detail

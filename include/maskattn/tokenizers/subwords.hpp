// The kinds of vocabulary: those that are learned here, and the families of pretrained models.
#pragma once

#include <array>
#include <string_view>

namespace maskattn {

/// The first two are learned from a corpus. The others come with a pretrained model of that family.
enum class Subwords {
  bpe,
  unigram,
  t5,
  bart,
  marian,
  bert,
  distilbert,
  roberta,
  xlm_roberta,
  mpnet,
  modernbert,
  gpt2,
  llama,
  mistral,
  qwen2
};

constexpr auto names(Subwords /*tag*/) {
  return std::to_array<std::string_view>({"bpe", "unigram", "t5", "bart", "marian", "bert", "distilbert", "roberta",
                                          "xlm-roberta", "mpnet", "modernbert", "gpt2", "llama", "mistral", "qwen2"});
}

namespace detail {

constexpr bool is_pretrained(Subwords kind) { return kind != Subwords::bpe && kind != Subwords::unigram; }

/// Whether it is that of a pretrained model with an encoder and a decoder.
constexpr bool is_for_seq2seq(Subwords kind) {
  return kind == Subwords::t5 || kind == Subwords::bart || kind == Subwords::marian;
}

/// Marian segments its two languages with different models.
enum class TextSide { source, target };

/// U+2581, which stands for a space in pieces.
inline constexpr std::string_view space_mark = "\xE2\x96\x81";

}  // namespace detail
}  // namespace maskattn

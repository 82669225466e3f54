// A text as a `TextEncoder` reads it, and as it learns from it.
#pragma once

#include <utility>

#include "maskattn/core/tokens.hpp"
#include "maskattn/layers/head_config.hpp"
#include "maskattn/models/objective.hpp"

namespace maskattn {

struct EncoderText {
  Tokens tokens{};     ///< With the special ones, such as [CLS] and [SEP]. The model adds none.
  Tokens types{};      ///< Which text of a pair each token belongs to. By default 0.
  Index unpooled = 0;  ///< How many of the first tokens are read, but left out of the pooling.
};

/// In the labels of an example's tokens: one that has no part in the loss.
inline constexpr Token no_label = -1;

/// An example for a tagger. Its target has an entry for each token, which is the label plus 1.
inline Example labelled(Tokens tokens, Tokens labels) {
  for (Token& label : labels) label -= no_label;
  return {std::move(tokens), std::move(labels)};
}

/// An example for a classifier of texts. The label stands at the first token.
inline Example labelled(Tokens tokens, Token label) {
  Tokens labels(tokens.size(), no_label);
  if (!labels.empty()) labels.front() = label;
  return labelled(std::move(tokens), std::move(labels));
}

namespace detail {

inline Objective objective_of_head(const HeadConfig& head) {
  if (head.labels.empty()) return Objective::embedder;
  return head.poolings().empty() ? Objective::tagger : Objective::classifier;
}

}  // namespace detail
}  // namespace maskattn

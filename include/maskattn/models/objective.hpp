// The kinds of model that read tokens.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace maskattn {

enum class Objective {
  autoregressive,  ///< `Seq2Seq`: the target's next token.
  cmlm,            ///< `Cmlm`: the target's length, and its hidden tokens.
  lm,              ///< `LanguageModel`: a text's next token.
  embedder,        ///< `TextEncoder`: a vector for each text.
  classifier,      ///< `TextEncoder`: a text's label.
  tagger,          ///< `TextEncoder`: each token's label.
};

constexpr auto names(Objective /*tag*/) {
  return std::to_array<std::string_view>({"autoregressive", "cmlm", "lm", "embedder", "classifier", "tagger"});
}

namespace detail {

/// Whether the model writes no tokens.
constexpr bool is_encoder(Objective objective) { return objective >= Objective::embedder; }

/// Whether it is an encoder with a decoder.
constexpr bool has_two_sides(Objective objective) { return objective <= Objective::cmlm; }

/// For a message.
constexpr std::string_view in_words(Objective objective) {
  constexpr auto words = std::to_array<std::string_view>({"an autoregressive model", "a mask-predict model (cmlm)",
                                                          "a language model (lm)", "an embedding model",
                                                          "a classifier of texts", "a classifier of tokens (tagger)"});
  return words.at(static_cast<std::size_t>(objective));
}

/// A model that does not say is taken for a `Seq2Seq`.
template <class Model>
inline constexpr Objective objective_of = Objective::autoregressive;

template <class Model>
  requires requires { Model::objective; }
inline constexpr Objective objective_of<Model> = Model::objective;

}  // namespace detail
}  // namespace maskattn

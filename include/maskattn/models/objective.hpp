// The three kinds of model that read and write tokens.
#pragma once

#include <array>
#include <string_view>

namespace maskattn {

enum class Objective {
  autoregressive,  ///< `Seq2Seq`: the target's next token.
  cmlm,            ///< `Cmlm`: the target's length, and its hidden tokens.
  lm,              ///< `LanguageModel`: a text's next token.
};

constexpr auto names(Objective /*tag*/) { return std::to_array<std::string_view>({"autoregressive", "cmlm", "lm"}); }

namespace detail {

/// For a message.
constexpr std::string_view in_words(Objective objective) {
  if (objective == Objective::cmlm) return "a mask-predict model (cmlm)";
  return objective == Objective::lm ? "a language model (lm)" : "an autoregressive model";
}

/// A model that does not say is taken for a `Seq2Seq`.
template <class Model>
inline constexpr Objective objective_of = Objective::autoregressive;

template <class Model>
  requires requires { Model::objective; }
inline constexpr Objective objective_of<Model> = Model::objective;

}  // namespace detail
}  // namespace maskattn

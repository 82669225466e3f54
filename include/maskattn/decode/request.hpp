// What a search is asked for one sentence, and what it finds.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "maskattn/core/tokens.hpp"

namespace maskattn {

/// Lists the tokens that may follow an output, the end token among them if it may stop there. `room` more tokens fit
/// before the end token. Threads may call it at the same time.
using Grammar = std::function<Tokens(std::span<const Token> output, Index room)>;

/// What Mask-Predict has made of one length, after a pass.
struct MaskPredictPass {
  Index number = 1;
  Tokens tokens{};
  std::vector<double> log_probabilities{};  ///< Of each token, when it was last predicted.
  std::vector<Index> predicted{};           ///< The positions that this pass hid and predicted, in order.
};

struct Request {
  Tokens source{};              ///< For a `LanguageModel`, the start of the line to continue.
  Tokens prefix{};              ///< The output starts with it.
  std::vector<Tokens> terms{};  ///< The output holds each of them.
  Grammar grammar{};            ///< Takes the place of `min_length` and `no_repeat`.
  Index max_length = 0;         ///< Unless 0, takes the place of the setting.
  SourceTree tree{};
  std::optional<std::uint64_t> id{};  ///< What its samples depend on. By default, its place among the requests.
  /// For a `Cmlm`: sees each pass over each length. Those of different requests may be called at the same time.
  std::function<void(const MaskPredictPass&)> on_pass{};
  /// In greedy search, or for one sample: sees each token of the output that is no end token, as soon as it is chosen.
  /// False ends the output there. Those of different requests may be called at the same time.
  std::function<bool(Token)> on_token{};
};

struct Hypothesis {
  Tokens tokens{};             ///< Without the model's end token, but with any of `end_tokens`.
  double log_probability = 0;  ///< With it.
  double score = 0;            ///< After the length penalty.
  bool truncated = false;      ///< The length limit ended it.
  Index missing_terms = 0;     ///< Required terms that it lacks, since they did not fit.
};

/// For a given target, the same numbers that a search reports for an output.
struct PairScore {
  std::vector<double> tokens{};  ///< The log-probability of each target token, and then of the end token.
  double log_probability = 0;    ///< Their sum.
  double score = 0;              ///< After the length penalty.
};

}  // namespace maskattn

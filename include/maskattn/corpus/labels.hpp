// What a classifier answers, and how its logits become that.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/layers/head_config.hpp"
#include "maskattn/text/unicode.hpp"
#include "maskattn/tokenizers/encoding.hpp"

namespace maskattn {

/// A query and a passage, or a premise and a hypothesis.
struct TextPair {
  std::string first;
  std::string second;
};

struct Classification {
  std::string label{};  ///< That with the highest score.
  double score = 0;
  std::vector<double> scores{};  ///< Of each of `config().head.labels`, as its `label_scores` says.
  std::vector<float> logits{};
};

/// Some bytes of a text, with their label.
struct LabelledSpan : Classification {
  TextRange range{};
  std::string text{};
};

struct TaggedText {
  /// Runs of words with one kind of label other than "O". A word has the label of its first token, and "B-" begins a
  /// new run. A run's label has no "B-" or "I-", its score is the mean of its words', and it has no other numbers.
  std::vector<LabelledSpan> spans{};
  std::vector<LabelledSpan> tokens{};  ///< All but the special ones.
};

namespace detail {

inline Classification classification(std::span<const float> logits, const HeadConfig& head) {
  const auto best = std::ranges::max_element(logits);
  std::vector<double> scores(logits.begin(), logits.end());
  if (head.label_scores == LabelScores::sigmoid) {
    for (double& x : scores) x = 1 / (1 + std::exp(-x));
  } else if (head.label_scores == LabelScores::softmax) {
    double total = 0;
    for (double& x : scores) {
      x = std::exp(x - *best);
      total += x;
    }
    for (double& x : scores) x /= total;
  }
  const auto id = static_cast<std::size_t>(best - logits.begin());
  return {head.labels.at(id), scores[id], scores, {logits.begin(), logits.end()}};
}

/// Without the white space at its ends, which some tokenizers count to a word.
inline LabelledSpan span_of(Classification label, std::string_view text, TextRange range) {
  const std::string_view own = trimmed_end(text.substr(range.begin, range.end - range.begin));
  const std::string_view bare = trimmed_start(own);
  const std::size_t end = range.begin + own.size();
  return {std::move(label), {end - bare.size(), end}, std::string(bare)};
}

/// `words` has the word that each token is a part of.
inline std::vector<LabelledSpan> spans_of(std::span<const LabelledSpan> tokens, std::span<const int> words,
                                          std::string_view text) {
  struct Run {
    std::string kind;
    TextRange range;
    double total = 0;
    int words = 0;
  };
  std::vector<Run> runs;
  for (std::size_t t = 0; t < tokens.size(); ++t) {
    if (t == 0 || words[t] != words[t - 1]) {
      const std::string& label = tokens[t].label;
      const bool begins = label.starts_with("B-");
      const std::string kind = label.substr(begins || label.starts_with("I-") ? 2 : 0);
      if (runs.empty() || begins || kind != runs.back().kind) runs.push_back({kind, tokens[t].range});
      runs.back().total += tokens[t].score;
      ++runs.back().words;
    }
    runs.back().range.end = std::max(runs.back().range.end, tokens[t].range.end);
  }
  std::vector<LabelledSpan> spans;
  for (const Run& run : runs) {
    if (run.kind != "O") spans.push_back(span_of({run.kind, run.total / run.words}, text, run.range));
  }
  return spans;
}

}  // namespace detail
}  // namespace maskattn

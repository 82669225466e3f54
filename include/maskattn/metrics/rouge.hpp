// ROUGE-1, -2, -L and -Lsum (Lin 2004), in any script. With `rouge_score_options` it equals rouge-score 0.1.2.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <iterator>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/metrics/ngrams.hpp"
#include "maskattn/metrics/overlap.hpp"
#include "maskattn/metrics/porter.hpp"
#include "maskattn/metrics/segments.hpp"
#include "maskattn/metrics/subsequence.hpp"
#include "maskattn/metrics/tokenize_rouge.hpp"

namespace maskattn {

struct RougeOptions {
  bool stem = false;    ///< Compares the Porter stems of ASCII words with more than 3 characters.
  bool unicode = true;  ///< Keeps the letters of every script. Otherwise only a-z.
  /// Where Lsum ends a sentence besides a newline: if true at ".", "!" or "?" next to a space, and if false nowhere.
  /// By default, the sentences are found in each summary that has no newline.
  std::optional<bool> split_sentences{};
};

/// The defaults of rouge-score, for comparing with published scores.
inline constexpr RougeOptions rouge_score_options{.unicode = false, .split_sentences = false};

/// Means over the summaries, from 0 to 100.
struct RougeMeasure {
  double f1 = 0;
  double precision = 0;
  double recall = 0;
  SegmentStatistics statistics{};  ///< Of `f1`, for `confidence_interval` and `paired_bootstrap`.
};

struct RougeScore {
  RougeMeasure rouge_1{};
  RougeMeasure rouge_2{};
  RougeMeasure rouge_l{};     ///< One longest common subsequence of the whole summaries.
  RougeMeasure rouge_lsum{};  ///< Those of each pair of sentences, so that the order of sentences does not matter.
  std::string signature{};    ///< The settings. Quote it with the scores.
  std::string note{};         ///< Which lines lost letters; otherwise empty.
};

/// The four F1 scores on one line, without the note.
inline std::ostream& operator<<(std::ostream& out, const RougeScore& rouge) {
  return out << detail::concat("ROUGE|", rouge.signature, std::fixed, std::setprecision(2), " R-1 = ", rouge.rouge_1.f1,
                               " R-2 = ", rouge.rouge_2.f1, " R-L = ", rouge.rouge_l.f1,
                               " R-Lsum = ", rouge.rouge_lsum.f1);
}

namespace detail {

/// Sums of fractions, because ROUGE is a mean of the summaries' scores and does not pool their counts.
struct RougeCounts {
  double f1 = 0;
  double precision = 0;
  double recall = 0;
  double summaries = 0;

  RougeCounts& operator+=(const RougeCounts& other) {
    f1 += other.f1;
    precision += other.precision;
    recall += other.recall;
    summaries += other.summaries;
    return *this;
  }

  double score() const { return 100 * f1 / summaries; }

  /// Of several references, each measure takes the one with the best F1. The first wins a tie.
  void keep_best(const Overlap& overlap) {
    if (summaries == 0 || overlap.f1() > f1) *this = {overlap.f1(), overlap.precision(), overlap.recall(), 1};
  }
};

inline RougeMeasure rouge_measure(std::vector<RougeCounts> segments) {
  const RougeCounts sum = sum_of_segments(segments);
  return {sum.score(), 100 * sum.precision / sum.summaries, 100 * sum.recall / sum.summaries,
          SegmentStatistics(std::move(segments))};
}

struct RougeSummary {
  std::vector<std::u32string> sentences;
  std::u32string words;

  RougeSummary(const std::string& text, const RougeOptions& options, WordSymbols& symbols) {
    for (const auto sentence : rouge_sentences(text, options.split_sentences)) {
      std::vector<std::string> tokens = options.unicode ? unicode_words(sentence) : ascii_words(sentence);
      for (std::string& token : tokens) {
        if (options.stem && token.size() > 3 && std::ranges::all_of(token, detail::is_ascii))
          token = porter_stem(token);
      }
      words += sentences.emplace_back(symbols.encode(tokens));
    }
  }
};

inline std::u32string covered_words(const RougeSummary& hypothesis, const RougeSummary& reference) {
  SubsequenceUnion subsequences(hypothesis.sentences);
  std::u32string words;
  for (const std::u32string& sentence : reference.sentences) words += subsequences.covered_words(sentence);
  return words;
}

/// For ROUGE-1, -2, -L and -Lsum.
inline std::array<Overlap, 4> rouge_overlaps(const RougeSummary& hypothesis, const RougeSummary& reference) {
  const Ngrams ours(hypothesis.words, 2);
  const Ngrams theirs(reference.words, 2);
  const auto of_order = [&](std::size_t n, std::int64_t shared) {
    return Overlap{shared, ours.total(n), theirs.total(n)};
  };
  return {of_order(1, ours.matches(1, theirs)), of_order(2, ours.matches(2, theirs)),
          of_order(1, SubsequenceTable().length(reference.words, hypothesis.words)),
          of_order(1, ours.matches(1, Ngrams(covered_words(hypothesis, reference), 1)))};
}

inline std::string dropped_letters_note(const std::vector<std::string>& hypotheses,
                                        const std::vector<std::vector<std::string>>& references) {
  std::vector<std::int64_t> lines;
  for (std::size_t i = 0; i < hypotheses.size(); ++i) {
    const auto loses_letters = [&](const std::vector<std::string>& texts) {
      return has_letters_beyond_ascii(texts[i]);
    };
    if (loses_letters(hypotheses) || std::ranges::any_of(references, loses_letters)) {
      lines.push_back(static_cast<std::int64_t>(i) + 1);
    }
  }
  if (lines.empty()) return {};
  return concat("like rouge-score, this drops the letters outside a-z in ", name_lines(lines),
                " of the output or its references. By default they are kept");
}

}  // namespace detail

/// Scores the summary `hypotheses[i]` against `references[r][i]` for every r.
///
///     corpus_rouge(read_lines("out.txt"), {read_lines("test.txt")}, {.stem = true}).rouge_2.f1
inline RougeScore corpus_rouge(const std::vector<std::string>& hypotheses,
                               const std::vector<std::vector<std::string>>& references, RougeOptions options = {}) {
  detail::require_references("rouge", hypotheses, references);
  std::array<std::vector<detail::RougeCounts>, 4> measures;
  for (auto& segments : measures) segments.resize(hypotheses.size());
  for (std::size_t i = 0; i < hypotheses.size(); ++i) {
    try {
      detail::WordSymbols symbols;
      const detail::RougeSummary hypothesis(hypotheses[i], options, symbols);
      for (const auto& lines : references) {
        const auto overlaps = detail::rouge_overlaps(hypothesis, {lines[i], options, symbols});
        for (std::size_t m = 0; m < measures.size(); ++m) measures[m][i].keep_best(overlaps[m]);
      }
    } catch (const Error& error) {
      detail::fail("rouge: line ", i + 1, ": ", error.what());
    }
  }
  return {.rouge_1 = detail::rouge_measure(std::move(measures[0])),
          .rouge_2 = detail::rouge_measure(std::move(measures[1])),
          .rouge_l = detail::rouge_measure(std::move(measures[2])),
          .rouge_lsum = detail::rouge_measure(std::move(measures[3])),
          .signature = detail::concat("nrefs:", references.size(), "|tok:", options.unicode ? "unicode" : "ascii",
                                      "|stem:", options.stem ? "yes" : "no", "|split:",
                                      !options.split_sentences   ? "auto"
                                      : *options.split_sentences ? "yes"
                                                                 : "no",
                                      "|version:maskattn"),
          .note = options.unicode ? "" : detail::dropped_letters_note(hypotheses, references)};
}

}  // namespace maskattn

// Corpus BLEU (Papineni et al. 2002), equal to sacreBLEU 2.6.0 with the same signature.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iomanip>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/metrics/ngrams.hpp"
#include "maskattn/metrics/segments.hpp"
#include "maskattn/metrics/tokenize_bleu.hpp"
#include "maskattn/text/normal_forms.hpp"

namespace maskattn {

struct BleuOptions {
  BleuTokenizer tokenize = BleuTokenizer::automatic;
  bool lowercase = false;
};

struct BleuScore {
  double score = 0;                    ///< From 0 to 100.
  std::array<double, 4> precisions{};  ///< Of 1- to 4-grams, in percent, after smoothing.
  double brevity_penalty = 1;
  std::int64_t hypothesis_length = 0;  ///< In tokens.
  std::int64_t reference_length = 0;   ///< Summed over the reference closest in length to each hypothesis.
  std::string signature{};             ///< The settings, in sacreBLEU's form. Quote it with the score.
  std::string note{};                  ///< Why the score is 0, or may mislead; otherwise empty.
  SegmentStatistics statistics{};      ///< For `confidence_interval` and `paired_bootstrap`.
};

/// One line in sacreBLEU's layout, without the note.
inline std::ostream& operator<<(std::ostream& out, const BleuScore& bleu) {
  const auto& p = bleu.precisions;
  const auto reference_length = static_cast<double>(bleu.reference_length);
  const double ratio = reference_length > 0 ? static_cast<double>(bleu.hypothesis_length) / reference_length : 0;
  return out << detail::concat("BLEU|", bleu.signature, " = ", std::fixed, std::setprecision(2), bleu.score, ' ',
                               std::setprecision(1), p[0], '/', p[1], '/', p[2], '/', p[3], std::setprecision(3),
                               " (BP = ", bleu.brevity_penalty, " ratio = ", ratio,
                               " hyp_len = ", bleu.hypothesis_length, " ref_len = ", bleu.reference_length, ')');
}

namespace detail {

inline constexpr std::size_t bleu_orders = 4;

struct BleuCounts {
  std::array<std::int64_t, bleu_orders> matches{};
  std::array<std::int64_t, bleu_orders> totals{};
  std::int64_t reference_length = 0;

  BleuCounts& operator+=(const BleuCounts& other) {
    for (std::size_t n = 0; n < bleu_orders; ++n) {
      matches[n] += other.matches[n];
      totals[n] += other.totals[n];
    }
    reference_length += other.reference_length;
    return *this;
  }

  double score() const { return result().score; }

  BleuScore result() const {
    BleuScore bleu{.hypothesis_length = totals[0], .reference_length = reference_length};
    if (totals[0] < reference_length) {
      bleu.brevity_penalty =
          totals[0] == 0 ? 0 : std::exp(1 - static_cast<double>(reference_length) / static_cast<double>(totals[0]));
    }
    if (matches[0] == 0) {
      bleu.note = totals[0] == 0 ? "every hypothesis is empty" : "no hypothesis shares a token with its references";
      return bleu;
    }
    double pseudo_match = 1;  // "exp" smoothing: the k-th order without a match counts as 1 / 2^k of one.
    double log_sum = 0;
    for (std::size_t n = 0; n < bleu_orders; ++n) {
      if (totals[n] == 0) {
        bleu.note =
            concat("no hypothesis has more than ", n, n == 1 ? " token" : " tokens", ", and BLEU needs 4-grams");
        return bleu;
      }
      if (matches[n] == 0) pseudo_match /= 2;
      const double matched = matches[n] == 0 ? pseudo_match : static_cast<double>(matches[n]);
      bleu.precisions[n] = 100 * matched / static_cast<double>(totals[n]);
      log_sum += std::log(bleu.precisions[n] / 100);  // Of the fraction, so that a perfect score is exactly 100.
    }
    bleu.score = 100 * bleu.brevity_penalty * std::exp(log_sum / bleu_orders);
    if (bleu.score == 0) bleu.note = "the hypotheses are far shorter than their references";
    return bleu;
  }
};

inline Ngrams bleu_ngrams(const std::string& line, const BleuOptions& options, WordSymbols& symbols) {
  const std::string text = tokenize_bleu(options.lowercase ? unicode_lower_case(line) : line, options.tokenize);
  return {symbols.encode(split_words(text)), bleu_orders};
}

/// Whether most of the full stops that end lines follow a space.
inline bool looks_tokenised(const std::vector<std::string>& lines) {
  const auto ending_in = [&](std::string_view end) {
    return std::ranges::count_if(lines, [&](const std::string& line) { return trimmed_end(line).ends_with(end); });
  };
  return 2 * ending_in(" .") > ending_in(".");
}

inline std::string tokenised_note(bool hypotheses, bool references, BleuTokenizer tokenizer) {
  if (hypotheses != references) {
    return concat(hypotheses ? "the output looks tokenised, but its references do not"
                             : "the references look tokenised, but the output does not",
                  ". Published scores are of detokenised text");
  }
  if (!hypotheses || tokenizer == BleuTokenizer::none) return {};
  return "the output and its references look tokenised. To score them as they are, set tokenize to none";
}

inline BleuCounts count_bleu(const Ngrams& hypothesis, const std::vector<Ngrams>& references) {
  const auto distance = [&](const Ngrams& reference) {  // A tie takes the shorter.
    return std::pair(std::abs(reference.total(1) - hypothesis.total(1)), reference.total(1));
  };
  BleuCounts counts{.reference_length = std::ranges::min_element(references, {}, distance)->total(1)};
  for (std::size_t n = 1; n <= bleu_orders; ++n) {
    counts.matches[n - 1] = hypothesis.matches(n, references);
    counts.totals[n - 1] = hypothesis.total(n);
  }
  return counts;
}

}  // namespace detail

/// Scores `hypotheses[i]` against `references[r][i]` for every r: each reference set holds one line per hypothesis.
///
///     corpus_bleu(read_lines("out.de"), {read_lines("test.de")}).score
inline BleuScore corpus_bleu(const std::vector<std::string>& hypotheses,
                             const std::vector<std::vector<std::string>>& references, BleuOptions options = {}) {
  detail::require_references("bleu", hypotheses, references);
  if (options.tokenize == BleuTokenizer::automatic) options.tokenize = detail::tokenizer_for(references);
  std::vector<detail::BleuCounts> segments(hypotheses.size());
  for (std::size_t i = 0; i < hypotheses.size(); ++i) {
    detail::WordSymbols symbols;
    std::vector<detail::Ngrams> wanted;
    wanted.reserve(references.size());
    for (const auto& lines : references) wanted.push_back(detail::bleu_ngrams(lines[i], options, symbols));
    segments[i] = detail::count_bleu(detail::bleu_ngrams(hypotheses[i], options, symbols), wanted);
  }
  BleuScore bleu = detail::sum_of_segments(segments).result();
  bleu.statistics = SegmentStatistics(std::move(segments));
  if (bleu.note.empty()) {
    bleu.note = detail::tokenised_note(detail::looks_tokenised(hypotheses), detail::looks_tokenised(references.front()),
                                       options.tokenize);
  }
  // The version field names this library, so that nobody takes the score for a run of sacreBLEU itself.
  bleu.signature =
      detail::concat("nrefs:", references.size(), "|case:", options.lowercase ? "lc" : "mixed",
                     "|eff:no|tok:", names(options.tokenize).at(static_cast<std::size_t>(options.tokenize)),
                     "|smooth:exp|version:maskattn");
  return bleu;
}

}  // namespace maskattn

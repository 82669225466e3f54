// Corpus chrF and chrF++ (Popović 2015, 2017), equal to sacreBLEU 2.6.0.
#pragma once

#include <array>
#include <cstddef>
#include <iomanip>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/metrics/ngrams.hpp"
#include "maskattn/metrics/overlap.hpp"
#include "maskattn/metrics/segments.hpp"
#include "maskattn/text/normal_forms.hpp"

namespace maskattn {

struct ChrfOptions {
  int word_order = 0;  ///< The longest word n-grams, up to 2. With 2, the metric is chrF++.
  bool lowercase = false;
};

struct ChrfScore {
  double score = 0;                ///< From 0 to 100.
  std::string name{};              ///< "chrF2", with a "+" for each word order.
  std::string signature{};         ///< The settings, in sacreBLEU's form. Quote it with the score.
  SegmentStatistics statistics{};  ///< For `confidence_interval` and `paired_bootstrap`.
};

/// One line in sacreBLEU's layout.
inline std::ostream& operator<<(std::ostream& out, const ChrfScore& chrf) {
  return out << detail::concat(chrf.name, '|', chrf.signature, " = ", std::fixed, std::setprecision(2), chrf.score);
}

namespace detail {

inline constexpr std::size_t chrf_character_orders = 6;
inline constexpr int chrf_word_orders = 2;

struct ChrfCounts {
  std::array<Overlap, chrf_character_orders + chrf_word_orders> orders{};

  ChrfCounts& operator+=(const ChrfCounts& other) {
    for (std::size_t n = 0; n < orders.size(); ++n) orders[n] += other.orders[n];
    return *this;
  }

  /// The F-score with beta = 2 of the mean precision and the mean recall, over the orders that both sides have.
  double score() const {
    double precision = 0;
    double recall = 0;
    int present = 0;
    for (const Overlap& order : orders) {
      precision += order.precision();
      recall += order.recall();
      if (order.hypothesis > 0 && order.reference > 0) ++present;
    }
    if (precision == 0) return 0;
    precision /= present;
    recall /= present;
    return 100 * (5 * precision * recall / (4 * precision + recall));
  }
};

inline std::u32string without_spaces(std::string_view line) {
  std::u32string characters;
  for (std::size_t position = 0; position < line.size();) {
    if (const char32_t c = next_character(line, position); !is_space(c)) characters += c;
  }
  return characters;
}

/// Splits at most one punctuation mark off each word: its last character, or else its first.
inline std::vector<std::string_view> chrf_words(std::string_view line) {
  constexpr std::string_view marks = R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";
  const auto is_mark = [&](char c) { return marks.find(c) != std::string_view::npos; };
  std::vector<std::string_view> words;
  for (const std::string_view word : split_words(line)) {
    std::size_t cut = is_mark(word.front()) ? 1 : 0;
    if (is_mark(word.back())) cut = word.size() - 1;
    if (cut > 0) words.push_back(word.substr(0, cut));
    words.push_back(word.substr(cut));
  }
  return words;
}

struct ChrfNgrams {
  Ngrams characters;
  Ngrams words;

  ChrfNgrams(std::string_view line, std::size_t word_order, WordSymbols& symbols)
      : characters(without_spaces(line), chrf_character_orders),
        words(word_order > 0 ? symbols.encode(chrf_words(line)) : U"", word_order) {}
};

inline ChrfCounts count_chrf(const ChrfNgrams& hypothesis, const ChrfNgrams& reference, std::size_t word_order) {
  // An order that the reference is too short for costs no precision.
  const auto overlap = [](std::size_t n, const Ngrams& ours, const Ngrams& theirs) {
    return theirs.total(n) == 0 ? Overlap() : Overlap{ours.matches(n, theirs), ours.total(n), theirs.total(n)};
  };
  ChrfCounts counts;
  for (std::size_t n = 1; n <= chrf_character_orders; ++n) {
    counts.orders[n - 1] = overlap(n, hypothesis.characters, reference.characters);
  }
  for (std::size_t n = 1; n <= word_order; ++n) {
    counts.orders[chrf_character_orders + n - 1] = overlap(n, hypothesis.words, reference.words);
  }
  return counts;
}

}  // namespace detail

/// Scores `hypotheses[i]` against the `references[r][i]` that suits it best; the first wins a tie.
///
///     corpus_chrf(read_lines("out.de"), {read_lines("test.de")}, {.word_order = 2}).score
inline ChrfScore corpus_chrf(const std::vector<std::string>& hypotheses,
                             const std::vector<std::vector<std::string>>& references, ChrfOptions options = {}) {
  detail::require(options.word_order >= 0 && options.word_order <= detail::chrf_word_orders, "chrf: word_order is ",
                  options.word_order, ", but must be 0, 1 or 2");
  detail::require_references("chrf", hypotheses, references);
  const auto word_order = static_cast<std::size_t>(options.word_order);
  const auto cased = [&](const std::string& line) {
    return options.lowercase ? detail::unicode_lower_case(line) : line;
  };
  std::vector<detail::ChrfCounts> segments(hypotheses.size());
  for (std::size_t i = 0; i < hypotheses.size(); ++i) {
    detail::WordSymbols symbols;
    const detail::ChrfNgrams hypothesis(cased(hypotheses[i]), word_order, symbols);
    for (std::size_t r = 0; r < references.size(); ++r) {
      const auto counts = detail::count_chrf(hypothesis, {cased(references[r][i]), word_order, symbols}, word_order);
      if (r == 0 || counts.score() > segments[i].score()) segments[i] = counts;
    }
  }
  return {.score = detail::sum_of_segments(segments).score(),
          .name = "chrF2" + std::string(word_order, '+'),
          .signature = detail::concat("nrefs:", references.size(), "|case:", options.lowercase ? "lc" : "mixed",
                                      "|eff:yes|nc:6|nw:", word_order, "|space:no|version:maskattn"),
          .statistics = SegmentStatistics(std::move(segments))};
}

}  // namespace maskattn

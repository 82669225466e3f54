// Precision, recall and F1 of labelled brackets, by the conventions of EVALB with COLLINS.prm.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <iterator>
#include <ostream>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/metrics/overlap.hpp"
#include "maskattn/metrics/segments.hpp"
#include "maskattn/text/trees.hpp"

namespace maskattn {

/// Over a set of sentences. The scores run from 0 to 100.
struct BracketMeasure {
  double f1 = 0;
  double precision = 0;
  double recall = 0;
  double exact_match = 0;  ///< The share of sentences with every bracket right.
  std::int64_t sentences = 0;
};

struct BracketScore {
  BracketMeasure all{};
  BracketMeasure up_to_40{};       ///< Of the sentences with at most 40 words, punctuation included.
  std::int64_t mismatched = 0;     ///< Trees whose words are not the gold tree's. All their brackets count as wrong.
  std::string signature{};         ///< The settings. Quote it with the score.
  std::string note{};              ///< Where the mismatched trees are; otherwise empty.
  SegmentStatistics statistics{};  ///< Of `all.f1`, for `confidence_interval` and `paired_bootstrap`.
};

/// One line, without the note.
inline std::ostream& operator<<(std::ostream& out, const BracketScore& brackets) {
  const auto describe = [](const BracketMeasure& measure) {
    return detail::concat(std::fixed, std::setprecision(2), measure.f1, " (P = ", measure.precision,
                          " R = ", measure.recall, " exact = ", measure.exact_match, " n = ", measure.sentences, ')');
  };
  return out << "F1|" << brackets.signature << " = " << describe(brackets.all)
             << " up to 40 words = " << describe(brackets.up_to_40);
}

namespace detail {

struct BracketCounts {
  Overlap brackets{};
  std::int64_t exact = 0;
  std::int64_t sentences = 0;

  BracketCounts& operator+=(const BracketCounts& other) {
    brackets += other.brackets;
    exact += other.exact;
    sentences += other.sentences;
    return *this;
  }

  double score() const { return 100 * brackets.f1(); }

  BracketMeasure result() const {
    const double exact_match = exact == 0 ? 0 : 100 * static_cast<double>(exact) / static_cast<double>(sentences);
    return {score(), 100 * brackets.precision(), 100 * brackets.recall(), exact_match, sentences};
  }
};

constexpr bool is_punctuation_tag(std::string_view tag) {
  return tag == "," || tag == ":" || tag == "." || tag == "``" || tag == "''";
}

constexpr bool is_scored_label(std::string_view label) {
  return !label.empty() && label != "TOP" && label != "ROOT" && !is_punctuation_tag(label);
}

/// NP-SBJ-1 and NP=2 are NP, and PRT is ADVP.
constexpr std::string_view plain_label(std::string_view label) {
  label = label.substr(0, label.find_first_of("-=", 1));
  return label == "PRT" ? "ADVP" : label;
}

/// A tree as its words, without traces, and the spans of its constituents. It holds views into the tree.
class Bracketing {
 public:
  explicit Bracketing(const Tree& tree) { add(tree); }

  std::size_t length() const { return words_.size(); }
  bool same_words(const Bracketing& other) const { return words_ == other.words_; }

  /// Removes the words that are punctuation in `tagged`, which has the same words, and the brackets left empty.
  Bracketing without_punctuation(const Bracketing& tagged) const {
    Bracketing result;
    std::vector<std::size_t> kept_before{0};
    for (std::size_t i = 0; i < words_.size(); ++i) {
      if (!tagged.punctuation_[i]) result.add_word(words_[i], false);
      kept_before.push_back(result.length());
    }
    for (const auto& [begin, end, label] : spans_) {
      if (kept_before[begin] < kept_before[end])
        result.spans_.emplace_back(kept_before[begin], kept_before[end], label);
    }
    std::ranges::sort(result.spans_);
    return result;
  }

  /// Both must be without punctuation. A repeated bracket matches as often as both sides have it.
  BracketCounts count_against(const Bracketing& gold) const {
    std::vector<Span> shared;
    if (same_words(gold)) std::ranges::set_intersection(spans_, gold.spans_, std::back_inserter(shared));
    return {.brackets = {std::ssize(shared), std::ssize(spans_), std::ssize(gold.spans_)},
            .exact = same_words(gold) && spans_ == gold.spans_ ? 1 : 0,
            .sentences = 1};
  }

 private:
  using Span = std::tuple<std::size_t, std::size_t, std::string_view>;

  Bracketing() = default;

  void add_word(std::string word, bool punctuation) {
    words_.push_back(std::move(word));
    punctuation_.push_back(punctuation);
  }

  void add(const Tree& tree) {
    if (tree.is_leaf()) {
      if (tree.label != "-NONE-") add_word(tree_token(tree.word), is_punctuation_tag(tree.label));
      return;
    }
    const std::size_t begin = length();
    for (const Tree& child : tree.children) add(child);
    if (const auto label = plain_label(tree.label); is_scored_label(label)) spans_.emplace_back(begin, length(), label);
  }

  std::vector<std::string> words_;
  std::vector<bool> punctuation_;
  std::vector<Span> spans_;
};

}  // namespace detail

/// Scores each tree against the gold tree in the same place. Tags are not scored, and the gold ones decide what is
/// punctuation, so the hypotheses may have any.
///
///     corpus_brackets(read_trees("out.trees"), read_trees("test.trees")).all.f1
inline BracketScore corpus_brackets(const Treebank& hypotheses, const Treebank& gold) {
  const std::size_t size = hypotheses.trees.size();
  detail::require(size == gold.trees.size(),
                  "brackets: tree counts differ: ", hypotheses.name.empty() ? "the output" : hypotheses.name, " has ",
                  size, " and ", gold.name.empty() ? "the reference" : gold.name, " has ", gold.trees.size(),
                  "; each sentence needs one tree, and a blank line is none");
  detail::require(size > 0, "brackets: no trees to score");

  std::vector<detail::BracketCounts> segments(size);
  detail::BracketCounts up_to_40;
  std::vector<std::int64_t> mismatched;
  for (std::size_t i = 0; i < size; ++i) {
    const detail::Bracketing parse(hypotheses.trees[i]);
    const detail::Bracketing truth(gold.trees[i]);
    // A parse that leaves out punctuation cannot use the gold tags, but may agree once its own is gone too.
    const detail::Bracketing ours = parse.without_punctuation(parse.same_words(truth) ? truth : parse);
    const detail::Bracketing theirs = truth.without_punctuation(truth);
    segments[i] = ours.count_against(theirs);
    if (truth.length() <= 40) up_to_40 += segments[i];
    if (!ours.same_words(theirs)) {
      mismatched.push_back(i < hypotheses.lines.size() ? hypotheses.lines[i] : static_cast<std::int64_t>(i) + 1);
    }
  }
  return {.all = detail::sum_of_segments(segments).result(),
          .up_to_40 = up_to_40.result(),
          .mismatched = std::ssize(mismatched),
          .signature = "params:collins|punct:gold|mismatch:wrong|version:maskattn",
          .note = mismatched.empty() ? ""
                                     : "the words differ from the reference's in " + detail::name_lines(mismatched) +
                                           ", so every bracket there counts as wrong",
          .statistics = SegmentStatistics(std::move(segments))};
}

}  // namespace maskattn

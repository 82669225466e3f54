// Makes a line's translations from those of its parts.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/corpus/query.hpp"
#include "maskattn/text/passage.hpp"

namespace maskattn::detail {

/// A query's outputs, best first. There is at least one.
using Translations = std::vector<Translation>;

/// `choose(i)` gives the translation of part i.
Translation join_parts(const Passage& whole, std::span<const Passage> parts, const auto& choose) {
  Translation all{
      with_parts_replaced(whole, parts, [&](std::size_t i) -> const std::string& { return choose(i).text; })};
  Hypothesis& sum = all.hypothesis;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Translation& part = choose(i);
    sum.tokens.insert(sum.tokens.end(), part.hypothesis.tokens.begin(), part.hypothesis.tokens.end());
    sum.log_probability += part.hypothesis.log_probability;
    sum.score += part.hypothesis.score / static_cast<double>(parts.size());
    sum.truncated = sum.truncated || part.hypothesis.truncated;
    sum.missing_terms += part.hypothesis.missing_terms;
    all.dropped_tokens += part.dropped_tokens;
    all.missing_terms.insert(all.missing_terms.end(), part.missing_terms.begin(), part.missing_terms.end());
    if (all.error.empty()) all.error = part.error;
    for (const auto flag : {&Translation::loops, &Translation::in_parts, &Translation::untranslated,
                            &Translation::read_unknown, &Translation::wrote_unknown}) {
      all.*flag = all.*flag || part.*flag;
    }
  }
  return all;
}

/// The k-th sample of the whole is the k-th of each part.
inline Translations joined_samples(const Passage& whole, std::span<const Passage> parts,
                                   std::span<const Translations> lists, Index count) {
  Translations samples;
  for (Index k = 0; k < count; ++k) {
    const auto choose = [&](std::size_t i) -> const Translation& { return lists[i][k % std::ssize(lists[i])]; };
    samples.push_back(join_parts(whole, parts, choose));
  }
  return samples;
}

/// The best of each part, and then the outputs that differ from that in one part, by their scores.
inline Translations joined_n_best(const Passage& whole, std::span<const Passage> parts,
                                  std::span<const Translations> lists, Index count) {
  struct Change {
    double cost;
    std::size_t part;
    std::size_t rank;
  };
  std::vector<Change> changes;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    for (std::size_t rank = 1; rank < lists[i].size(); ++rank) {
      changes.push_back({lists[i][0].hypothesis.score - lists[i][rank].hypothesis.score, i, rank});
    }
  }
  std::ranges::stable_sort(changes, {}, &Change::cost);
  changes.insert(changes.begin(), Change{0, 0, 0});
  changes.resize(std::min(std::ssize(changes), count));
  Translations best;
  for (const Change& change : changes) {
    const auto choose = [&](std::size_t i) -> const Translation& {
      return lists[i][i == change.part ? change.rank : 0];
    };
    best.push_back(join_parts(whole, parts, choose));
  }
  return best;
}

}  // namespace maskattn::detail

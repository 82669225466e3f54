// The longest common subsequence (LCS) of two texts, by the bit-parallel algorithm of Crochemore et al. (2001).
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace maskattn::detail {

/// The dynamic-programming table, with a row for each symbol of the reference and a column for each of the hypothesis.
/// Only one band of 64 rows is stored, plus the carry bits from which any band can be recomputed. One table serves
/// many pairs of texts, so that a pair of short ones allocates nothing.
class SubsequenceTable {
 public:
  /// The positions in the reference of one longest subsequence, last first. ROUGE-Lsum depends on which: this one takes
  /// a match whenever there is one, and otherwise steps back in the reference unless that would lose length.
  /// The symbols must be small numbers, as those of `WordSymbols` are. The result lasts until the next call.
  const std::vector<std::size_t>& longest(std::u32string_view reference, std::u32string_view hypothesis) {
    set_texts(reference, hypothesis);
    for (std::size_t band = 0; band * height < reference.size(); ++band) fill(band);

    positions_.clear();
    for (std::size_t rows = reference_.size(), columns = hypothesis_.size(); rows > 0 && columns > 0;) {
      const std::size_t row = rows - 1;
      if (row / height != band_) fill(row / height);
      if (reference_[row] == hypothesis_[columns - 1]) {
        positions_.push_back(row);
        --rows;
        --columns;
      } else if (columns_[columns - 1] >> row % height & 1U) {
        --rows;
      } else {
        --columns;
      }
    }
    return positions_;
  }

  /// Its length alone, which needs no way back. A start that the texts share is part of it.
  std::int64_t length(std::u32string_view reference, std::u32string_view hypothesis) {
    const auto start = std::ranges::mismatch(reference, hypothesis).in1 - reference.begin();
    reference.remove_prefix(start);
    hypothesis.remove_prefix(start);
    std::int64_t total = start;
    set_texts(reference, hypothesis);
    for (std::size_t band = 0; band * height < reference.size(); ++band) total += std::popcount(~fill(band));
    return total;
  }

 private:
  static constexpr std::size_t height = 64;

  void set_texts(std::u32string_view reference, std::u32string_view hypothesis) {
    reference_ = reference;
    hypothesis_ = hypothesis;
    columns_.resize(hypothesis.size());
    carry_words_ = hypothesis.size() / 64 + 1;
    carries_.assign((reference.size() / height + 2) * carry_words_, 0);
  }

  /// Also sets the carries into the next band. Returns the last column.
  std::uint64_t fill(std::size_t band) {
    band_ = band;
    const std::u32string_view symbols = reference_.substr(band * height, height);
    rows_of_.resize(std::max<std::size_t>(rows_of_.size(), std::ranges::max(symbols) + 1));
    for (std::size_t row = 0; row < symbols.size(); ++row) rows_of_[symbols[row]] |= std::uint64_t{1} << row;
    std::uint64_t column = ~std::uint64_t{0};
    for (std::size_t first = 0; first < hypothesis_.size(); first += 64) {
      const std::uint64_t carries_in = carries_[band * carry_words_ + first / 64];
      std::uint64_t carries_out = 0;
      const std::u32string_view some = hypothesis_.substr(first, 64);
      for (std::size_t j = 0; j < some.size(); ++j) {
        const std::uint64_t matches = some[j] < rows_of_.size() ? column & rows_of_[some[j]] : 0;
        const std::uint64_t sum = column + matches + (carries_in >> j & 1U);
        carries_out |= (matches | (column & ~sum)) >> 63U << j;
        column = columns_[first + j] = sum | (column & ~matches);
      }
      carries_[(band + 1) * carry_words_ + first / 64] = carries_out;
    }
    for (const char32_t symbol : symbols) rows_of_[symbol] = 0;
    return column;
  }

  std::u32string_view reference_;
  std::u32string_view hypothesis_;
  std::vector<std::uint64_t> rows_of_;  ///< For each symbol, where it is in the band that is being filled.
  std::vector<std::uint64_t> columns_;  ///< A bit is set if its cell equals the one above it.
  std::vector<std::uint64_t> carries_;  ///< Into each band, a bit for each column.
  std::size_t carry_words_ = 0;         ///< In each band.
  std::vector<std::size_t> positions_;
  std::size_t band_ = 0;
};

/// The union LCS: the words of a reference sentence that are in its LCS with some sentence of the hypothesis.
/// Comparing all pairs would be quadratic, so a sentence is compared only if it has a word that is still uncovered.
class SubsequenceUnion {
 public:
  explicit SubsequenceUnion(std::vector<std::u32string> hypothesis) : sentences_(std::move(hypothesis)) {
    std::ranges::sort(sentences_);
    sentences_.erase(std::ranges::unique(sentences_).begin(), sentences_.end());
    last_compared_.resize(sentences_.size());
    for (std::size_t i = 0; i < sentences_.size(); ++i) {
      for (const char32_t word : sentences_[i]) sentences_with_[word].push_back(i);
    }
  }

  std::u32string covered_words(std::u32string_view reference) {
    ++references_;
    std::u32string words;
    std::vector<bool> covered(reference.size());
    std::unordered_set<char32_t> exhausted;  // words whose sentences have all been compared
    for (std::size_t position = 0; position < reference.size(); ++position) {
      const char32_t word = reference[position];
      for (const std::size_t i : sentences_with_[word]) {
        if (covered[position] || exhausted.contains(word)) break;
        if (std::exchange(last_compared_[i], references_) == references_) continue;
        for (const std::size_t shared : table_.longest(reference, sentences_[i])) covered[shared] = true;
      }
      if (covered[position]) {
        words += word;
      } else {
        exhausted.insert(word);
      }
    }
    return words;
  }

 private:
  std::vector<std::u32string> sentences_;
  std::unordered_map<char32_t, std::vector<std::size_t>> sentences_with_;  ///< For each word.
  std::size_t references_ = 0;                                             ///< How many there have been.
  std::vector<std::size_t> last_compared_;  ///< For each sentence, the number of a reference.
  SubsequenceTable table_;
};

}  // namespace maskattn::detail

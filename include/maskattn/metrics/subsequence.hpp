// The longest common subsequence (LCS) of two texts, by the bit-parallel algorithm of Crochemore et al. (2001).
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace maskattn::detail {

/// The dynamic-programming table, with a row for each symbol of the reference and a column for each of the hypothesis.
/// Only one band of 64 rows is stored, plus the carry bits from which any band can be recomputed.
class SubsequenceTable {
 public:
  /// The symbols must be small numbers, as those of `WordSymbols` are.
  SubsequenceTable(std::u32string_view reference, std::u32string_view hypothesis)
      : reference_(reference),
        hypothesis_(hypothesis),
        rows_of_(reference.empty() ? 0 : std::ranges::max(reference) + 1),
        columns_(hypothesis.size()),
        carries_{std::vector<bool>(hypothesis.size())} {
    for (std::size_t band = 0; band * height < reference.size(); ++band) carries_.push_back(fill(band));
  }

  /// The positions in the reference of one longest subsequence, last first. ROUGE-Lsum depends on which: this one takes
  /// a match whenever there is one, and otherwise steps back in the reference unless that would lose length.
  std::vector<std::size_t> trace_back() {
    std::vector<std::size_t> positions;
    for (std::size_t rows = reference_.size(), columns = hypothesis_.size(); rows > 0 && columns > 0;) {
      const std::size_t row = rows - 1;
      if (row / height != band_) fill(row / height);
      if (reference_[row] == hypothesis_[columns - 1]) {
        positions.push_back(row);
        --rows;
        --columns;
      } else if (columns_[columns - 1] >> row % height & 1U) {
        --rows;
      } else {
        --columns;
      }
    }
    return positions;
  }

 private:
  static constexpr std::size_t height = 64;

  /// Returns the carries into the next band.
  std::vector<bool> fill(std::size_t band) {
    band_ = band;
    const std::u32string_view symbols = reference_.substr(band * height, height);
    for (std::size_t row = 0; row < symbols.size(); ++row) rows_of_[symbols[row]] |= std::uint64_t{1} << row;
    std::vector<bool> carries = carries_[band];
    std::uint64_t column = ~std::uint64_t{0};
    for (std::size_t j = 0; j < hypothesis_.size(); ++j) {
      const std::uint64_t matches = hypothesis_[j] < rows_of_.size() ? column & rows_of_[hypothesis_[j]] : 0;
      const bool carry = carries[j];
      const std::uint64_t sum = column + matches + (carry ? 1 : 0);
      carries[j] = carry ? sum <= column : sum < column;
      column = columns_[j] = sum | (column & ~matches);
    }
    for (const char32_t symbol : symbols) rows_of_[symbol] = 0;
    return carries;
  }

  std::u32string_view reference_;
  std::u32string_view hypothesis_;
  std::vector<std::uint64_t> rows_of_;  ///< For each symbol, where it is in the band that is being filled.
  std::vector<std::uint64_t> columns_;  ///< A bit is set if its cell equals the one above it.
  std::vector<std::vector<bool>> carries_;
  std::size_t band_ = 0;
};

inline std::vector<std::size_t> longest_subsequence(std::u32string_view reference, std::u32string_view hypothesis) {
  return SubsequenceTable(reference, hypothesis).trace_back();
}

}  // namespace maskattn::detail

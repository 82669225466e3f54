// What the metrics share: a corpus score is a function of counts, summed over segments (the lines of a test set).
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"

namespace maskattn {

/// What a metric counts in a segment. The default value is the count of nothing.
template <class T>
concept SegmentCounts = std::semiregular<T> && requires(T sum, const T counts) {
  sum += counts;
  { counts.score() } -> std::convertible_to<double>;
};

/// The counts of each segment under any metric, from which any selection of segments can be scored.
class SegmentStatistics {
 public:
  SegmentStatistics() = default;

  template <SegmentCounts Counts>
  explicit SegmentStatistics(std::vector<Counts> segments)
      : size_(segments.size()), score_([all = std::move(segments)](std::span<const std::size_t> selection) {
          Counts sum{};
          for (const std::size_t i : selection) sum += all.at(i);
          return sum.score();
        }) {}

  std::size_t size() const { return size_; }

  /// The score of a corpus made of these segments, which may repeat.
  double score(std::span<const std::size_t> selection) const { return score_(selection); }

  /// Of all the segments.
  double score() const {
    std::vector<std::size_t> all(size_);
    std::iota(all.begin(), all.end(), std::size_t{0});
    return score_(all);
  }

 private:
  std::size_t size_ = 0;
  std::function<double(std::span<const std::size_t>)> score_;
};

namespace detail {

template <SegmentCounts Counts>
Counts sum_of_segments(const std::vector<Counts>& segments) {
  Counts sum{};
  for (const Counts& segment : segments) sum += segment;
  return sum;
}

inline void require_references(std::string_view metric, const std::vector<std::string>& hypotheses,
                               const std::vector<std::vector<std::string>>& references) {
  require(!references.empty(), metric, ": no references");
  for (std::size_t r = 0; r < references.size(); ++r) {
    require(references[r].size() == hypotheses.size(), metric, ": the hypotheses have ", hypotheses.size(),
            hypotheses.size() == 1 ? " line" : " lines", " but reference ", r + 1, " has ", references[r].size(),
            "; each hypothesis needs one reference line");
  }
  require(!hypotheses.empty(), metric, ": no lines to score");
}

/// For a note: "line 4", "lines 4, 7", or "lines 1, 2, 3, 4, 5 and 9 more".
inline std::string name_lines(const std::vector<std::int64_t>& lines) {
  constexpr std::size_t most = 5;
  std::string text = lines.size() == 1 ? "line" : "lines";
  for (std::size_t i = 0; i < lines.size() && i < most; ++i) text += concat(i == 0 ? " " : ", ", lines[i]);
  return lines.size() > most ? concat(text, " and ", lines.size() - most, " more") : text;
}

}  // namespace detail
}  // namespace maskattn

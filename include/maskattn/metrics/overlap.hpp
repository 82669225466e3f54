// Precision, recall and their harmonic mean, from the sizes of two collections and of what they share.
#pragma once

#include <cstdint>

namespace maskattn::detail {

/// The ratios are fractions, and 0 if a side is empty.
struct Overlap {
  std::int64_t shared = 0;
  std::int64_t hypothesis = 0;
  std::int64_t reference = 0;

  double precision() const { return shared == 0 ? 0 : static_cast<double>(shared) / static_cast<double>(hypothesis); }
  double recall() const { return shared == 0 ? 0 : static_cast<double>(shared) / static_cast<double>(reference); }
  double f1() const { return shared == 0 ? 0 : 2 * precision() * recall() / (precision() + recall()); }

  Overlap& operator+=(const Overlap& other) {
    shared += other.shared;
    hypothesis += other.hypothesis;
    reference += other.reference;
    return *this;
  }
};

}  // namespace maskattn::detail

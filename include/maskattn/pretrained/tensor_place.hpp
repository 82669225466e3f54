// Where in a checkpoint each of our parameters is.
#pragma once

#include <map>
#include <string>

#include "maskattn/core/shape.hpp"

namespace maskattn::detail {

/// Where a parameter is stored.
struct TensorPlace {
  std::string name{};
  Index first_row = 0;  ///< Those before it are not ours.
  bool as_row = false;  ///< A vector that is stored as [1, n].
  Index part = 0;       ///< Which of `parts` equal runs of rows it is, as where q, k and v are one matrix.
  Index parts = 1;
  bool transposed = false;  ///< A matrix that is stored as [in, out], so that the runs above are of columns.

  /// The first of its `rows` rows.
  Index start(Index rows) const { return first_row + part * rows; }

  Shape stored_shape(const Shape& ours) const {
    if (as_row) return {1, ours.size()};
    if (first_row == 0 && parts == 1 && !transposed) return ours;
    const Index rows = first_row + parts * ours[0];
    return transposed ? Shape{ours[1], rows} : ours.with(0, rows);
  }
};

using TensorPlaces = std::map<std::string, TensorPlace>;

}  // namespace maskattn::detail

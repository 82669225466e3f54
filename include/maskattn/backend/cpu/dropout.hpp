// Vectorised dropout, with the same pattern as the scalar `Dropout::factor`.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "maskattn/backend/cpu/parallel.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

template <class S>
class DropoutLanes {
 public:
  using L = Lanes<S>;

  explicit DropoutLanes(const Dropout& dropout)
      : threshold_(static_cast<S>(dropout.threshold())), scale_(static_cast<S>(dropout.scale())) {}

  /// 0 or the scale, for one row and the columns from `column` on.
  MASKATTN_INLINE L along_row(std::uint32_t seed, Index column) const {
    static constexpr std::array<std::uint32_t, 16> ramp{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return factor(Bits{} + seed, load(ramp.data()) + static_cast<std::uint32_t>(column));
  }

  /// The same for one column and a packet of rows.
  MASKATTN_INLINE L along_column(const std::uint32_t* seeds, Index column) const {
    return factor(load(seeds), Bits{} + static_cast<std::uint32_t>(column));
  }

 private:
  using Bits = typename VectorOf<std::uint32_t, L::width>::Type;
  using Signed = typename VectorOf<std::int32_t, L::width>::Type;
  using Reals = typename VectorOf<S, L::width>::Type;

  static MASKATTN_INLINE Bits load(const std::uint32_t* from) {
    Bits bits;
    std::memcpy(&bits, from, sizeof bits);
    return bits;
  }

  MASKATTN_INLINE L factor(Bits seeds, Bits columns) const {
    const Reals draws = __builtin_convertvector(std::bit_cast<Signed>(Dropout::draw(seeds, columns)), Reals);
    return select(std::bit_cast<L>(draws) < L(threshold_), L(0), L(scale_));
  }

  S threshold_;
  S scale_;
};

/// y = dropout(x). The rows of both must be contiguous.
template <class S>
void drop_out(MatrixView<S> y, MatrixView<const S> x, const Dropout& dropout, const Sequences& sequences) {
  using L = Lanes<S>;
  parallel_for(x.rows, x.cols * element_cost, [&](Index row) {
    const DropoutLanes<S> pattern(dropout);
    const std::uint32_t seed = dropout.row_seed(sequences.row_id(row));
    const S* from = x.row(row);
    S* to = y.row(row);
    for (Index col = 0, left = x.cols; left > 0; col += L::width, left -= L::width) {
      (L::load(from + col, left) * pattern.along_row(seed, col)).store(to + col, left);
    }
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail

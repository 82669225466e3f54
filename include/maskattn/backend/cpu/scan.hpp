// Running sums along the middle axis of [before, axis, after]. They are kept in double precision, so that a long one
// stays accurate.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "maskattn/backend/cpu/parallel.hpp"
#include "maskattn/backend/indexing.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

template <class S, ScanFrom From>
class Scanner {
 public:
  /// The most columns that `down_columns` takes.
  static constexpr Index strip = 512;

  /// Of adjacent numbers. Only one addition for each packet waits for the packet before.
  static MASKATTN_INLINE void along_line(S* y, const S* x, Index length) {
    constexpr auto lanes = std::make_integer_sequence<int, width>{};
    Sums carry = -Sums{};  // minus zero, which leaves any number as it is
    Index done = 0;
    for (; done + width <= length; done += width) {
      const Index at = forward ? done : length - done - width;
      const Sums sums = within_packet<1>(load(x + at), lanes);
      store(y + at, carry + sums);
      carry += total_of(sums, lanes);
    }
    const Index rest = forward ? done : 0;
    one_by_one(y + rest, x + rest, length - done, 1, carry[0]);
  }

  /// Of each column. A few rows at a time, so that the sums stay in registers and memory is still read by rows.
  static MASKATTN_INLINE void down_columns(S* y, const S* x, Index rows, Index cols, Index stride) {
    std::array<double, strip> totals;
    for (Index done = 0; done < rows; done += block) {
      const Index count = std::min(block, rows - done);
      const Index first = (forward ? done : rows - done - count) * stride;
      Index col = 0;
      for (; col + width <= cols; col += width) {
        Sums sums = -Sums{};
        if (done > 0) std::memcpy(&sums, &totals[col], sizeof sums);
        for (Index i = 0; i < count; ++i) {
          const Index at = first + col + place(i, count) * stride;
          sums += load(x + at);
          store(y + at, sums);
        }
        std::memcpy(&totals[col], &sums, sizeof sums);
      }
      for (; col < cols; ++col) {
        totals[col] = one_by_one(y + first + col, x + first + col, count, stride, done > 0 ? totals[col] : -0.0);
      }
    }
  }

 private:
  static constexpr bool forward = From == ScanFrom::first;
  static constexpr int width = Lanes<double>::width;
  static constexpr Index block = std::max(8, width);
  using Sums = typename VectorOf<double, width>::Type;
  using Numbers = typename VectorOf<S, width>::Type;

  static constexpr Index place(Index i, Index count) { return forward ? i : count - 1 - i; }

  static MASKATTN_INLINE Sums load(const S* from) {
    Numbers numbers;
    std::memcpy(&numbers, from, sizeof numbers);
    return __builtin_convertvector(numbers, Sums);
  }

  static MASKATTN_INLINE void store(S* to, Sums sums) {
    const auto numbers = __builtin_convertvector(sums, Numbers);
    std::memcpy(to, &numbers, sizeof numbers);
  }

  /// Of at most `block` numbers. Returns the last sum.
  static MASKATTN_INLINE double one_by_one(S* y, const S* x, Index count, Index stride, double total) {
    MASKATTN_UNROLL for (Index i = 0; i < block; ++i) {
      if (i >= count) continue;
      total += x[place(i, count) * stride];
      y[place(i, count) * stride] = static_cast<S>(total);
    }
    return total;
  }

  /// The scan of Hillis and Steele: each lane adds the one that is `Gap` before it, and the gap doubles.
  template <int Gap, int... I>
  static MASKATTN_INLINE Sums within_packet(Sums x, std::integer_sequence<int, I...> lanes) {
    x += __builtin_shufflevector(x, -Sums{}, (place(I, width) < Gap ? width + I : forward ? I - Gap : I + Gap)...);
    if constexpr (2 * Gap < width) return within_packet<2 * Gap>(x, lanes);
    return x;
  }

  /// The last running sum, in every lane.
  template <int... I>
  static MASKATTN_INLINE Sums total_of(Sums x, std::integer_sequence<int, I...> /*lanes*/) {
    return __builtin_shufflevector(x, x, (0 * I + (forward ? width - 1 : 0))...);
  }
};

template <ScanFrom From, class S>
void scan_from(S* y, const S* x, const Shape& shape, const Sequences& sequences) {
  using Scan = Scanner<S, From>;
  const Index length = shape[1];
  const Index cols = shape[2];
  const bool packed = sequences.specified();
  const Index runs = packed ? sequences.count() : shape[0];
  const auto first_row = [&](Index run) { return packed ? sequences.offset(run) : run * length; };
  const Index strips = ceil_div(cols, Scan::strip);
  const Index cost = shape.size() / (runs * strips) * element_cost;
  if (cols == 1 && !packed) {  // so that a line of a few numbers costs little more than its additions
    parallel_ranges(runs, cost, [=](Index begin, Index end) {
      for (Index first = begin * length; first < end * length; first += length) {
        Scan::along_line(y + first, x + first, length);
      }
    });
  } else if (cols == 1) {
    parallel_for(runs, cost, [&](Index run) {
      const Index first = first_row(run);
      Scan::along_line(y + first, x + first, first_row(run + 1) - first);
    });
  } else {
    parallel_for(runs * strips, cost, [&](Index task) {
      const Index run = strips == 1 ? task : task / strips;
      const Index col = (task - run * strips) * Scan::strip;
      const Index rows = first_row(run + 1) - first_row(run);
      const Index first = first_row(run) * cols + col;
      if (rows > 0) Scan::down_columns(y + first, x + first, rows, std::min(Scan::strip, cols - col), cols);
    });
  }
}

template <class S>
void scan_lines(const View<S>& y, const View<const S>& x, const Sequences& sequences, ScanFrom from) {
  if (x.shape().size() == 0) return;
  const auto scan = from == ScanFrom::first ? scan_from<ScanFrom::first, S> : scan_from<ScanFrom::last, S>;
  scan(y.data(), x.data(), x.shape(), sequences);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail

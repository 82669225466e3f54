// Plans the loops of an element-wise statement: which axis is innermost, which axes merge, and how large a piece is.
// The plan depends on sizes and strides alone, so every sum has the same order on any number of threads.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <utility>

#include "maskattn/backend/arguments.hpp"

namespace maskattn::detail {

/// An input or an output of a statement. An output has stride zero on the axes that it sums over.
template <class S>
struct LoopOperand {
  S* data = nullptr;
  Axes strides{};
  Index size = 0;
  bool is_output = false;
  Write write = Write::assign;

  LoopOperand() = default;
  explicit LoopOperand(const View<const S>& input) : data(const_cast<S*>(input.data())), strides(input.strides()) {}
  explicit LoopOperand(const Output<S>& out)
      : data(out.view.data()),
        strides(out.view.strides()),
        size(out.view.shape().size()),
        is_output(true),
        write(out.write) {}
};

/// Six nested loops, of which the last two are the rows and the columns of a matrix. The elements are cut into blocks,
/// each of which is one thread's task, and those into tiles, which fit the first-level cache.
template <class S>
class LoopNest {
 public:
  static constexpr Index tile_elements = 4096;
  static constexpr Index most_terms = 256;  ///< That follow each other in a tile's sum, which keeps it accurate.

  Axes sizes{1, 1, 1, 1, 1, 1};

  /// Rewrites the operands' strides for the new axes.
  LoopNest(const Shape& shape, std::span<LoopOperand<S>> operands) : operands_(operands) {
    merge_axes(shape.padded());
    choose_rows();
  }

  bool transposes() const { return transposes_; }

  /// A bit for each axis that an operand sums over.
  unsigned summed_by(const LoopOperand<S>& operand) const {
    unsigned axes = 0;
    for (int axis = outermost_; operand.is_output && axis < max_rank; ++axis) {
      if (sizes[axis] > 1 && operand.strides[axis] == 0) axes |= 1U << axis;
    }
    return axes;
  }

  /// The size of a tile.
  Axes tile(unsigned summed) const {
    const Index rows = sizes[row_slot];
    const Index cols = sizes[col_slot];
    if (rows <= most_terms && rows * cols <= tile_elements) return {1, 1, 1, 1, rows, cols};
    Index least_rows = 1;
    if (transposes_) {
      // Rows that lie a multiple of 1 KiB apart share a few cache sets, so fewer of them fit.
      const auto crowds = [](const LoopOperand<S>& each) {
        return each.is_output && each.strides[row_slot] % 256 == 0;
      };
      least_rows = std::ranges::any_of(operands_, crowds) ? 32 : 64;
    } else if ((summed >> row_slot) == 1) {
      least_rows = 4;  // so that a column's total is read and written once for several terms
    }
    const Index width = std::min(cols, tile_elements / std::min(rows, least_rows));
    return {1, 1, 1, 1, std::min({rows, tile_elements / width, most_terms}), width};
  }

  /// The size of a block. It grows along the summed axes first, as each further block on those needs a partial sum.
  Axes block(Axes extents, unsigned summed, Index wanted) const {
    if (same(extents, sizes)) return extents;
    Index others = extents[row_slot] * extents[col_slot];
    for (const unsigned axes : {summed, ~0U}) {
      for (int axis = col_slot; axis >= outermost_ && 2 * others <= wanted; --axis) {
        if ((axes >> axis & 1U) == 0 || extents[axis] == sizes[axis]) continue;
        const Index grown = std::min(sizes[axis], extents[axis] * (wanted / others));
        others = others / extents[axis] * grown;
        extents[axis] = grown;
      }
    }
    return extents;
  }

 private:
  /// Whether most operands take shorter steps along axis a than along b.
  bool runs_inside(int a, int b) const {
    int votes = 0;
    for (const LoopOperand<S>& each : operands_) {
      const Index along_a = std::abs(each.strides[a]);
      const Index along_b = std::abs(each.strides[b]);
      if (along_a != 0 && along_b != 0) votes += along_a < along_b ? 1 : -1;
    }
    return votes > 0;
  }

  /// Sorts the axes as they lie in memory, and joins two where every operand runs on from one to the other.
  void merge_axes(const Axes& given) {
    std::array<int, max_rank> order{};  // innermost first, without the axes of size one
    int count = 0;
    for (int axis = col_slot; axis >= 0; --axis) {
      if (given[axis] == 1) continue;
      int place = count++;
      for (; place > 0 && runs_inside(axis, order[place - 1]); --place) order[place] = order[place - 1];
      order[place] = axis;
    }

    std::array<int, max_rank> source{};
    for (const int axis : std::span(order).first(count)) {
      const auto runs_on = [&](const LoopOperand<S>& each) {
        return each.strides[axis] == each.strides[source[outermost_]] * sizes[outermost_];
      };
      if (outermost_ == max_rank || !std::ranges::all_of(operands_, runs_on)) source[--outermost_] = axis;
      sizes[outermost_] *= given[axis];
    }

    for (LoopOperand<S>& each : operands_) {
      const Axes old = std::exchange(each.strides, {0, 0, 0, 0, 0, 1});
      for (int axis = outermost_; axis < max_rank; ++axis) each.strides[axis] = old[source[axis]];
    }
  }

  /// A transposed operand is read in squares, so the rows must be the axis along which it is contiguous. But the
  /// longest axis takes their place if the matrix would be tiny.
  void choose_rows() {
    if (outermost_ > row_slot) return;
    for (const LoopOperand<S>& each : operands_) {
      if (std::abs(each.strides[col_slot]) <= 1) continue;
      const auto contiguous = std::ranges::find(each.strides, 1);
      if (contiguous == each.strides.end()) continue;
      transposes_ = true;
      swap_with_rows(contiguous - each.strides.begin());
      break;
    }
    if (outermost_ < row_slot && sizes[row_slot] * sizes[col_slot] < 128) {
      const Index longest = std::max_element(sizes.begin(), sizes.end() - 1) - sizes.begin();
      transposes_ = transposes_ && longest == row_slot;
      swap_with_rows(longest);
    }
  }

  void swap_with_rows(Index axis) {
    std::swap(sizes[axis], sizes[row_slot]);
    for (LoopOperand<S>& each : operands_) std::swap(each.strides[axis], each.strides[row_slot]);
  }

  std::span<LoopOperand<S>> operands_;
  int outermost_ = max_rank;  ///< The axes before it have size one.
  bool transposes_ = false;
};

}  // namespace maskattn::detail

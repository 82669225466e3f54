// Direct convolution: a matrix product that reads its left factor through tables of offsets, so no window is copied.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "maskattn/backend/cpu/rows.hpp"
#include "maskattn/backend/cpu/tile.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// y[a, b, 0, 0, g, o] = bias[g, o] + the sum over c and d of x[a, b, c, d, g, 0] w[c, d, g, o]. The last two axes of
/// y, w and the bias are adjacent numbers, and lie along the lanes.
template <class S>
class WindowProduct {
 public:
  WindowProduct(const View<const S>& x, const View<const S>& w)
      : x_(x),
        w_(w),
        sizes_(x.shape().padded()),
        inner_(sizes_[0] > sizes_[1] ? 0 : 1),
        cols_(sizes_[group_axis] * w.shape().cols()),
        depthwise_(w.shape().cols() == 1 && x.strides()[group_axis] == 1),
        group_cols_(depthwise_ ? cols_ : w.shape().cols()) {}

  void run(const Output<S>& y, const S* bias) const {
    if (y.view.shape().size() == 0) return;
    const Index packets = ceil_div(group_cols_, L::width);
    const Index panel = ceil_div(packets, ceil_div(packets, tile_packets)) * L::width;
    const Index in_group = ceil_div(group_cols_, panel);
    const Index panels = cols_ / group_cols_ * in_group;
    const Index depth = sizes_[2] * sizes_[3];
    const Index band = panels == 1 && depth < run_terms ? 384 : 96;  // the rows of a task
    const Index bands = ceil_div(sizes_[inner_], band);
    const Index blocks = sizes_[1 - inner_] * bands * panels;

    // A long sum into few blocks, as for the gradient of the filters, is cut into parts (split-K).
    const Index part_depth = std::max(round_up(ceil_div(depth, ceil_div(32, blocks)), run_terms), 4 * run_terms);
    const Index parts = std::max<Index>(ceil_div(depth, part_depth), 1);
    const Index size = y.view.shape().size();
    const Scratch<S> partial_sums((parts - 1) * size);
    const auto matrix_of = [&](Index part, Index outer) -> MatrixView<S> {
      const Index rows = sizes_[inner_];
      if (part > 0) return {&partial_sums[(part - 1) * size + outer * rows * cols_], rows, cols_, cols_};
      return {y.view.data() + outer * y.view.strides()[1 - inner_], rows, cols_, y.view.strides()[inner_]};
    };

    const Index cost = std::min(band, sizes_[inner_]) * panel * (std::min(depth, part_depth) + 2 * element_cost);
    parallel_for(parts * blocks, cost, [&](Index task) {
      const Index part = task / blocks;
      const Index outer = task % blocks / panels / bands;
      const Index row = task % blocks / panels % bands * band;
      const Index group = task % panels / in_group;
      const Index skipped = task % panels % in_group * panel;
      const Index col = group * group_cols_ + skipped;
      const MatrixView<S> c =
          matrix_of(part, outer)
              .block(row, col, std::min(band, sizes_[inner_] - row), std::min(panel, group_cols_ - skipped));
      const Axes& step = x_.strides();
      const S* x =
          x_.data() + outer * step[1 - inner_] + row * step[inner_] + (depthwise_ ? col : group) * step[group_axis];
      const Rows<S> start = bias != nullptr ? Rows<S>{bias + col, 0} : start_from(c, y.write);
      multiply(c, {x, step[inner_]}, w_.data() + col, part == 0 ? start : Rows<S>{}, part * part_depth,
               std::min(depth, (part + 1) * part_depth));
    });

    [[maybe_unused]] const FlushDenormals guard;
    for (Index part = 1; part < parts; ++part) {
      for (Index outer = 0; outer < sizes_[1 - inner_]; ++outer) {
        for (Index i = 0; i < sizes_[inner_]; ++i) {
          add_row<S>(matrix_of(0, outer).row(i), matrix_of(part, outer).row(i), 1, cols_);
        }
      }
    }
  }

 private:
  using L = Lanes<S>;
  static constexpr int group_axis = 4;
  static constexpr Index run_terms = Plain<S>::run_numbers;

  /// Where the factors of some terms of each sum are.
  struct Terms {
    Index count;
    std::array<Index, run_terms> in_x;
    std::array<Index, run_terms> in_w;
  };

  /// c = start + the terms from `first` up to `last`.
  void multiply(MatrixView<S> c, Rows<S> x, const S* w, Rows<S> start, Index first, Index last) const {
    static constexpr auto kernels = []<int... N>(std::integer_sequence<int, N...>) {
      return std::array{&tiles<(N & 1) != 0, (N & 2) != 0, N / 4 + 1>...};
    }(std::make_integer_sequence<int, 4 * tile_packets>{});
    const auto kernel = kernels[(c.cols - 1) / L::width * 4 + (c.cols % L::width != 0 ? 2 : 0) + (depthwise_ ? 1 : 0)];
    Index outer = first == 0 ? 0 : first / sizes_[3];
    Index inner = first - outer * sizes_[3];
    Terms terms;
    for (Index done = first; done == first || done < last; done += run_terms) {
      terms.count = std::min(run_terms, last - done);
      for (Index k = 0; k < terms.count; ++k) {
        terms.in_x[k] = outer * x_.strides()[2] + inner * x_.strides()[3];
        terms.in_w[k] = outer * w_.strides()[2] + inner * w_.strides()[3];
        if (++inner < sizes_[3]) continue;
        inner = 0;
        ++outer;
      }
      kernel(c, x, w, terms, done == first ? start : start_from(c, Write::add));
    }
  }

  /// Register tiles down c. The last repeats c's last row, if too few are left. With `Depthwise` each lane has its own
  /// number of x, and otherwise all share one. With `Ragged` the last packet is not full.
  template <bool Depthwise, bool Ragged, int Packets>
  static void tiles(MatrixView<S> c, Rows<S> x, const S* w, const Terms& terms, Rows<S> start) {
    constexpr int height = Packets < tile_packets ? 8 : 6;
    const Index depth = terms.count;
    const Index last = Ragged ? c.cols % L::width : L::width;
    const auto count = [=](int p) { return p + 1 < Packets ? L::width : last; };
    for (Index row = 0; row < c.rows; row += height) {
      std::array<const S*, height> rows;
      std::array<std::array<L, Packets>, height> sums;
      MASKATTN_UNROLL for (int i = 0; i < height; ++i) {
        rows[i] = x.data + std::min(row + i, c.rows - 1) * x.stride;
        MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) sums[i][p] = L(0);
      }
      for (Index k = 0; k < depth; ++k) {
        std::array<L, Packets> right;
        MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) {
          right[p] = L::load(w + terms.in_w[k] + p * L::width, count(p));
        }
        MASKATTN_UNROLL for (int i = 0; i < height; ++i) {
          const S* left = rows[i] + terms.in_x[k];
          MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) {
            sums[i][p] = mul_add(Depthwise ? L::load(left + p * L::width, count(p)) : L(*left), right[p], sums[i][p]);
          }
        }
      }
      MASKATTN_UNROLL for (int i = 0; i < height; ++i) {
        if (start.data == nullptr || row + i >= c.rows) continue;
        MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) {
          sums[i][p] = sums[i][p] + L::load(start.data + (row + i) * start.stride + p * L::width, count(p));
        }
      }
      MASKATTN_UNROLL for (int i = 0; i < height; ++i) {
        if (row + i >= c.rows) continue;
        MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) sums[i][p].store(c.row(row + i) + p * L::width, count(p));
      }
    }
  }

  View<const S> x_;
  View<const S> w_;
  Axes sizes_;
  int inner_;  ///< The longer of the first two axes, along which the tiles run.
  Index cols_;
  bool depthwise_;
  Index group_cols_;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail

// The softmax along an axis and its adjoint, on a few whole lines at a time, so that memory is read only once.
#pragma once

#include <algorithm>
#include <array>

#include "maskattn/backend/cpu/statement.hpp"
#include "maskattn/expr/logic.hpp"

namespace maskattn::detail {

inline namespace MASKATTN_ISA {

/// For contiguous tensors of shape [before, line, after].
template <class S>
class AxisSoftmax {
 public:
  /// Longer lines would not stay in the cache, and their sums need a statement's cascade.
  static bool suits(const Shape& shape) {
    return shape.size() > 0 && shape[1] <= 4 * LoopNest<S>::most_terms * (shape[2] == 1 ? 4 * L::width : 1) &&
           (shape[2] == 1 || shape[2] >= L::width);
  }

  static void forward(S* y, const S* x, const Shape& shape, Softmax form) {
    for_each_tile(shape, [=](const Tile& tile) {
      const TileReader<S> in{tile.of(x)};
      const TileReader<S> peak{tile.reduced(0, in.from, Reduce::max)};
      const MatrixView<S> out = tile.of(y);
      fill(out, Write::assign, [=](const At& at) { return exp(in.load(at) - peak.load(at)); });
      const MatrixView<S> mass = tile.reduced(1, out, Reduce::sum);
      for_each_packet<S>(tile.lines, [=](Index c, Index n) {
        const L total = L::load(mass.data + c, n);
        (form == Softmax::log ? log(total) : reciprocal(total)).store(mass.data + c, n);
      });
      const TileReader<S> norm{mass};
      if (form == Softmax::log) {
        fill(out, Write::assign, [=](const At& at) { return in.load(at) - peak.load(at) - norm.load(at); });
      } else {
        fill(out, Write::assign, [=](const At& at) { return TileReader<S>{out}.load(at) * norm.load(at); });
      }
    });
  }

  /// dx = y (dy - sum(dy y)), or for the logarithm dy - exp(y) sum(dy).
  static void backward(const Output<S>& dx, const S* dy, const S* y, const Shape& shape, Softmax form) {
    for_each_tile(shape, [=, to = dx.view.data(), write = dx.write](const Tile& tile) {
      const TileReader<S> g{tile.of(dy)};
      const TileReader<S> p{tile.of(y)};
      if (form == Softmax::log) {
        const TileReader<S> total{tile.reduced(0, g.from, Reduce::sum)};
        return fill(tile.of(to), write,
                    [=](const At& at) { return g.load(at) - unless_zero(total.load(at), exp(p.load(at))); });
      }
      const Scratch<S> spare(g.from.rows * g.from.cols);
      const MatrixView<S> terms{spare.get(), g.from.rows, g.from.cols, g.from.cols};
      fill(terms, Write::assign, [=](const At& at) { return unless_zero(g.load(at), p.load(at)); });
      const TileReader<S> total{tile.reduced(0, terms, Reduce::sum)};
      fill(tile.of(to), write, [=](const At& at) { return unless_zero(g.load(at) - total.load(at), p.load(at)); });
    });
  }

 private:
  using L = Lanes<S>;
  using At = AtPacket<S>;
  static constexpr Index most_lines = 512;

  /// Some lines, which are the rows or else the columns of a matrix.
  struct Tile {
    Index first;
    Index lines;
    Index length;
    Index after;
    S* totals;  ///< Room for two numbers of each line.

    template <class T>
    MatrixView<T> of(T* all) const {
      return after == 1 ? MatrixView<T>{all + first, lines, length, length}
                        : MatrixView<T>{all + first, length, lines, after};
    }

    /// A number for each line, broadcast along it.
    MatrixView<S> reduced(Index slot, MatrixView<const S> m, Reduce reduce) const {
      const MatrixView<S> each{totals + slot * most_lines, m.rows, m.cols, after == 1 ? 1 : 0, after == 1 ? 0 : 1};
      reduce_tile(each, m, reduce, Write::assign);
      return each;
    }
  };

  static void for_each_tile(const Shape& shape, FunctionRef<void(const Tile&)> body) {
    const Index length = shape[1];
    const Index after = shape[2];
    const Index lines = after == 1 ? shape[0] : after;  // that lie side by side
    const Index fitting = LoopNest<S>::tile_elements / length;
    const Index together = std::min(after == 1 ? fitting + 1 : round_up(fitting + 4 * L::width, L::width), most_lines);
    const Index tiles = ceil_div(lines, together);
    const Index cost = std::min(together, lines) * std::max(length, L::width) * 4 * element_cost;
    parallel_for(tiles * (after == 1 ? 1 : shape[0]), cost, [&](Index task) {
      alignas(L) std::array<S, 2 * most_lines> totals;
      const Index line = task % tiles * together;
      const Index first = after == 1 ? line * length : task / tiles * length * after + line;
      body({first, std::min(together, lines - line), length, after, totals.data()});
    });
  }

  template <class Formula>
  MASKATTN_FLATTEN static void fill(MatrixView<S> out, Write write, Formula formula) {
    const TileWriter<S> writer{{out, write}};
    for (Index row = 0; row < out.rows; ++row) {
      for_each_packet<S>(out.cols, [&](Index c, Index n) { writer.accumulate({row, c, n}, formula(At{row, c, n})); });
    }
  }

  static MASKATTN_INLINE L unless_zero(L a, L b) { return op::Keep::value(a, a * b); }
};

}  // namespace MASKATTN_ISA

}  // namespace maskattn::detail

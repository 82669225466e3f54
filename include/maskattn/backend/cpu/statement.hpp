// Element-wise statements: a whole expression, or its whole reverse sweep, in one pass over memory. Only the loop over
// one tile is compiled for each formula.
#pragma once

#include <array>
#include <cmath>
#include <span>

#include "maskattn/backend/cpu/statement_loops.hpp"

namespace maskattn::detail {

inline namespace MASKATTN_ISA {

/// A packet's place in a tile.
template <class S>
struct AtPacket {
  using Lane = Lanes<S>;
  Index row;
  Index col;
  Index count;            ///< Of its lanes that lie inside.
  bool adjacent = false;  ///< No input is broadcast along its rows.
};

template <class S>
struct TileReader {
  MatrixView<const S> from;

  MASKATTN_INLINE Lanes<S> load(const AtPacket<S>& at) const {
    const S* row = from.row(at.row);
    if (!at.adjacent && from.col_stride == 0) [[unlikely]] {
      return Lanes<S>(*row);
    }
    return Lanes<S>::load(row + at.col, at.count);
  }
};

template <class S>
struct TileWriter {
  TileWindow<S> to{};

  MASKATTN_INLINE void accumulate(const AtPacket<S>& at, Lanes<S> x) const {
    S* place = to.numbers.row(at.row) + at.col;
    if (to.write == Write::add) [[unlikely]] {
      x = Lanes<S>::load(place, at.count) + x;
    }
    x.store(place, at.count);
  }
};

template <class S, Kind K>
struct TileLeaf : TileReader<S>, TileWriter<S> {
  static constexpr Kind kind = K;

  /// A leaf whose gradient is not wanted has no data to write to.
  MASKATTN_INLINE void accumulate(const AtPacket<S>& at, Lanes<S> x) const {
    if (this->to.numbers.data != nullptr) TileWriter<S>::accumulate(at, x);
  }
};

/// Broadcast beforehand, as the compiler would leave that in the loop.
template <class S>
struct TileConstant {
  static constexpr Kind kind = Constant::kind;
  Lanes<S> lanes;

  MASKATTN_INLINE Lanes<S> load(const AtPacket<S>& /*at*/) const { return lanes; }
};

/// An upper bound on the operands that a formula's leaves bring: their values, and their gradients.
template <class E>
constexpr std::size_t most_operands() {
  if constexpr (BinaryNode<E>) {
    return most_operands<decltype(E::a)>() + most_operands<decltype(E::b)>();
  } else if constexpr (UnaryNode<E>) {
    return most_operands<decltype(E::a)>();
  } else {
    return std::same_as<E, Constant> ? 0 : 2;
  }
}

/// Roughly, the vector instructions for one packet. A costly operation states its own.
template <class E>
constexpr Index formula_cost() {
  Index own = 4;
  if constexpr (requires { E::Operation::cost; }) own = E::Operation::cost;
  if constexpr (BinaryNode<E>) own += formula_cost<decltype(E::b)>();
  if constexpr (BinaryNode<E> || UnaryNode<E>) own += formula_cost<decltype(E::a)>();
  return own;
}

/// With `Backward`, the tree's gradients are outputs and `outer` is the gradient that comes in. Else it is the result.
template <bool Backward, class S, class E>
class FormulaLoop {
 public:
  static void run(const LoopOperand<S>& outer, const Shape& shape, const E& tree, Reduce reduce) {
    std::array<LoopOperand<S>, 1 + most_operands<E>()> operands{outer};
    std::size_t count = 1;
    for_each_leaf(tree, [&](const auto& leaf) {
      operands[count++] = LoopOperand<S>(leaf.values);
      if (Backward && leaf.gradient.wanted()) operands[count++] = LoopOperand<S>(leaf.gradient);
    });
    const auto on_tile = [&](const TileWindow<S>* windows) { run_tile(tree, windows); };
    const TileFormula<S> formula = on_tile;
    run_statement<S>(shape,
                     {reduce, std::span(operands).first(count), &formula, (Backward ? 3 : 2) * formula_cost<E>()});
  }

 private:
  static void run_tile(const E& tree, const TileWindow<S>* windows) {
    const TileWindow<S> outer = *windows++;
    const auto in_tile = [&]<class Leaf>(const Leaf& leaf) {
      const TileReader<S> values{windows++->numbers};
      return TileLeaf<S, Leaf::kind>{values,
                                     Backward && leaf.gradient.wanted() ? TileWriter<S>{*windows++} : TileWriter<S>{}};
    };
    auto leaves = map_leaves(tree, in_tile, [](Constant c) { return TileConstant<S>{splat<Lanes<S>>(c.number)}; });
    // In a cheap formula the tests of strides are half of the loop, so the commonest case gets a copy without them.
    if constexpr (!Backward && formula_cost<E>() <= 24) {
      bool plain = outer.write == Write::assign;
      for_each_leaf(leaves, [&](const auto& leaf) {
        if constexpr (requires { leaf.from; }) plain = plain && leaf.from.col_stride == 1;
      });
      if (plain) return run_rows<true>(leaves, {outer.numbers, Write::assign});
    }
    run_rows<false>(leaves, outer);
  }

  template <bool Adjacent, class Leaves>
  static MASKATTN_INLINE void run_rows(Leaves& leaves, const TileWindow<S>& outer) {
    constexpr Index width = Lanes<S>::width;
    const Index whole = outer.numbers.cols / width * width;
    const Index rest = outer.numbers.cols % width;
    for (Index row = 0; row < outer.numbers.rows; ++row) {
      for (Index col = 0; col < whole; col += width) run_packet(leaves, outer, {row, col, width, Adjacent});
      if (rest > 0) run_packet(leaves, outer, {row, whole, rest, Adjacent});
    }
  }

  template <class Leaves>
  static MASKATTN_INLINE void run_packet(Leaves& leaves, const TileWindow<S>& outer, const AtPacket<S>& at) {
    if constexpr (Backward) {
      backpropagate(leaves, at, TileReader<S>{outer.numbers}.load(at));
    } else {
      TileWriter<S>{outer}.accumulate(at, trace(leaves, at).value);
    }
  }
};

template <class S, class E>
void evaluate_statement(const Output<S>& out, const Shape& shape, const E& tree, Reduce reduce) {
  if constexpr (requires { tree.values; }) {
    std::array operands{LoopOperand<S>(tree.values), LoopOperand<S>(out)};
    run_statement<S>(shape, {reduce, operands});
  } else {
    FormulaLoop<false, S, E>::run(LoopOperand<S>(out), shape, tree, reduce);
  }
}

template <class S, class E>
void differentiate_statement(const View<const S>& gradient, const Shape& shape, const E& tree) {
  FormulaLoop<true, S, E>::run(LoopOperand<S>(gradient), shape, tree, Reduce::sum);
}

/// Small statements share a task, and a large one is divided again.
template <class S, class E>
void evaluate_statements(std::span<const Statement<S, E>> statements, Reduce reduce) {
  if (statements.empty()) return;
  Index elements = 0;
  for (const Statement<S, E>& each : statements) elements += each.shape.size();
  constexpr Index planning = 8192;
  const Index cost = planning + elements / std::ssize(statements) * (2 * formula_cost<E>() + element_cost);
  parallel_for(std::ssize(statements), cost, [&](Index i) {
    const auto& [out, shape, tree, gate] = statements[i];
    if (gate == nullptr || std::isfinite(*gate)) evaluate_statement(out, shape, tree, reduce);
  });
}

}  // namespace MASKATTN_ISA

}  // namespace maskattn::detail

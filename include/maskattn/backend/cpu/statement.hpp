// Element-wise statements: a whole expression, or its whole reverse sweep, in one pass over memory.
#pragma once

#include <algorithm>

#include "maskattn/backend/cpu/parallel.hpp"

namespace maskattn::detail::inline MASKATTN_ISA {

/// A packet's place in a strip, which is a run of elements along the last axis.
template <class S>
struct InStrip {
  using Lane = Lanes<S>;
  Index col;
  Index left;  ///< Elements from here to the strip's end.
};

template <class S>
struct StripReader {
  using L = Lanes<S>;
  const S* data;
  Index stride;

  StripReader(const View<const S>& view, const Axes& first) : data(&view[first]), stride(view.strides().back()) {}

  MASKATTN_INLINE L load(const InStrip<S>& at) const {
    if (stride == 1) return L::load(data + at.col, at.left);
    return stride == 0 ? L(*data) : L::gather(data + at.col * stride, stride, at.left);
  }
};

/// A destination with stride zero takes a whole strip. Its lanes are combined once, by `close`.
template <class S, Reduce R = Reduce::sum>
struct StripWriter {
  using L = Lanes<S>;
  static constexpr S identity = R == Reduce::sum ? 0 : -L::infinity;
  S* data;
  Index stride;
  bool combines;
  L total{identity};

  StripWriter(const Output<S>& out, const Axes& first)
      : data(out.wanted() ? &out.view[first] : nullptr),
        stride(out.view.strides().back()),
        combines(out.write == Write::add) {}

  static MASKATTN_INLINE auto combine(auto a, auto b) { return R == Reduce::sum ? a + b : op::Maximum::value(a, b); }

  MASKATTN_INLINE void accumulate(const InStrip<S>& at, L x) {
    if (data == nullptr) return;
    S* to = data + at.col * stride;
    if (stride == 1) {
      (combines ? combine(L::load(to, at.left), x) : x).store(to, at.left);
    } else if (stride == 0) {
      total = combine(total, at.left >= L::width ? x : select(L::first(at.left), x, L(identity)));
    } else {
      L::scatter(combines ? combine(L::gather(to, stride, at.left), x) : x, to, stride, at.left);
    }
  }

  MASKATTN_INLINE void close() const {
    if (data == nullptr || stride != 0) return;
    ScalarLane<S> all = total.sum();
    if constexpr (R == Reduce::max) {  // lane by lane, so as not to lose a NaN
      std::array<S, L::width> numbers;
      total.store(numbers.data());
      all = identity;
      for (const S x : numbers) all = combine(all, ScalarLane<S>(x));
    }
    *data = (combines ? combine(ScalarLane<S>(*data), all) : all).number;
  }
};

template <class S, Kind K>
struct StripLeaf : StripReader<S>, StripWriter<S> {
  static constexpr Kind kind = K;
  StripLeaf(const BoundTensor<S, K>& leaf, const Axes& first)
      : StripReader<S>(leaf.values, first), StripWriter<S>(leaf.gradient, first) {}
};

/// Calls `body(first, length)` for every strip of a shape. Threads share the strips only as far as `narrowest`, the
/// least extent of any destination on each axis, shows that no two would write to one element.
template <class Body>
void for_each_strip(const Shape& shape, const Axes& narrowest, const Body& body) {
  constexpr Index longest = 4096;
  if (shape.size() == 0) return;
  const Axes& n = shape.padded();
  const Index per_row = narrowest == n ? ceil_div(n[3], longest) : 1;
  const Index length = narrowest == n ? longest : n[3];
  const bool shared_rows = narrowest[0] * narrowest[1] * narrowest[2] < shape.rows();
  const Index cost = std::min(length, n[3]) * element_cost;
  const Index count = shape.rows() * per_row;

  parallel_ranges(shared_rows ? 1 : count, cost, [&](Index begin, Index end) {
    if (shared_rows) end = count;
    const Index row = begin / per_row;
    Axes at{row / (n[1] * n[2]), row / n[2] % n[1], row % n[2], begin % per_row * length};
    for (Index strip = begin; strip < end; ++strip) {
      body(at, std::min(length, n[3] - at[3]));
      at[3] += length;
      for (int axis = 3; axis > 0 && at[axis] >= n[axis]; --axis) {
        at[axis] = 0;
        ++at[axis - 1];
      }
    }
  });
}

template <class E>
MASKATTN_INLINE auto at_strip(const E& tree, const Axes& first) {
  return map_leaves(tree, [&](const auto& leaf) { return StripLeaf(leaf, first); });
}

template <Reduce R, class S, class E>
void evaluate_statement(const Output<S>& out, const Shape& shape, const E& tree) {
  for_each_strip(shape, out.view.shape().padded(), [&](const Axes& first, Index length) {
    const auto strip = at_strip(tree, first);
    StripWriter<S, R> writer(out, first);
    for (InStrip<S> at{0, length}; at.left > 0; at.col += Lanes<S>::width, at.left -= Lanes<S>::width) {
      writer.accumulate(at, trace(strip, at).value);
    }
    writer.close();
  });
}

template <class S, class E>
void differentiate_statement(const View<const S>& gradient, const Shape& shape, const E& tree) {
  Axes narrowest = shape.padded();
  for_each_leaf(tree, [&](const auto& leaf) {
    for (int i = 0; leaf.gradient.wanted() && i < max_rank; ++i) {
      narrowest[i] = std::min(narrowest[i], leaf.values.shape().padded()[i]);
    }
  });
  for_each_strip(shape, narrowest, [&](const Axes& first, Index length) {
    auto strip = at_strip(tree, first);
    const StripReader<S> seed(gradient, first);
    for (InStrip<S> at{0, length}; at.left > 0; at.col += Lanes<S>::width, at.left -= Lanes<S>::width) {
      sweep(strip, at, trace(strip, at), seed.load(at));
    }
    for_each_leaf(strip, [](const auto& leaf) { leaf.close(); });
  });
}

}  // namespace maskattn::detail::inline MASKATTN_ISA

// Element-wise statements: a whole expression, or its whole reverse sweep, in one pass over memory.
#pragma once

#include <algorithm>

#include "maskattn/backend/cpu/long_sum.hpp"
#include "maskattn/backend/cpu/parallel.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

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

/// Divides a statement into strips, by what it has seen of the statement's operands.
template <class S>
class Strips {
 public:
  explicit Strips(const Shape& shape) : shape_(shape), flat_(shape.cols() > 1) {}

  void reads(const View<const S>& view) {
    flat_ = flat_ && (view.shape().size() == 1 || (view.shape().size() == shape_.size() && view.contiguous()));
  }

  void writes(const View<S>& view) {
    reads(view);
    sums_rows_ = sums_rows_ || view.shape().rows() < shape_.rows();
    sums_cols_ = sums_cols_ || view.shape().cols() < shape_.cols();
  }

  /// The same for a destination that is added to. It may be pointed elsewhere until the strips are done.
  void adds_to(Output<S>& out) {
    writes(out.view);
    if (shape_.size() == 0) return;
    const Shape& own = out.view.shape();
    const Index terms =
        shape_.rows() / own.rows() * (own.cols() < shape_.cols() ? ceil_div(shape_.cols(), longest) : 1);
    if (terms > 4 * LongSum<S>::run) long_sums_.emplace_back(out);
  }

  /// Calls `body(first, length)` for every strip: in order on one thread if two of them write to the same element.
  template <class Body>
  void for_each(const Body& body) {
    if (shape_.size() == 0) return;
    const Axes n = flat_ ? Axes{1, 1, 1, 1, 1, shape_.size()} : shape_.padded();
    const Index per_row = ceil_div(n[5], longest);
    const Index count = (flat_ ? 1 : shape_.rows()) * per_row;
    const bool in_order = !long_sums_.empty() || sums_rows_ || (sums_cols_ && per_row > 1);

    parallel_ranges(in_order ? 1 : count, std::min(longest, n[5]) * element_cost, [&](Index begin, Index end) {
      if (in_order) end = count;
      const Index row = begin / per_row;
      Axes at = coordinates(row * n[5] + begin % per_row * longest, n);
      for (Index strip = begin; strip < end; ++strip) {
        const Index length = std::min(longest, n[5] - at[5]);
        body(at, length);
        for (LongSum<S>& sum : long_sums_) sum.after_strip(length);
        at[5] += longest;
        for (int axis = 5; axis > 0 && at[axis] >= n[axis]; --axis) {
          at[axis] = 0;
          ++at[axis - 1];
        }
      }
    });
    for (LongSum<S>& sum : long_sums_) sum.finish();
  }

 private:
  static constexpr Index longest = 2048;

  Shape shape_;
  PoolVector<LongSum<S>> long_sums_;
  bool flat_;  ///< Every operand is one number or contiguous, so a strip may run on from row to row.
  bool sums_rows_ = false;
  bool sums_cols_ = false;
};

template <class E>
MASKATTN_INLINE auto at_strip(const E& tree, const Axes& first) {
  return map_leaves(tree, [&](const auto& leaf) { return StripLeaf(leaf, first); });
}

template <Reduce R, class S, class E>
void evaluate_statement(Output<S> out, const Shape& shape, const E& tree) {
  Strips<S> strips(shape);
  if constexpr (R == Reduce::sum) {
    strips.adds_to(out);
  } else {
    strips.writes(out.view);
  }
  for_each_leaf(tree, [&](const auto& leaf) { strips.reads(leaf.values); });
  strips.for_each([&](const Axes& first, Index length) {
    const auto strip = at_strip(tree, first);
    StripWriter<S, R> writer(out, first);
    for (InStrip<S> at{0, length}; at.left > 0; at.col += Lanes<S>::width, at.left -= Lanes<S>::width) {
      writer.accumulate(at, trace(strip, at).value);
    }
    writer.close();
  });
}

template <class S, class E>
void differentiate_statement(const View<const S>& gradient, const Shape& shape, E tree) {
  Strips<S> strips(shape);
  strips.reads(gradient);
  for_each_leaf(tree, [&](auto& leaf) {
    strips.reads(leaf.values);
    if (leaf.gradient.wanted()) strips.adds_to(leaf.gradient);
  });
  strips.for_each([&](const Axes& first, Index length) {
    auto strip = at_strip(tree, first);
    const StripReader<S> seed(gradient, first);
    for (InStrip<S> at{0, length}; at.left > 0; at.col += Lanes<S>::width, at.left -= Lanes<S>::width) {
      backpropagate(strip, at, seed.load(at));
    }
    for_each_leaf(strip, [](const auto& leaf) { leaf.close(); });
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail

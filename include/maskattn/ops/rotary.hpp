// Rotary positions (Su et al. 2021): pairs of columns turn by an angle that grows with the position, so that q . k
// depends on the offset alone.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "maskattn/autodiff/var.hpp"
#include "maskattn/core/sequences.hpp"
#include "maskattn/ops/rotary_options.hpp"

namespace maskattn {
namespace detail {

/// A rotation, as a complex number.
struct Turn {
  double cosine;
  double sine;

  static Turn by(double angle) { return {std::cos(angle), std::sin(angle)}; }
  friend Turn operator*(Turn a, Turn b) {
    return {a.cosine * b.cosine - a.sine * b.sine, a.sine * b.cosine + a.cosine * b.sine};
  }
};

/// The turns of some positions, as [2, positions, 1, pairs]: the cosines, and then the sines. One position serves all.
template <Backend B>
struct Turns {
  Tensor<B> table;
  Index head_width;
  RotaryPairing pairing;
};

/// The plain twin of a backend's `rotate`. Both tensors are contiguous, as [any, positions, heads, width].
template <Backend B>
void turn_by_statements(const Tensor<B>& to, const Tensor<B>& from, const Turns<B>& turns, double direction) {
  const Index pairs = turns.table.cols();
  // The first or the second column of every pair.
  const auto member = [&]<class T>(const View<T>& all, Index which) {
    Axes strides = all.strides();
    const bool adjacent = turns.pairing == RotaryPairing::adjacent;
    strides[col_slot] = adjacent ? 2 : 1;
    return View<T>(all.data() + which * (adjacent ? 1 : pairs), all.shape().with(-1, pairs), strides);
  };
  for (const Index which : {0, 1}) {
    const Tensor<B> own = restrided(from, member(from.view(), which));
    const Tensor<B> other = restrided(from, member(from.view(), 1 - which));
    const double sign = which == 0 ? -direction : direction;
    B::template evaluate<Reduce::sum>(
        {member(to_write(to), which)}, own.shape(),
        bind<B>(own * turns.table.entry(0, 0) + other * (sign * turns.table.entry(0, 1))));
  }
  if (const Index rest = turns.head_width - 2 * pairs; rest > 0) {
    to.slice(-1, 2 * pairs, rest).assign(from.slice(-1, 2 * pairs, rest));
  }
}

/// x is [..., positions, heads x width]. `direction` is 1, or -1 to turn back.
template <Backend B>
Tensor<B> turned(const Tensor<B>& x, const Turns<B>& turns, double direction) {
  using S = typename B::Scalar;
  if (x.size() == 0) return Tensor<B>::empty(x.shape());
  const Index positions = x.shape()[-2];
  const Tensor<B> from = x.reshape({x.rows() / positions, positions, x.cols() / turns.head_width, turns.head_width});
  const auto to = Tensor<B>::empty(from.shape());
  if constexpr (requires { &B::rotate; }) {
    const MatrixView<const S> table = turns.table.view().matrix();
    const auto half = [&](Index i) { return table.block(i * table.rows / 2, 0, table.rows / 2, table.cols); };
    B::rotate(to_write(to), from.view(),
              {half(0), half(1), turns.pairing == RotaryPairing::adjacent, static_cast<S>(direction)});
  } else {
    turn_by_statements(to, from, turns, direction);
  }
  return to.reshape(x.shape());
}

template <Backend B>
Var<B> rotated(const Var<B>& x, const Turns<B>& turns) {
  return Recorder(x).result("rotary", turned(x.value(), turns, 1),
                            [x, turns](const Tensor<B>& dy) { gradient_of(x)->absorb(turned(dy, turns, -1)); });
}

}  // namespace detail

/// Turns queries and keys, for heads of one width. Angles are computed in double precision, at any position.
///
///     const Rotary rotary(64, {.base = 500000});
///     Var y = attention(rotary(q), rotary(k), v, mask::causal, {.heads = 8});
class Rotary {
 public:
  explicit Rotary(Index head_width, const RotaryOptions& options = {})
      : head_width_(head_width), options_(detail::resolved(options, head_width, "Rotary: ")) {
    for (Index i = 0; i < options_.dim / 2; ++i) frequencies_.push_back(detail::rotary_frequency(options_, i));
    for (Index t = 0; t < block; ++t) {
      for (const double frequency : frequencies_)
        in_block_.push_back(detail::Turn::by(static_cast<double>(t) * frequency));
    }
  }

  /// x has positions along its last axis but one, and any number of heads side by side in the last. Packed rows take
  /// their `sequences`. Each sequence begins at the position `first`.
  template <TensorExpression E, class B = detail::BackendOf<E>>
  Var<B> operator()(const E& e, const Sequences& sequences = {}, Index first = 0) const {
    const Var<B> x = e;
    detail::require(x.shape().rank() >= 2 && x.cols() % head_width_ == 0, "Rotary: the input has shape ", x.shape(),
                    ", not [..., positions, heads x ", head_width_, "]");
    return detail::rotated(x, turns<B>(sequences.over(x.shape()[-2], "Rotary"), first));
  }

  /// For the library, which turns q and k by one table.
  template <Backend B>
  detail::Turns<B> turns(const Sequences& sequences, Index first) const;

 private:
  /// A turn is that of its block's start times that within the block, so few sines are needed.
  static constexpr Index block = 64;

  Index head_width_;
  RotaryOptions options_;
  std::vector<double> frequencies_;
  std::vector<detail::Turn> in_block_;  ///< [block, pairs]
};

template <Backend B>
detail::Turns<B> Rotary::turns(const Sequences& sequences, Index first) const {
  using S = typename B::Scalar;
  detail::require(first >= 0, "Rotary: the first position is ", first);
  const Index pairs = std::ssize(frequencies_);
  const Index rows = sequences.rows();
  const detail::Turn gain{detail::rotary_gain(options_), 0};
  detail::PoolVector<detail::Turn> of_block(pairs);
  detail::PoolVector<S> longest(2 * sequences.longest() * pairs);
  for (Index t = 0; t < sequences.longest(); ++t) {
    const Index within = (first + t) % block;
    for (Index i = 0; (t == 0 || within == 0) && i < pairs; ++i) {
      of_block[i] = gain * detail::Turn::by(static_cast<double>(first + t - within) * frequencies_[i]);
    }
    for (Index i = 0; i < pairs; ++i) {
      const detail::Turn turn = of_block[i] * in_block_[within * pairs + i];
      longest[t * pairs + i] = static_cast<S>(turn.cosine);
      longest[(sequences.longest() + t) * pairs + i] = static_cast<S>(turn.sine);
    }
  }
  const Shape shape{2, rows, 1, pairs};
  if (rows == sequences.longest()) return {Tensor<B>(shape, longest), head_width_, options_.pairing};
  detail::PoolVector<S> table;
  table.reserve(2 * rows * pairs);
  for (const Index half : {0, 1}) {
    const auto start = longest.begin() + half * sequences.longest() * pairs;
    for (Index i = 0; i < sequences.count(); ++i) table.insert(table.end(), start, start + sequences.length(i) * pairs);
  }
  return {Tensor<B>(shape, table), head_width_, options_.pairing};
}

}  // namespace maskattn

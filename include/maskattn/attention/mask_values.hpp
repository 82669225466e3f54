// Refuses a mask whose numbers cannot mean what its author meant: positions or ids too large for the scalar to tell
// apart, or an additive mask in the place of one that keeps keys. A formula's type shows whether it needs a check.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "maskattn/autodiff/tensor.hpp"
#include "maskattn/mask/data.hpp"
#include "maskattn/mask/lowering.hpp"

namespace maskattn::detail {

/// The numbers of a view, on the host. The memory is the pool's, so a `Reservation` covers it.
template <Backend B, class S = typename B::Scalar>
PoolVector<S> on_host(const View<const S>& view) {
  PoolVector<S> values(view.shape().size());
  if (!values.empty()) B::download(values, Tensor<B>::borrow(view).contiguous().view().data());
  return values;
}

/// The greatest number that could be an id. Anything beyond 64 bits is a placeholder, like infinity, and so are the
/// large negative numbers of an additive mask.
template <Backend B, class S = typename B::Scalar>
double greatest_id(const View<const S>& view) {
  PoolVector<S> ids = on_host<B>(view);
  const auto greatest = [&] {
    const Index count = std::ssize(ids);
    return count == 0 ? 0 : extremes(View<const S>(ids.data(), {count}), {}, {0, 0, 0, count - 1}, count).high;
  };
  constexpr double most = 0x1p64;
  if (const double found = greatest(); found <= most) return std::max(found, 0.0);
  std::erase_if(ids, [](S x) { return !(x >= 0 && x <= most); });
  return greatest();
}

/// An additive mask marks hidden keys with a large negative number, and has no other but zero. So the first row with
/// anything else than zero tells which kind of mask this is, and the rest need not be read.
template <Backend B, class S = typename B::Scalar>
void refuse_additive(const View<const S>& keep, const char* name) {
  constexpr S hiding = -100;  // the mildest in common use, as in Swin
  const FourAxes n = last_four(keep.shape().padded());
  for (Index row = 0, count = 1; row < keep.shape().rows() && n[3] > 0; row += count) {
    count = std::min(2 * count, n[2] - row % n[2]);
    const S* first = &keep[{row / n[2] / n[1], row / n[2] % n[1], row % n[2], 0}];
    const PoolVector<S> values = on_host<B>(View<const S>(first, Shape{count, n[3]}, keep.strides()));
    const auto hides = std::ranges::find_if(values, [](S x) { return x <= hiding; });
    if (hides != values.end()) {
      fail(name, ": the tensor holds ", *hides,
           ", which would keep a key, since only 0 hides one. For a mask that is added to the scores, use mask::bias");
    }
    if (std::ranges::any_of(values, [](S x) { return x != 0; })) return;
  }
}

/// A leaf of which only the bounds are known.
struct BoundsOnly {
  static constexpr Kind kind{.domain = Domain::mask};
  Interval known;
  MASKATTN_HOST_DEVICE Interval bounds(const Region& /*region*/) const { return known; }
};

/// Checks a bound mask over a region that contains all sites of a call.
template <Backend B>
class ValueCheck {
 public:
  explicit ValueCheck(const Region& region) : region_(region) {}

  template <class E>
  static constexpr bool applies_to() {
    if constexpr (BinaryNode<E>) {
      return needs_exact_operands<E>() || applies_to<decltype(E::a)>() || applies_to<decltype(E::b)>();
    } else if constexpr (UnaryNode<E>) {
      return Applies<E, op::IsKept> || applies_to<decltype(E::a)>();
    } else if constexpr (LooksUp<E>) {
      return reads_tensors<decltype(E::index)>() && applies_to<decltype(E::index)>();
    } else {
      return false;
    }
  }

  template <class E>
  void operator()([[maybe_unused]] const E& e) const {
    if constexpr (Applies<E, op::IsKept>) {
      refuse_additive<B>(e.a.values, std::same_as<decltype(e.a.rule), PerPair> ? "mask::dense" : "mask::block_sparse");
    } else if constexpr (BinaryNode<E>) {
      (*this)(e.a);
      (*this)(e.b);
      if constexpr (needs_exact_operands<E>()) check_operands(e);
    } else if constexpr (UnaryNode<E>) {
      (*this)(e.a);
    } else if constexpr (applies_to<E>()) {
      (*this)(e.index);
    }
  }

 private:
  using S = typename B::Scalar;
  static constexpr int digits = std::numeric_limits<S>::digits;
  static constexpr auto limit = static_cast<double>(Index{1} << digits);  // limit + 1 rounds to it

  /// Whether a node's result hangs on the last digits of whole operands. Sums and differences of learned numbers do
  /// not count. Neither do sums of tensors, which are biases, or a tensor against a constant threshold.
  template <class E>
  static constexpr bool needs_exact_operands() {
    using Left = decltype(E::a);
    using Right = decltype(E::b);
    if (Applies<E, op::FloorDivide, op::Remainder>) return Left::kind.whole;
    if (!Left::kind.whole || !Right::kind.whole) return false;
    const bool has_constant = std::same_as<Left, Constant> || std::same_as<Right, Constant>;
    if (Applies<E, op::Less, op::LessEqual>) return !(has_constant && reads_tensors<E>());
    if (Applies<E, op::Subtract>) return !(reads_tensors<Left>() && reads_tensors<Right>() && E::kind.differentiable);
    return Applies<E, op::Equal> || (Applies<E, op::Add> && !reads_tensors<E>());
  }

  /// Rounding cannot change how a large number compares with a small one. So the side without tensors is measured
  /// first, and tensors are seldom read.
  template <class E>
  void check_operands(const E& e) const {
    double size = 0;
    if constexpr (Applies<E, op::FloorDivide, op::Remainder>) {
      size = largest(e.a);
    } else if constexpr (reads_tensors<decltype(E::b)>()) {
      size = largest(e.a) < limit ? 0 : largest(e.b);
    } else {
      size = largest(e.b) < limit ? 0 : largest(e.a);
    }
    if (size >= limit) refuse(E::Operation::name, size, reads_tensors<E>());
  }

  [[noreturn]] static void refuse(const char* operation, double size, bool of_tensors) {
    fail("attention: the mask applies ", operation, " to numbers as large as ", size, ", but from 2^", digits,
         " on this precision cannot tell whole numbers apart. ",
         of_tensors ? "Number ids with document_ids, and count times from the first"
                    : "Write it with pos::offset, or with parts that each read only the query or only the key");
  }

  /// The greatest magnitude, or 0 if that is unknown. Tables and matrices of pairs are not read.
  template <class E>
  double largest(const E& e) const {
    const auto ranges = map_leaves(e, [&]<class Leaf>(const Leaf& leaf) {
      if constexpr (!reads_tensors<Leaf>()) {
        return BoundsOnly{leaf.bounds(region_)};
      } else if constexpr (LooksUp<Leaf> || Leaf::varies == Varies::by_pair) {
        return BoundsOnly{{0, 0}};
      } else {
        return BoundsOnly{{0, greatest_id<B>(leaf.values)}};
      }
    });
    const Interval all = bounds(ranges, region_);
    return all.known() ? std::max(-all.low, all.high) : 0;
  }

  Region region_;
};

/// A region with all positions and offsets of a call.
template <class S>
Region enclosing_region(const AttentionArguments<S>& call) {
  const Index length = std::max({call.queries.longest(), call.keys.longest(), Index{1}});
  return {{.sequence = call.queries.count(), .head = call.heads, .length = length}, length, length};
}

template <class S>
Region enclosing_region(const StepArguments<S>& call) {
  Index keys = 1;
  for (Index i = 0; i < call.q.rows; ++i) keys = std::max(keys, std::ssize(call.table->of(i)));
  const Site first{.sequence = call.q.rows,
                   .head = call.heads,
                   .query = call.position,
                   .key = call.first_key,
                   .length = std::max(call.position + 1, keys)};
  return {first, 1, keys};
}

/// Returns the bound mask, if its numbers can be what it takes them for.
template <Backend B, class M, class Call>
M with_values_checked(const M& mask, [[maybe_unused]] const Call& call) {
  if constexpr (ValueCheck<B>::template applies_to<M>()) ValueCheck<B>{enclosing_region(call)}(mask);
  return mask;
}

}  // namespace maskattn::detail

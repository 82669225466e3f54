// A sigmoid of a sum whose terms each depend on one thing, such as the query or the offset, needs no exp for each pair:
// sigmoid(a + b) = 1 / (1 + exp(-a) exp(-b)), and a tile has few values of a and of b.
#pragma once

#include <algorithm>

#include "maskattn/expr/arithmetic.hpp"
#include "maskattn/mask/site.hpp"

namespace maskattn::detail {

template <class E>
inline constexpr bool separable = requires { requires E::varies != Varies::by_pair; };
template <class A, class B>
inline constexpr bool separable<Binary<op::Add, A, B>> = separable<A> && separable<B>;

/// A term that a kernel precomputes as exp(-value), the odds against. Its gradient is still that of the value.
template <class Leaf>
struct Odds : Leaf {
  static constexpr bool as_odds = true;
};

namespace op {
/// The sigmoid of a sum of `Odds`. Only a tag: its specialisation of `Parts` evaluates it.
struct SigmoidOfOdds {};
}  // namespace op

template <class Sum>
auto sigmoid_of_odds(const Sum& sum) {
  return node<op::SigmoidOfOdds>(map_leaves(sum, []<class Leaf>(const Leaf& leaf) { return Odds<Leaf>{leaf}; }));
}

template <class Sum, class At>
MASKATTN_INLINE auto product_of_odds(const Sum& sum, const At& at) {
  if constexpr (BinaryNode<Sum>) {
    return product_of_odds(sum.a, at) * product_of_odds(sum.b, at);
  } else {
    return sum.load(at);
  }
}

/// This sigmoid multiplies the weight instead of adding to the score, so the softmax's max subtraction cannot keep it
/// from underflowing. Where `sum_is_small`, it is at least about exp(-24), so a product of this many is safe.
inline constexpr int most_sigmoids_of_odds = 3;

template <class Sum>
MASKATTN_HOST_DEVICE bool sum_is_small(const Sum& sum, const Region& region) {
  double size = 0;
  for_each_leaf(sum, [&](const auto& leaf) {
    const Interval term = leaf.bounds(region);
    size += std::max(-term.low, term.high);
  });
  return size <= 24;
}

}  // namespace maskattn::detail

// The masks that weigh keys instead of hiding them. Gradients reach every variable that they are given.
#pragma once

#include <cmath>
#include <utility>

#include "maskattn/mask/denominator.hpp"
#include "maskattn/mask/lookup.hpp"
#include "maskattn/mask/operands.hpp"
#include "maskattn/mask/parts.hpp"
#include "maskattn/mask/static.hpp"

namespace maskattn {
namespace mask {

/// Adds `b` to the scores. It is [sequences, heads, queries, keys], or broadcasts to that.
template <Expression A>
auto bias(A b) {
  return exp(per_pair(std::move(b)));
}

/// ALiBi (Press et al. 2022): adds -slopes[h] |t - s| to the scores. `alibi_slopes` gives the usual ones.
template <Expression A>
auto alibi(A slopes) {
  return exp(-per_head(std::move(slopes)) * abs(pos::offset));
}

/// 1 up to the distance `reach`, and beyond it a weight that falls by the factor exp(-rates[h]) with each step.
template <Expression A>
auto fading(A rates, Index reach) {
  detail::require_at_least(0, reach, "mask::fading: the reach");
  return exp(-per_head(std::move(rates)) * relu(abs(pos::offset) - reach));
}

/// Adds table[buckets[reach + t - s], h] to the scores, as T5 does with `t5_buckets`.
template <Expression Table, Expression Buckets>
auto relative_bias(Table table, Buckets buckets) {
  return exp(lookup(std::move(table), per_offset(std::move(buckets))));
}

/// Adaptive span (Sukhbaatar et al. 2019): 1 up to the distance lengths[h], then a line that reaches 0 `ramp` further.
template <Expression A>
auto span(A lengths, double ramp) {
  detail::require(ramp > 0 && std::isfinite(ramp), "mask::span: the ramp is ", ramp,
                  ", but must be above 0 and finite");
  const auto to_ramp_end = per_head(std::move(lengths)) + ramp - abs(pos::offset);
  return (to_ramp_end > 0) * detail::node<detail::op::Moderate>(minimum(to_ramp_end / ramp, 1));
}

/// DMAN (Fan et al. 2021): sigmoid(a[t] + p[reach + t - s] + u[h]).
template <Expression A, Expression P, Expression U>
auto dynamic(A a, P p, U u) {
  return sigmoid(per_query(std::move(a)) + per_offset(std::move(p)) + per_head(std::move(u)));
}

/// `dynamic` with table[distances[t, s]] added inside the sigmoid. Distances past the table share its last row.
template <Expression A, Expression P, Expression U, Expression Table, Expression D>
auto learned_tree(A a, P p, U u, Table table, D distances) {
  return sigmoid(per_query(std::move(a)) + per_offset(std::move(p)) + per_head(std::move(u)) +
                 lookup(std::move(table), per_pair(std::move(distances))));
}

/// Gaussian localness (Yang et al. 2018): exp(-2 (s + 0.5 - centre[t])^2 / width[t]^2), so the deviation is half the
/// width. Key s covers s to s + 1, which makes a centre of T / 2 the middle of T keys. No width may be zero.
template <Expression Centre, Expression Width>
auto gaussian(Centre centre, Width width) {
  return exp(-2 * square((pos::key + 0.5 - per_query(std::move(centre))) / per_query(std::move(width))));
}

}  // namespace mask

// Logic is for predicates. These overloads turn a page of rejected candidates into one line.

template <MaskExpression A, MaskExpression B>
  requires(!Predicate<A> || !Predicate<B>)
constexpr A operator&&(A a, const B& /*b*/) {
  static_assert(Predicate<A> && Predicate<B>, "&& joins comparisons. To apply a soft mask and another, write a * b");
  return a;
}

template <MaskExpression A, MaskExpression B>
  requires(!Predicate<A> || !Predicate<B>)
constexpr A operator||(A a, const B& /*b*/) {
  static_assert(Predicate<A> && Predicate<B>, "|| joins comparisons. The union of soft masks is maximum(a, b)");
  return a;
}

}  // namespace maskattn

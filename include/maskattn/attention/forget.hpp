// The forget gate as a mask. Its running sum grows without end, so it is kept in two numbers, and a difference of two
// sums has all its digits at any distance from the start.
#pragma once

#include <algorithm>
#include <utility>

#include "maskattn/attention/in_context.hpp"
#include "maskattn/ops/cumsum.hpp"

namespace maskattn {
namespace detail {

/// The sum of both members, which are [rows, columns].
template <Backend B>
struct RunningSum {
  Var<B> rounded;
  Tensor<B> rest;
};

/// As a matrix. A gate of exactly zero would make all later sums infinite, and this one forgets as much.
template <Backend B>
Var<B> checked_log_gates(const Var<B>& x) {
  require(x.shape().rank() == 1 || x.shape().rank() == 2, "mask::forget: the gates have shape ", x.shape(),
          ", not [rows] or [rows, heads]");
  return reshape(maximum(x, -1000), {x.shape()[0], x.shape().rank() == 1 ? 1 : x.cols()});
}

template <Backend B>
RunningSum<B> running_sum(const Var<B>& x, const Sequences& given) {
  const Sequences sequences = given.over(x.rows(), "mask::forget");
  const Var<B> sum = cumsum(x, sequences);
  PoolVector<Token> previous(x.rows());
  for (Index i = 0; i < sequences.count(); ++i) {
    for (Index row = sequences.offset(i); row < sequences.offset(i + 1); ++row) {
      previous[row] = static_cast<Token>(std::max(row - 1, sequences.offset(i)));
    }
  }
  // What rounding has taken from each term. A sequence's first is its own sum, and has lost nothing.
  const auto later = Tensor<B>::generate({x.rows(), 1}, [&](Index row) { return previous[row] != row; });
  const Tensor<B> lost = later * (x.value() - (sum.value() - embedding(sum.value(), previous).value()));
  return {sum, cumsum(lost, sequences).value()};
}

/// One step of Kahan's summation.
template <Backend B>
RunningSum<B> running_sum(const Context<B>& context, const void* owner, const Var<B>& x) {
  require(!x.tracked(), "mask::forget: a step records nothing, so a tape's variable would get no gradient; ",
          "train on whole sequences");
  const auto halves = [&](const Tensor<B>& both) {
    return std::pair{both.slice(1, 0, x.cols()), both.slice(1, x.cols(), x.cols())};
  };
  const auto add = [&](const Tensor<B>& before) {
    const auto [sum, rest] = halves(before);
    auto now = Tensor<B>::empty(before.shape());
    auto [new_sum, new_rest] = halves(now);
    const auto term = x.value() + rest;
    new_sum.assign(sum + term);
    new_rest.assign(term - (sum + term - sum));
    return now;
  };
  const auto [sum, rest] = halves(carry<B>(context, owner, {x.rows(), 2 * x.cols()}, add));
  return {sum, rest};
}

/// Of whole sequences. A cache that is reading prompts keeps it as a step would.
template <Backend B>
RunningSum<B> running_sum(const Context<B>& context, const void* owner, const Var<B>& x, const Sequences& sequences) {
  RunningSum<B> sum = running_sum(x, sequences);
  if (context.prompt_cache == nullptr) return sum;
  auto both = Tensor<B>::empty({x.rows(), 2 * x.cols()});
  both.slice(1, 0, x.cols()).assign(sum.rounded.value());
  both.slice(1, x.cols(), x.cols()).assign(sum.rest);
  context.prompt_cache->keep_state(owner, both);
  return sum;
}

template <Backend B>
auto forgetting(const RunningSum<B>& c) {
  const auto between = per_query(c.rounded) - per_key(c.rounded) + (per_query(c.rest) + per_key(Tensor<B>(-c.rest)));
  return exp(between * where(pos::offset >= 0, 1, -1));
}

}  // namespace detail

namespace mask {

/// The Forgetting Transformer (Lin et al. 2025): the product of the gates after the key, up to the query's own.
/// `log_gates` are their logarithms, none above 0, as [rows] or [rows, heads]. Later keys fade in the same way.
template <TensorExpression E, class B = detail::BackendOf<E>>
auto forget(const E& log_gates, const Sequences& sequences = {}) {
  return detail::forgetting(detail::running_sum(detail::checked_log_gates<B>(log_gates), sequences));
}

/// The same in a sublayer. A cache or a stream keeps the product of the earlier gates under the name `owner`.
template <Backend B>
auto forget(const Context<B>& context, const void* owner, const detail::AnyVar<B>& log_gates,
            const Sequences& sequences) {
  const Var<B> x = detail::checked_log_gates(log_gates);
  return detail::forgetting(context.stepping() ? detail::running_sum(context, owner, x)
                                               : detail::running_sum(context, owner, x, sequences));
}

}  // namespace mask
}  // namespace maskattn

// Attention with its log-sum-exp, by which the results over separate sets of keys can be merged.
#pragma once

#include <limits>
#include <utility>

#include "maskattn/attention/attention.hpp"
#include "maskattn/ops/reshape.hpp"

namespace maskattn {

/// Gradients pass through both members.
template <Backend B = Cpu<float>>
struct PartialAttention {
  Var<B> y;
  /// The logarithm of what each query's weights were divided by, or minus infinity if it saw no key. It has the form of
  /// y with one number for each head: [rows, heads] for packed rows.
  Var<B> lse;
};

namespace detail {

/// `attend(held)` runs attention, in any of its forms, and returns y.
template <Backend B, class Attend>
PartialAttention<B> with_log_sum_exp(const AttentionSizes& sizes, HeldMask<B> held, const Attend& attend) {
  require(held.divides, no_denominator);
  const auto link = held.lse = make_pooled<LseLink<B>>();
  const Var<B> y = attend(held);
  // This adjoint runs before that of y, and leaves the work to it.
  const auto adjoint = [y, link, sizes](const Tensor<B>& d_lse) {
    link->gradient = sizes.for_kernel(d_lse);
    if (!gradient_of(y)->filled()) gradient_of(y)->zeroed();
  };
  return {y, Recorder(y).result("log-sum-exp", log_sum_exp(sizes, link->statistics), adjoint)};
}

}  // namespace detail

inline namespace MASKATTN_ISA {

/// `attention`, with the log-sum-exp of each query's scores as a second output.
template <class Q, class K, class V, class M = detail::FullFormula>
auto attention_with_lse(Q&& q, K&& k, V&& v, const M& mask = {}, const AttentionOptions& options = {}) {
  const auto in = detail::as_inputs(std::forward<Q>(q), std::forward<K>(k), std::forward<V>(v));
  using B = typename decltype(in)::value_type::backend_type;
  return detail::with_log_sum_exp(
      {in[0].shape(), in[1].shape(), in[2].shape(), options}, detail::hold_for_training<B>(detail::as_mask(mask)),
      [&](const detail::HeldMask<B>& held) { return detail::held_attention(in[0], in[1], in[2], held, options); });
}

}  // namespace MASKATTN_ISA

/// The attention of the same queries over the keys of both parts, as if it had been one call.
template <Backend B>
PartialAttention<B> merge_attention(const PartialAttention<B>& a, const PartialAttention<B>& b) {
  const Index rows = a.lse.shape().size();
  detail::require(a.y.shape() == b.y.shape() && a.lse.shape() == b.lse.shape() &&
                      (rows == 0 ? a.y.shape().size() == 0 : a.y.shape().size() % rows == 0),
                  "merge_attention: the outputs have shapes ", a.y.shape(), " and ", b.y.shape(),
                  ", and their log-sum-exps ", a.lse.shape(), " and ", b.lse.shape(),
                  "; both parts must be of the same queries");
  constexpr double nothing = -std::numeric_limits<double>::infinity();
  const auto larger = maximum(a.lse.value(), b.lse.value());
  const Tensor<B> shift = where(larger == nothing, 0, larger);
  const Var<B> mass_a = exp(a.lse - shift);
  const Var<B> mass_b = exp(b.lse - shift);
  const Var<B> mass = mass_a + mass_b;

  const Index width = rows == 0 ? 0 : a.y.shape().size() / rows;
  const auto share = [&](const Var<B>& part) { return reshape(where(mass == 0, 0, part / mass), {rows, 1}); };
  const Var<B> y = share(mass_a) * reshape(a.y, {rows, width}) + share(mass_b) * reshape(b.y, {rows, width});
  return {reshape(y, a.y.shape()), where(mass == 0, nothing, shift + log(mass))};
}

}  // namespace maskattn

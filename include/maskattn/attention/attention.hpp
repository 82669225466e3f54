// Attention under a mask, with gradients for q, k, v and every variable in the mask.
#pragma once

#include <array>
#include <type_traits>
#include <utility>

#include "maskattn/attention/pass.hpp"

namespace maskattn {
namespace detail {

template <Backend B>
Var<B> held_attention(const Var<B>& q, const Var<B>& k, const Var<B>& v, const HeldMask<B>& mask,
                      const AttentionOptions& options) {
  const AttentionSizes sizes(q.shape(), k.shape(), v.shape(), options);
  const auto y = Tensor<B>::empty(sizes.output());
  ForwardRecord<B> forward(sizes, y, {q.value(), k.value(), v.value()}, mask, options);

  Recorder recorder(q, k, v);
  for (const HeldTensor<B>& leaf : mask.tensors) recorder.watch(leaf.source);
  if (!recorder.recording()) return recorder.constant(y);
  forward.keep(Borrowed::compared);
  const auto kernel = mask.kernels.backward;
  auto adjoint = [inputs = std::array{q, k, v}, kernel, lse = mask.lse,
                  record = std::move(forward)](const Tensor<B>& dy) {
    // Fresh tensors, since one variable may be q, k and v at once.
    std::array<Tensor<B>, 3> d;
    for (int i = 0; i < 3; ++i) {
      if (inputs[i].tracked()) d[i] = Tensor<B>::empty(inputs[i].shape());
    }
    record.backward(kernel, dy, lse != nullptr ? lse->gradient : Tensor<B>(), d[0], d[1], d[2]);
    for (int i = 0; i < 3; ++i) {
      if (d[i].defined()) gradient_of(inputs[i])->absorb(d[i]);
    }
  };
  return recorder.result("attention", y, std::move(adjoint));
}

template <Backend B>
Tensor<B> held_weights(const Tensor<B>& q, const Tensor<B>& k, const HeldMask<B>& mask,
                       const AttentionOptions& options) {
  const AttentionSizes sizes(q.shape(), k.shape(), k.shape(), options);
  auto call = describe_call(sizes, q.view(), k.view(), k.view(), mask, options);
  auto weights = Tensor<B>::zeros(sizes.weights(call.keys.longest()));
  if (weights.size() == 0) return weights;
  const auto like_y =
      q.shape().rank() == 4 ? weights : weights.reshape(q.shape().with(-1, call.heads * weights.cols()));
  call.y = sizes.query_side(to_write(like_y));
  mask.kernels.weights(mask, call);
  return weights;
}

/// [rows, heads]: the position of each query's key with the highest score, in packed rows. No mask applies.
template <Backend B>
Tensor<B> best_keys(const Tensor<B>& q, const Tensor<B>& k, const AttentionOptions& options) {
  const AttentionSizes sizes(q.shape(), k.shape(), k.shape(), options);
  auto call = describe_call(sizes, q.view(), k.view(), k.view(), hold<B>(mask::full, {}), options);
  auto best = Tensor<B>::empty({q.rows(), call.heads});
  call.y = sizes.query_side(to_write(best));
  B::best_keys(call);
  return best;
}

}  // namespace detail

// Given Eigen matrices or views, these choose `Cpu` themselves.
inline namespace MASKATTN_ISA {

/// For each head, y = S v with S[t, s] = M[t, s] exp(q_t . k_s scale) / (the sum of that over s). S is never stored.
///
/// q, k and v are tensors, variables, views or Eigen matrices, with any strides: packed rows or [batch, rows, columns]
/// with the heads side by side in the columns, or four axes in the order of `AttentionOptions::layout`. y has the form
/// of q. A query that sees no key gives zeros, and a key whose mask is zero cannot leak, even if it is NaN.
template <class Q, class K, class V, class M = detail::FullFormula>
auto attention(Q&& q, K&& k, V&& v, const M& mask = {}, const AttentionOptions& options = {}) {
  const auto in = detail::as_inputs(std::forward<Q>(q), std::forward<K>(k), std::forward<V>(v));
  using B = typename decltype(in)::value_type::backend_type;
  return detail::held_attention(in[0], in[1], in[2], detail::hold_for_training<B>(detail::as_mask(mask)), options);
}

/// The weights S that `attention` uses with the same arguments, as a tensor. It has the form of y with an axis for the
/// heads and a column for each key of the longest sequence: [rows, heads, keys] for packed rows.
template <class Q, class K, class M = detail::FullFormula>
auto attention_weights(Q&& q, K&& k, const M& mask = {}, const AttentionOptions& options = {}) {
  const auto queries = detail::as_input(std::forward<Q>(q)).value();
  const auto keys = detail::as_input(std::forward<K>(k)).value();
  using B = typename decltype(queries)::backend_type;
  using Kernels = detail::KernelsOf<B, decltype(detail::as_mask(mask))>;
  const auto held = detail::hold<B>(detail::as_mask(mask), {.weights = Kernels::weights});
  return detail::held_weights(queries, keys, held, options);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn

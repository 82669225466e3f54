// Attention under a mask, with gradients for q, k, v and every variable in the mask.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <type_traits>
#include <utility>

#include "maskattn/autodiff/dropout.hpp"
#include "maskattn/autodiff/mask_binding.hpp"

namespace maskattn {

struct AttentionOptions {
  Index heads = 1;
  Sequences sequences{};      ///< Of the queries. By default all rows are one sequence.
  Sequences key_sequences{};  ///< By default the same as `sequences`.
  bool causal = false;        ///< The same as multiplying the mask by `mask::causal`, and `pos::length` is t + 1.
  Align align = Align::end;
  std::optional<double> scale{};  ///< Of q . k. By default one over the root of a head's width.
  Dropout dropout{};              ///< On the weights.
};

namespace detail {

/// A tensor expression as it is, or a `View` or an Eigen matrix borrowed.
template <class X>
auto as_var(X&& x) {
  if constexpr (StridedMatrix<X> || requires { View(x); }) {
    return Var(Tensor<Cpu<std::remove_cvref_t<decltype(*x.data())>>>::borrow(std::forward<X>(x)));
  } else {
    static_assert(TensorExpression<std::remove_cvref_t<X>>,
                  "attention takes a Tensor, a Var, a View or an Eigen matrix");
    return Var(x);
  }
}

template <class B, class S = typename B::Scalar>
AttentionInputs<S> checked_inputs(const Tensor<B>& q, const Tensor<B>& k, const Tensor<B>& v,
                                  const AttentionOptions& options) {
  const Index heads = options.heads;
  require(q.shape().rank() == 2 && k.shape().rank() == 2 && v.shape().rank() == 2, "attention: q, k and v have shapes ",
          q.shape(), ", ", k.shape(), " and ", v.shape(), "; each must be [rows, heads x width]");
  require(k.rows() == v.rows(), "attention: k has ", k.rows(), " rows but v has ", v.rows(),
          "; each key needs one value");
  require(q.cols() == k.cols(), "attention: q has ", q.cols(), " columns but k has ", k.cols());
  require(heads > 0 && q.cols() > 0 && v.cols() > 0 && q.cols() % heads == 0 && v.cols() % heads == 0,
          "attention: the ", q.cols(), " columns of q and the ", v.cols(), " of v do not divide into ", heads,
          " heads");
  const Index width = q.cols() / heads;
  const auto scale = static_cast<S>(options.scale.value_or(1 / std::sqrt(static_cast<double>(width))));
  return {q.view().matrix(), k.view().matrix(), v.view().matrix(), heads, scale, options.causal};
}

inline std::pair<Sequences, Sequences> checked_sequences(const AttentionOptions& options, Index queries, Index keys) {
  const Sequences& of_keys = options.key_sequences.specified() ? options.key_sequences : options.sequences;
  std::pair both{options.sequences.over(queries, "attention: q"), of_keys.over(keys, "attention: k")};
  require(both.first.count() == both.second.count(), "attention: ", both.first.count(), " sequences of queries but ",
          both.second.count(), " of keys");
  return both;
}

/// The kernel gets fresh tensors to add to, since one variable may be q, k and v at once, or two leaves of the mask.
template <class B, class Held>
void attention_backward(const AttentionArguments<typename B::Scalar>& call, const std::array<Var<B>, 3>& inputs,
                        Held mask, const Tensor<B>& dy) {
  const auto fresh = [](const Var<B>& x) { return x.tracked() ? Tensor<B>::zeros(x.shape()) : Tensor<B>(); };
  const auto matrix = [](Tensor<B>& d) {
    return d.defined() ? d.mutable_view().matrix() : MatrixView<typename B::Scalar>{};
  };
  const auto hand_over = [](const Var<B>& x, const Tensor<B>& d) {
    if (d.defined()) gradient_of(x)->absorb(d);
  };
  std::array d{fresh(inputs[0]), fresh(inputs[1]), fresh(inputs[2])};
  for_each_operand(mask, [&](auto& leaf) { leaf.gradient = fresh(leaf.source); });
  B::attention_backward(call, bind_mask(mask), {dy.view().matrix(), matrix(d[0]), matrix(d[1]), matrix(d[2])});
  for (int i = 0; i < 3; ++i) hand_over(inputs[i], d[i]);
  for_each_operand(mask, [&](const auto& leaf) { hand_over(leaf.source, leaf.gradient); });
}

template <class B, class Held>
Var<B> held_attention(const Var<B>& q, const Var<B>& k, const Var<B>& v, const Held& mask,
                      const AttentionOptions& options) {
  const auto inputs = checked_inputs(q.value(), k.value(), v.value(), options);
  const auto [queries, keys] = checked_sequences(options, q.rows(), k.rows());
  check(options.dropout, "attention");
  check_operands(mask, {queries.count(), options.heads, q.rows(), k.rows(), queries.longest(), keys.longest()});

  auto y = Tensor<B>::empty({q.rows(), v.cols()});
  auto statistics = Tensor<B>::empty({2, options.heads, q.rows()});
  const AttentionArguments<typename B::Scalar> call{inputs,
                                                    queries,
                                                    keys,
                                                    options.align,
                                                    options.dropout,
                                                    y.mutable_view().matrix(),
                                                    statistics.mutable_view().data()};
  B::attention(call, bind_mask(mask));

  Recorder recorder(q, k, v);
  for_each_operand(mask, [&](const auto& leaf) { recorder.watch(leaf.source); });
  return recorder.result(y, [=, held = std::array{y, statistics}](const Tensor<B>& dy) {
    attention_backward<B>(call, {q, k, v}, mask, dy);
  });
}

}  // namespace detail

/// For each head, y = S v with S[t, s] = M[t, s] exp(q_t . k_s scale) / (the sum of that over s). S is never stored.
///
/// q, k and v are tensors, variables, views or Eigen matrices of packed rows, with the heads side by side in the
/// columns. A query that sees no key gives zeros, and a key whose mask is zero cannot leak, even if it is NaN.
template <class Q, class K, class V, class M = std::remove_const_t<decltype(mask::full)>>
auto attention(Q&& q, K&& k, V&& v, const M& mask = {}, const AttentionOptions& options = {}) {
  static_assert(
      MaskExpression<M>,
      "a mask is a formula of pos:: and per_ leaves. A dense one is per_pair(keep) != 0, or exp(per_pair(bias))");
  const auto queries = detail::as_var(std::forward<Q>(q));
  using B = typename decltype(queries)::backend_type;
  return detail::held_attention<B>(queries, detail::as_var(std::forward<K>(k)), detail::as_var(std::forward<V>(v)),
                                   detail::hold<B>(mask), options);
}

/// The weights S that `attention` uses with the same arguments, as [queries, heads, keys of the longest sequence]. They
/// are its output for one-hot values, which costs O(T^3): this is for looking at, not for training.
template <class Q, class K, MaskExpression M>
auto attention_weights(Q&& q, K&& k, const M& mask, const AttentionOptions& options = {}) {
  const auto queries = detail::as_var(std::forward<Q>(q)).value();
  const auto keys = detail::as_var(std::forward<K>(k)).value();
  using T = std::remove_const_t<decltype(keys)>;
  detail::checked_inputs(queries, keys, keys, options);
  const Sequences sequences = detail::checked_sequences(options, queries.rows(), keys.rows()).second;
  const Shape shape{queries.rows(), options.heads, sequences.longest()};
  if (shape.size() == 0) return T::empty(shape);

  std::vector<typename T::Scalar> one_hot(keys.rows() * options.heads * shape.cols());
  for (Index i = 0; i < sequences.count(); ++i) {
    for (Index n = 0; n < sequences.length(i) * options.heads; ++n) {
      one_hot[(sequences.offset(i) * options.heads + n) * shape.cols() + n / options.heads] = 1;
    }
  }
  const T values({keys.rows(), options.heads * shape.cols()}, one_hot);
  return attention(queries, keys, values, mask, options).value().reshape(shape);
}

}  // namespace maskattn

// Attention without a tape: forward into the caller's memory, and backward into more of it.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include "maskattn/attention/destination.hpp"
#include "maskattn/attention/inputs.hpp"
#include "maskattn/attention/mask_binding.hpp"
#include "maskattn/attention/options.hpp"
#include "maskattn/ops/dropout.hpp"

namespace maskattn {
namespace detail {

/// A checked call, without its outputs.
template <class S, Backend B>
AttentionArguments<S> describe_call(const AttentionSizes& sizes, const View<const S>& q, const View<const S>& k,
                                    const View<const S>& v, const HeldMask<B>& mask, const AttentionOptions& options) {
  const bool same = !options.key_sequences.specified();
  const Sequences queries = sizes.sequences(q.shape(), options.sequences, "attention: q");
  const Sequences keys = sizes.sequences(k.shape(), same ? options.sequences : options.key_sequences, "attention: k");
  require(queries.count() == keys.count(), "attention: ", queries.count(), " sequences of queries but ", keys.count(),
          " of keys");
  check(options.dropout, "attention");
  mask.check(mask, {queries.count(), sizes.heads(), queries.rows(), keys.rows(), queries.longest(), keys.longest()});
  AttentionInputs<S> inputs = sizes.inputs(q, k, v, options);
  inputs.denominator = mask.denominator(sizes.heads());
  return {inputs, queries, keys, options.align, options.dropout};
}

inline constexpr const char* no_denominator = "attention: an unnormalized mask has no log-sum-exp";

/// A forward pass that has run, with all that its backward pass reads.
template <Backend B>
class ForwardRecord {
 public:
  using T = Tensor<B>;

  /// Writes y. `inputs` are q, k and v.
  ForwardRecord(const AttentionSizes& sizes, const T& y, const std::array<T, 3>& inputs, HeldMask<B> held,
                const AttentionOptions& options);

  /// Before the call returns, if a backward pass may follow: copies what may be a temporary, and guards the rest.
  void keep(Borrowed borrowed);

  /// An undefined gradient is not wanted. `d_lse` is [heads, queries], or undefined.
  void backward(decltype(MaskKernels<B>::backward) kernel, const T& dy, const T& d_lse, const T& dq, const T& dk,
                const T& dv) const;

  const AttentionSizes& sizes() const { return sizes_; }
  const T& statistics() const {
    require(mask_.divides, no_denominator);
    return statistics_;
  }

 private:
  MemoryInUse inputs_in_use() const;

  AttentionSizes sizes_;
  T q_;
  T k_;
  T v_;
  T y_;
  HeldMask<B> mask_;
  AttentionArguments<typename B::Scalar> call_;
  T statistics_;
  Precision precision_ = PrecisionScope<B>::current();
  std::shared_ptr<Guards> guards_;
};

template <Backend B>
MemoryInUse ForwardRecord<B>::inputs_in_use() const {
  MemoryInUse memory;
  memory.reads("q", footprint(q_));
  memory.reads("k", footprint(k_));
  memory.reads("v", footprint(v_));
  for (const HeldTensor<B>& leaf : mask_.tensors) memory.reads("a tensor of the mask", footprint(leaf.source.value()));
  return memory;
}

template <Backend B>
ForwardRecord<B>::ForwardRecord(const AttentionSizes& sizes, const T& y, const std::array<T, 3>& inputs,
                                HeldMask<B> held, const AttentionOptions& options)
    : sizes_(sizes),
      q_(inputs[0]),
      k_(inputs[1]),
      v_(inputs[2]),
      mask_(std::move(held)),
      call_(describe_call(sizes, q_.view(), k_.view(), v_.view(), mask_, options)),
      statistics_(T::empty({2, call_.heads, call_.q.rows})) {
  require(y.defined(), "attention: y has no memory");
  MemoryInUse memory = inputs_in_use();
  Destination<B> out("y", y, sizes.output(), memory);
  y_ = out.tensor();
  call_.y = sizes.query_side(out.view());
  call_.statistics = to_write(statistics_).data();
  mask_.kernels.forward(mask_, call_);
  out.deliver();
  if (mask_.lse != nullptr) mask_.lse->statistics = statistics_;
}

template <Backend B>
void ForwardRecord<B>::keep(Borrowed borrowed) {
  guards_ = make_pooled<Guards>();
  for (const auto& [name, x] : {std::pair{"q", &q_}, {"k", &k_}, {"v", &v_}, {"y", &y_}}) {
    if (Access::state(*x).buffer->kind == Buffer::Kind::temporary) *x = x->clone();
    guards_->add(*x, name, borrowed);
  }
  for (const HeldTensor<B>& leaf : mask_.tensors) guards_->add(leaf.source.value(), "a tensor of the mask", borrowed);
  call_.q = sizes_.query_side(q_.view());
  call_.k = sizes_.key_side(k_.view());
  call_.v = sizes_.key_side(v_.view());
  call_.y = sizes_.query_side(Access::state(y_).view);
}

template <Backend B>
void ForwardRecord<B>::backward(decltype(MaskKernels<B>::backward) kernel, const T& dy, const T& d_lse, const T& dq,
                                const T& dk, const T& dv) const {
  require(dy.shape() == y_.shape(), "attention: dy has shape ", dy.shape(), ", not ", y_.shape());
  guards_->check("attention");
  MemoryInUse memory = inputs_in_use();
  memory.reads("y", footprint(y_));
  memory.reads("dy", footprint(dy));
  Destination<B> of_q("dq", dq, q_.shape(), memory);
  Destination<B> of_k("dk", dk, k_.shape(), memory);
  Destination<B> of_v("dv", dv, v_.shape(), memory);
  memory.writes_gradients_of(mask_);

  const PrecisionScope<B> scope(precision_);
  AttentionGradients<typename B::Scalar> d{sizes_.query_side(dy.view())};
  if (of_q.wanted()) d.q = sizes_.query_side(of_q.view());
  if (of_k.wanted()) d.k = sizes_.key_side(of_k.view());
  if (of_v.wanted()) d.v = sizes_.key_side(of_v.view());
  if (d_lse.defined()) d.lse = d_lse.view().data();
  HeldMask<B> held = mask_;
  held.kernels.backward = kernel;
  differentiate_mask(std::move(held), call_, d, {sizes_, statistics_, y_, dy, d_lse});
  for (auto* each : {&of_q, &of_k, &of_v}) each->deliver();
}

}  // namespace detail

/// A forward pass that has run, with the two numbers for each query and head that its backward pass needs. Use `auto`
/// for it. `backward` throws if a tensor among q, k, v, y and the mask's has been written to since. It cannot see a
/// write to raw memory or to an Eigen matrix.
template <Backend B, class Kernels>
class AttentionPass {
 public:
  /// Overwrites dq, dk and dv, and the mask's `with_gradient` tensors. Pass `nullptr` for one that is not wanted.
  /// `d_lse` is the gradient of `lse()`, if that has one.
  template <class DY, class DQ, class DK, class DV, class DLse = std::nullptr_t>
  void backward(DY&& dy, DQ&& dq, DK&& dk, DV&& dv, DLse&& d_lse = nullptr) const {
    Tensor<B> of_lse = optional(std::forward<DLse>(d_lse));
    if (of_lse.defined()) of_lse = record_.sizes().for_kernel(of_lse);
    record_.backward(Kernels::backward, detail::as_tensor(std::forward<DY>(dy)), of_lse, optional(std::forward<DQ>(dq)),
                     optional(std::forward<DK>(dk)), optional(std::forward<DV>(dv)));
  }

  /// The log-sum-exp, as `attention_with_lse` gives it.
  Tensor<B> lse() const { return detail::log_sum_exp(record_.sizes(), record_.statistics()); }

 private:
  friend detail::Access;

  explicit AttentionPass(detail::ForwardRecord<B> record) : record_(std::move(record)) {
    record_.keep(detail::Borrowed::trusted);
  }

  template <class X>
  static Tensor<B> optional([[maybe_unused]] X&& x) {
    if constexpr (std::is_null_pointer_v<std::remove_cvref_t<X>>) {
      return {};
    } else {
      return detail::as_tensor(std::forward<X>(x));
    }
  }

  detail::ForwardRecord<B> record_;
};

inline namespace MASKATTN_ISA {

/// `attention` without a tape. It writes y, and returns what the backward pass needs:
///
///     auto pass = attention_into(y, q, k, v, mask::causal);
///     pass.backward(dy, dq, dk, dv);
///
/// Each is a tensor, a `View` or an Eigen matrix, with any strides. An output that overlaps anything is an error.
template <class Y, class Q, class K, class V, class M = detail::FullFormula>
auto attention_into(Y&& y, Q&& q, K&& k, V&& v, const M& mask = {}, const AttentionOptions& options = {}) {
  const std::array inputs{detail::as_tensor(detail::as_input(std::forward<Q>(q))),
                          detail::as_tensor(detail::as_input(std::forward<K>(k))),
                          detail::as_tensor(detail::as_input(std::forward<V>(v)))};
  using B = typename decltype(inputs)::value_type::backend_type;
  using Kernels = detail::KernelsOf<B, decltype(detail::as_mask(mask))>;
  auto held = detail::hold<B>(detail::as_mask(mask), {.forward = Kernels::forward});
  for (const auto& leaf : held.tensors) {
    detail::require(!leaf.source.tracked(),
                    "attention_into records nothing, so the mask's variable would get no gradient; use with_gradient");
  }
  const detail::AttentionSizes sizes(inputs[0].shape(), inputs[1].shape(), inputs[2].shape(), options);
  return detail::Access::make<AttentionPass<B, Kernels>>(
      detail::ForwardRecord<B>(sizes, detail::as_tensor(std::forward<Y>(y)), inputs, std::move(held), options));
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn

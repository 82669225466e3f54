// Attention as a context asks for it: over whole sequences, in a step of decoding, or in a frame of a stream.
#pragma once

#include <type_traits>

#include "maskattn/attention/cache.hpp"
#include "maskattn/attention/partial.hpp"
#include "maskattn/attention/stream.hpp"

namespace maskattn {

/// The position of each sequence's first row: 0, unless a cache or a stream has seen earlier ones.
template <Backend B>
Index first_position(const Context<B>& context) {
  if (context.cache != nullptr) return context.cache->position();
  return context.stream != nullptr ? context.stream->position() : 0;
}

/// State that passes from one step to the next, in a cache or a stream. It keeps and returns `next(before)`. `before`
/// has this shape, with a row for each of the step's rows, and is zero in the first step.
template <Backend B>
Tensor<B> carry(const Context<B>& context, const void* owner, const Shape& shape,
                std::type_identity_t<detail::FunctionRef<Tensor<B>(const Tensor<B>&)>> next) {
  detail::require(context.stepping(), "carry: the context has neither a cache nor a stream");
  detail::require(shape.rank() == 2, "carry: the shape is ", shape, ", not [rows, columns]");
  const auto checked = [&](const Tensor<B>& before) {
    Tensor<B> now = next(before);
    detail::require(now.shape() == shape, "carry: the new state has shape ", now.shape(), ", not ", shape);
    return now;
  };
  return context.cache != nullptr ? context.cache->carry(owner, shape, checked)
                                  : context.stream->carry(owner, shape, checked);
}

/// Where a cache or a stream keeps the keys and values of one call of self-attention.
struct Past {
  const void* owner;  ///< Any address that no other call of the model uses, such as that of a member.
  Index window = 0;   ///< If not 0, a query sees only itself and the `window - 1` rows before, as a stream needs.
};

namespace detail {

/// A parameter that takes whatever converts to a `Var`, such as a formula.
template <class B>
using AnyVar = std::type_identity_t<Var<B>>;

/// With every kernel, since the context decides at run time which one is needed.
template <Backend B, class M>
HeldMask<B> hold_for_any_context(const M& mask) {
  using Kernels = KernelsOf<B, M>;
  return hold<B>(mask, {Kernels::forward, Kernels::backward, Kernels::weights, Kernels::step});
}

/// A step keeps its rows of k and v under the name `owner`. `window` is the mask's, or 0 if it has none.
template <Backend B>
Var<B> attend_to_self(const Context<B>& context, const void* owner, Index window, const Var<B>& q, const Var<B>& k,
                      const Var<B>& v, const HeldMask<B>& mask, const AttentionOptions& options) {
  if (context.cache != nullptr) return context.cache->attend_to_past(owner, q, k, v, mask, options);
  if (context.stream != nullptr) return context.stream->attend(owner, window, q, k, v, mask, options);
  if (context.prompt_cache != nullptr) context.prompt_cache->keep_keys(owner, k, v, mask, options);
  return held_attention(q, k, v, mask, options);
}

/// k and v hold the whole memory in every step, so a stream has nothing to keep.
template <Backend B>
Var<B> attend_to_memory(const Context<B>& context, const Var<B>& q, const Var<B>& k, const Var<B>& v,
                        const HeldMask<B>& mask, const AttentionOptions& options) {
  if (context.cache != nullptr) return context.cache->attend_to_source(q, k, v, mask, options);
  return held_attention(q, k, v, mask, options);
}

template <Backend B>
Tensor<B> best_keys_in_memory(const Context<B>& context, const Tensor<B>& q, const Tensor<B>& k,
                              const AttentionOptions& options) {
  if (context.cache != nullptr) return context.cache->best_keys_in_source(q, k, options);
  return best_keys(q, k, options);
}

template <Backend B, MaskExpression M>
HeldMask<B> hold_within(const Past& past, const M& formula) {
  require_at_least(0, past.window, "attention: the window");
  return hold_for_any_context<B>(formula * (pos::offset < (past.window > 0 ? past.window : Index{1} << 62)));
}

template <Backend B>
AttentionOptions options_within(const Context<B>& context, const Past& past, AttentionOptions options) {
  options.causal = options.causal || past.window > 0;
  if (options.computed_pairs == nullptr) options.computed_pairs = context.computed_pairs;
  return options;
}

}  // namespace detail

/// Self-attention for a sublayer of your own: over whole sequences, or one step through the context's cache or stream.
/// q, k and v are packed rows.
template <Backend B, MaskExpression M>
Var<B> attention(const Context<B>& context, const Past& past, const detail::AnyVar<B>& q, const detail::AnyVar<B>& k,
                 const detail::AnyVar<B>& v, const M& mask, const AttentionOptions& options) {
  return detail::attend_to_self(context, past.owner, past.window, q, k, v, detail::hold_within<B>(past, mask),
                                detail::options_within(context, past, options));
}

/// The same with the log-sum-exp.
template <Backend B, MaskExpression M>
PartialAttention<B> attention_with_lse(const Context<B>& context, const Past& past, const detail::AnyVar<B>& q,
                                       const detail::AnyVar<B>& k, const detail::AnyVar<B>& v, const M& mask,
                                       const AttentionOptions& options) {
  const auto attend = [&](const detail::HeldMask<B>& held) {
    return detail::attend_to_self(context, past.owner, past.window, q, k, v, held,
                                  detail::options_within(context, past, options));
  };
  return detail::with_log_sum_exp({q.shape(), k.shape(), v.shape(), options}, detail::hold_within<B>(past, mask),
                                  attend);
}

}  // namespace maskattn

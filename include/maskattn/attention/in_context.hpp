// Attention as a context asks for it: over whole sequences, in a step of decoding, or in a frame of a stream.
#pragma once

#include "maskattn/attention/cache.hpp"
#include "maskattn/attention/stream.hpp"

namespace maskattn::detail {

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

}  // namespace maskattn::detail

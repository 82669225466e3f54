// What an attention sublayer shows of its pass, to whoever asks through the `Context`.
#pragma once

#include <functional>
#include <string>

#include "maskattn/autodiff/tensor.hpp"
#include "maskattn/core/function_ref.hpp"
#include "maskattn/core/sequences.hpp"

namespace maskattn {

namespace detail {

/// A tensor that is computed on request, from a pass that is still running. So it cannot be copied.
template <Backend B>
struct OnRequest : FunctionRef<Tensor<B>()> {
  using FunctionRef<Tensor<B>()>::FunctionRef;
  OnRequest(const OnRequest&) = delete;
  OnRequest& operator=(const OnRequest&) = delete;
};

}  // namespace detail

/// It lasts for the observer's call, and cannot be copied. Both tensors are computed on request, and are [rows of the
/// queries, heads, keys of the longest sequence], with zeros past the end of a query's own keys.
template <Backend B = Cpu<float>>
struct ObservedAttention {
  const std::string& sublayer;  ///< As in its parameters' names, such as "encoder.layers.0.1".
  const std::string& kind;      ///< As in a stack, such as "dman".
  bool cross;
  const Sequences& queries;
  const Sequences& keys;
  detail::OnRequest<B> weights;  ///< After dropout, if that is on.
  detail::OnRequest<B> mask;     ///< The weights if all scores were equal: M over its row's sum.
};

/// Is shown each sublayer in turn, but for FFN, which weighs nothing.
template <Backend B = Cpu<float>>
using AttentionObserver = std::function<void(const ObservedAttention<B>&)>;

}  // namespace maskattn

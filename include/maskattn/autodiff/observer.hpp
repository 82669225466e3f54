// What an attention sublayer shows of its pass, to whoever asks through the `Context`.
#pragma once

#include <functional>
#include <string>

#include "maskattn/autodiff/tensor.hpp"
#include "maskattn/core/function_ref.hpp"
#include "maskattn/core/sequences.hpp"

namespace maskattn {

/// Valid only during the observer's call. Both tensors are computed on request, and are [rows of the queries, heads,
/// keys of the longest sequence], with zeros past the end of a query's own keys.
template <Backend B = Cpu<float>>
struct ObservedAttention {
  const std::string& sublayer;  ///< As in its parameters' names, such as "encoder.layers.0.1".
  const std::string& kind;      ///< As in a stack, such as "dman".
  bool cross;
  const Sequences& queries;
  const Sequences& keys;
  detail::FunctionRef<Tensor<B>()> weights;  ///< After dropout, if that is on.
  detail::FunctionRef<Tensor<B>()> mask;     ///< The weights if all scores were equal: M over its row's sum.
};

/// Is shown each sublayer in turn, but for FFN, which weighs nothing.
template <Backend B = Cpu<float>>
using AttentionObserver = std::function<void(const ObservedAttention<B>&)>;

}  // namespace maskattn

// All that one pass through a model needs besides its input, so that there is no global state.
#pragma once

#include <atomic>
#include <optional>
#include <utility>

#include "maskattn/autodiff/memo.hpp"
#include "maskattn/autodiff/observer.hpp"
#include "maskattn/autodiff/parameter.hpp"
#include "maskattn/autodiff/tape.hpp"

namespace maskattn {

template <Backend B>
class KeyValueCache;

template <Backend B>
class Stream;

/// `Context<>{}` is inference. Training sets the first three members.
template <Backend B = Cpu<float>>
struct Context {
  Tape* tape = nullptr;
  Gradients<B>* gradients = nullptr;
  std::optional<Rng> dropout{};                    ///< Turns dropout on. Give every step another stream.
  KeyValueCache<B>* cache = nullptr;               ///< Makes each row one step of decoding.
  Stream<B>* stream = nullptr;                     ///< Makes each row one frame of a channel. The `Stream` sets it.
  const AttentionObserver<B>* observer = nullptr;  ///< For passes over whole sequences only.
  Memo<B>* memo = nullptr;  ///< Keeps the keys and values of one memory between passes, as a cache does too.
  std::atomic<Index>* computed_pairs = nullptr;  ///< The counter of `AttentionOptions`, for all attention sublayers.
  KeyValueCache<B>* prompt_cache = nullptr;      ///< Keeps what later steps need of this pass over whole prompts.

  /// Whether each row continues a sequence of its own.
  bool stepping() const { return cache != nullptr || stream != nullptr; }

  /// A parameter as a value. Its gradient goes to `gradients`.
  Var<B> operator()(const Parameter<B>& parameter) const {
    using State = detail::VarState<B>;
    const auto& weights = detail::Access::state(parameter);
    if (gradients == nullptr || parameter.frozen()) {
      return detail::Access::make<Var<B>>(std::shared_ptr<const State>(weights, &weights->constant));
    }
    detail::require(tape != nullptr, "Context: gradients need a tape");
    const auto& history = detail::Access::state(*tape);
    const auto& gradient = detail::Access::state(*gradients, weights);
    if (gradient->when_complete) history->entries.push_back(std::exchange(gradient->when_complete, nullptr));
    return detail::Access::make<Var<B>>(State{weights->constant.value, history, gradient, weights});
  }

  /// No value at all for a parameter that is absent.
  Var<B> operator()(const std::optional<Parameter<B>>& parameter) const {
    return parameter ? (*this)(*parameter) : Var<B>();
  }

  /// A layer's dropout in this pass: its own stream within the step's, or none at all.
  Dropout operator()(const Dropout& layer) const {
    return dropout ? Dropout{layer.rate, dropout->fold(layer.rng.bits())} : Dropout{};
  }
};

}  // namespace maskattn

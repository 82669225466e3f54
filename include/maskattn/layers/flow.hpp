// What travels through a stack beside the rows themselves, and what a mask may look at.
#pragma once

#include "maskattn/autodiff/context.hpp"

namespace maskattn {

/// The rows of a batch with their division into sequences.
template <Backend B = Cpu<float>>
struct Packed {
  Var<B> rows{};
  Sequences sequences{};
};

template <Backend B = Cpu<float>>
struct Flow {
  Sequences sequences{};  ///< Of the rows. By default they are one sequence.
  bool causal = false;    ///< No row sees a later one.
  Packed<B> memory{};     ///< What `Cross` attends to, with one sequence for each of the above.
};

/// In cached decoding, x, q and the k of self-attention hold the newest position only. The cache keeps whatever the
/// mask passes to `per_key`.
template <Backend B = Cpu<float>>
struct MaskInput {
  const Context<B>& context;
  const Var<B>& x;  ///< The sublayer's input, after the norm if that comes first.
  const Var<B>& q;
  const Var<B>& k;
  const Sequences& sequences;
  const Sequences& key_sequences;
  bool causal;

  /// A parameter as a value.
  Var<B> operator()(const Parameter<B>& parameter) const { return context(parameter); }
};

}  // namespace maskattn

// What travels through a stack beside the rows themselves, and what a mask may look at.
#pragma once

#include <span>

#include "maskattn/autodiff/context.hpp"
#include "maskattn/layers/distances.hpp"
#include "maskattn/layers/sublayer_info.hpp"

namespace maskattn {

/// The rows of a batch with their division into sequences.
template <Backend B = Cpu<float>>
struct Packed {
  Var<B> rows{};
  Sequences sequences{};
};

template <Backend B = Cpu<float>>
struct Flow {
  Sequences sequences{};     ///< Of the rows. By default they are one sequence.
  bool causal = false;       ///< No row sees a later one.
  Packed<B> memory{};        ///< What `Cross` attends to, with one sequence for each of the above.
  Distances<B> distances{};  ///< For masks that follow a tree, or any other structure of a sentence.
  std::span<const Token>
      positions{};  ///< Each row's entry in a table of positions. By default its place in its sequence.
};

/// In cached decoding and in a stream, x, q and the k of self-attention hold the newest position only. The cache keeps
/// whatever the mask passes to `per_key`.
template <Backend B = Cpu<float>>
struct MaskInput {
  const Context<B>& context;
  const Var<B>& x;  ///< The sublayer's input, after the norm if that comes first.
  const Var<B>& q;  ///< With k, after a QK-norm but before rotary positions.
  const Var<B>& k;
  const Sequences& sequences;
  const Sequences& key_sequences;
  bool causal;
  const Distances<B>& flow_distances;

  /// A parameter as a value.
  Var<B> operator()(const Parameter<B>& parameter) const { return context(parameter); }

  /// `Flow::distances` for `per_pair`, checked against the sequences.
  const Tensor<B>& distances() const {
    if (context.stepping()) return flow_distances.padded();  // a row is a step now, not a word of a sentence
    return flow_distances.over(sequences.over(q.rows(), "distances"), key_sequences.over(k.rows(), "distances"));
  }
};

}  // namespace maskattn

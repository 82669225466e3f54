// A convolution with its parameters: over whole sequences, or frame by frame in a stream.
#pragma once

#include <optional>
#include <utility>

#include "maskattn/attention/stream.hpp"
#include "maskattn/layers/setup.hpp"
#include "maskattn/ops/conv1d.hpp"

namespace maskattn {

/// Maps [rows, in] to [windows, out], or [batch, time, in] to [batch, windows, out]. Its parameters have the names and
/// shapes of PyTorch's. In a `Stream`, a frame has a multiple of `stride` rows for each of the stream's channels.
template <Backend B = Cpu<float>>
class Conv1d {
 public:
  Conv1d(const Setup<B>& setup, Index in, Index out, Index kernel, Conv1dOptions options = {},
         const Initializer& initial = init::fan_in(), bool biased = true)
      : options_(std::move(options)),
        window_(kernel, options_),
        weight_(setup.parameter("weight", weight_shape(in, out), initial)) {
    detail::require(!options_.sequences.specified(), "Conv1d: sequences go to each call, not to the constructor");
    if (biased) bias_ = setup.parameter("bias", {out}, init::constant(0));
  }

  Var<B> operator()(const Context<B>& context, const Var<B>& x, const Sequences& sequences = {}) const {
    detail::require(context.cache == nullptr, "Conv1d: a KeyValueCache keeps no past for it; use a Stream");
    if (context.stream != nullptr) return next_frame(context, x);
    return conv1d(x, context(weight_), context(bias_), options_for(sequences));
  }

  /// How the result's rows divide, if the input's divide so.
  Sequences output_sequences(const Sequences& input) const {
    return conv1d_sequences(window_.kernel, options_for(input));
  }

  const Parameter<B>& weight() const { return weight_; }
  const Parameter<B>& bias() const {
    detail::require(bias_.has_value(), "Conv1d: ", weight_.name(), " was built without a bias");
    return *bias_;
  }
  Parameters<B> parameters() const { return bias_ ? Parameters<B>{weight_, *bias_} : Parameters<B>{weight_}; }

 private:
  Shape weight_shape(Index in, Index out) const {
    const Index groups = options_.groups;
    detail::require(in % groups == 0 && out % groups == 0, "Conv1d: ", in, " inputs and ", out,
                    " outputs do not both divide into ", groups, " groups");
    return {out, in / groups, window_.kernel};
  }

  Conv1dOptions options_for(const Sequences& sequences) const {
    Conv1dOptions options = options_;
    options.sequences = sequences;
    return options;
  }

  /// The stream recalls the taps of this frame's windows, one window after another.
  Var<B> next_frame(const Context<B>& context, const Var<B>& x) const {
    detail::require(window_.before == window_.span - 1 && window_.after == 0,
                    "Conv1d: in a stream it cannot wait for later rows; set Conv1dOptions::causal");
    const Index channels = context.stream->channels();
    const Index length = x.rows() / channels;
    const bool batched = x.shape().rank() == 3;
    detail::require(batched ? x.shape()[0] == channels : x.shape().rank() == 2 && x.rows() % channels == 0,
                    "Conv1d: a frame has shape ", x.shape(), ", but the stream has ", channels,
                    " channels; it takes [channels * rows, in] or [channels, rows, in]");
    detail::require(length > 0 && length % window_.stride == 0, "Conv1d: a frame has ", length,
                    " rows for each channel, but needs a multiple of the stride, ", window_.stride);
    detail::PoolVector<Index> times;
    times.reserve(length / window_.stride * window_.kernel);
    for (Index t = 0; t < length; t += window_.stride) {
      for (Index k = 0; k < window_.kernel; ++k) times.push_back(t - window_.before + k * window_.dilation);
    }
    const Var<B> taps = context.stream->recall(this, reshape(x, {channels, length, x.cols()}), times);
    const Var<B> y =
        conv1d(taps, context(weight_), context(bias_), {.stride = window_.kernel, .groups = options_.groups});
    return batched ? reshape(y, {channels, length / window_.stride, y.cols()}) : y;
  }

  Conv1dOptions options_;
  detail::Window window_;
  Parameter<B> weight_;
  std::optional<Parameter<B>> bias_;
};

}  // namespace maskattn

// Runs a model one frame at a time, from rings that hold the latest keys, values and rows.
#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "maskattn/attention/step.hpp"
#include "maskattn/autodiff/context.hpp"
#include "maskattn/core/function_ref.hpp"
#include "maskattn/ops/embedding.hpp"

namespace maskattn {

struct StreamOptions {
  Index channels = 1;    ///< Independent sequences that advance together, one to each row of a frame.
  Index max_length = 0;  ///< The frames that a sublayer without a window can hold.
};

/// The past of a sequence that arrives frame by frame. With `Windowed` sublayers, time and memory stay constant.
///
///     Stream<> stream;
///     while (read(frame)) write(stream(model, frame));
///
/// It serves one model, and one thread at a time. Many streams may share the model.
template <Backend B = Cpu<float>>
class Stream {
 public:
  explicit Stream(const StreamOptions& options = {}) : options_(options) {
    detail::require_at_least(1, options.channels, "Stream: channels");
    detail::require_at_least(0, options.max_length, "Stream: max_length");
    table_.offsets.resize(options.channels + 1);
    for (Index i = 0; i < options.channels; ++i) table_.sequences.push_back(i);
  }

  Stream(Stream&&) noexcept = default;
  Stream& operator=(Stream&&) noexcept = default;

  /// `model(context, arguments...)` for the next frame. If that throws, the frame does not count.
  template <class Model, class... Arguments>
  auto operator()(const Model& model, const Arguments&... arguments) {
    next_ring_ = 0;
    auto result = model(Context<B>{.stream = this}, arguments...);
    detail::require(position_ == 0 || next_ring_ == rings_.size(), another_model);
    rings_.resize(next_ring_);
    ++position_;
    return result;
  }

  /// How many frames have passed.
  Index position() const { return position_; }

  Index channels() const { return options_.channels; }

  /// Begins new sequences, and keeps the memory.
  void reset() { position_ = 0; }

  /// Attention of this frame's queries over the last `window` frames, or over all if that is 0. k, v and the mask's
  /// `per_key` tensors hold this frame's rows.
  template <MaskExpression M>
  Var<B> attend(const void* owner, Index window, const Var<B>& q, const Var<B>& k, const Var<B>& v, const M& mask,
                const AttentionOptions& options) {
    return attend(owner, window, q, k, v, detail::hold_for_step<B>(mask), options);
  }
  Var<B> attend(const void* owner, Index window, const Var<B>& q, const Var<B>& k, const Var<B>& v,
                detail::HeldMask<B> held, const AttentionOptions& options) {
    detail::require_inference("Stream", q, k, v, held, options);
    const Index size = ring_size(window, options.causal);
    for (auto& leaf : held.tensors) {
      if (leaf.per_key) leaf.source = store(owner, size, leaf.source.value());
    }
    const Tensor<B> keys = store(owner, size, k.value());
    const Tensor<B> values = store(owner, size, v.value());
    const Index first = std::max<Index>(position_ + 1 - size, 0);
    list_rows(first, size);
    return detail::attention_step(q.value(), keys, values, held, options,
                                  {table_, options_.channels, position_, position_ + 1, first});
  }

  /// Keeps a frame [channels, rows, columns], and gives [channels * times, columns]: each channel's rows at these
  /// times. Time 0 is this frame's first row, and a negative one lies in an earlier frame. Before the first there are
  /// zeros. The frame's shape and the earliest time must stay the same until `reset`.
  Var<B> recall(const void* owner, const Var<B>& frame, std::span<const Index> times) {
    detail::require(!frame.tracked(), "Stream: a step records nothing, so a tape's variable would get no gradient; ",
                    "train on whole sequences");
    detail::require(frame.shape().rank() == 3 && frame.shape()[1] > 0,
                    "Stream: recall takes [channels, rows, columns], not ", frame.shape());
    const Index length = frame.shape()[1];
    Index earliest = 0;
    for (const Index t : times) {
      detail::require(t < length, "Stream: time ", t, " lies after a frame of ", length, " rows");
      earliest = std::min(earliest, t);
    }
    const Index size = detail::ceil_div(-earliest, length) + 1;
    const Index channels = options_.channels;
    Tensor<B> ring = store(owner, size, frame.value());
    detail::require(ring.rows() <= std::numeric_limits<Token>::max(), "Stream: a past of ", ring.rows(),
                    " rows is too long");
    if (position_ == 0) ring.slice(0, channels, (size - 1) * channels).assign(0);  // what a reset has left

    detail::PoolVector<Token> rows;
    rows.reserve(channels * times.size());
    for (Index c = 0; c < channels; ++c) {
      for (const Index t : times) {
        const Index place = (position_ % size + size) * length + t;
        rows.push_back(static_cast<Token>((place / length % size * channels + c) * length + place % length));
      }
    }
    return embedding(ring.reshape({ring.rows(), ring.cols()}), rows);
  }

  /// Keeps and returns `next(before)`, which is [channels, columns]. `before` is what this gave for the frame before,
  /// and in the first frame zeros.
  Tensor<B> carry(const void* owner, const Shape& shape, detail::FunctionRef<Tensor<B>(const Tensor<B>&)> next) {
    const Tensor<B> zeros = Tensor<B>::zeros(shape);
    const Tensor<B> ring = store(owner, 2, zeros);  // this frame's slot is filled in below
    const auto slot = [&](Index frame) { return ring.slice(0, frame % 2 * options_.channels, options_.channels); };
    Tensor<B> now = next(position_ == 0 ? zeros : slot(position_ - 1));
    slot(position_).assign(now);
    return now;
  }

 private:
  static constexpr const char* another_model =
      "Stream: this frame took another way than those before. A stream serves one model, until reset()";

  /// Frame t of channel c is row (t mod size) channels + c. A frame overwrites only what has left the window.
  struct Ring {
    const void* owner = nullptr;
    Tensor<B> rows{};
  };

  Index ring_size(Index window, bool causal) const {
    if (window > 0) return window;
    detail::require(causal && options_.max_length > 0,
                    "Stream: a sublayer has no window. Wrap it in Windowed<N, ...>, ",
                    "or else set both Flow::causal and StreamOptions::max_length");
    detail::require(position_ < options_.max_length, "Stream: frame ", position_ + 1, " is past max_length, ",
                    options_.max_length, ". Call reset(), or wrap the sublayers in Windowed<N, ...>");
    return options_.max_length;
  }

  /// Stores this frame's rows in the next ring, and returns all of it.
  Tensor<B> store(const void* owner, Index size, const Tensor<B>& frame) {
    const Index channels = options_.channels;
    detail::require(frame.shape().rank() > 0 && frame.shape()[0] == channels, "Stream: a frame has shape ",
                    frame.shape(), ", but takes one row for each channel, and channels is ", channels);
    const Shape shape = frame.shape().with(0, Shape{size, channels}.size());
    if (next_ring_ == rings_.size()) {
      detail::require(position_ == 0, another_model);
      rings_.emplace_back();
    }
    Ring& ring = rings_[next_ring_++];
    if (ring.owner != owner || ring.rows.shape() != shape) {
      detail::require(position_ == 0, another_model);
      ring = Ring{owner, Tensor<B>::zeros(shape)};
      table_.rows.reserve(shape[0]);
    }
    ring.rows.slice(0, position_ % size * channels, channels).assign(frame);
    return ring.rows;
  }

  void list_rows(Index first, Index size) {
    const Index count = position_ + 1 - first;
    const Index oldest = first % size;
    const Index channels = options_.channels;
    table_.rows.resize(count * channels);
    for (Index c = 0; c < channels; ++c) {
      Index* rows = table_.rows.data() + c * count;
      for (Index i = 0; i < count; ++i) rows[i] = (oldest + i - (oldest + i < size ? 0 : size)) * channels + c;
      table_.offsets[c + 1] = (c + 1) * count;
    }
  }

  StreamOptions options_;
  Index position_ = 0;
  std::vector<Ring> rings_;  ///< In the order in which a frame reaches them, so one sublayer may be called twice.
  std::size_t next_ring_ = 0;
  detail::KeyTable table_;
};

}  // namespace maskattn

// Where the windows of a convolution lie among packed rows, and the operations that pad those rows and unfold them.
#pragma once

#include <utility>

#include "maskattn/ops/conv1d_options.hpp"
#include "maskattn/ops/embedding.hpp"

namespace maskattn::detail {

/// The sequences one after another, each with its zeros around it. Those of one length are a [batch, time, channels]
/// tensor. Others each begin on a multiple of the stride, and so make one long sequence that has all of their windows.
class PaddedRows {
 public:
  PaddedRows(const Window& window, Sequences sequences) : window_(window), sequences_(std::move(sequences)) {
    const bool even = sequences_.rows() == sequences_.count() * sequences_.longest();
    batch_ = even && sequences_.rows() > 0 ? sequences_.count() : 1;
    starts_.reserve(sequences_.count());
    for (Index i = 0; i < sequences_.count(); ++i) {
      const Index length = sequences_.length(i);
      starts_.push_back(rows_);
      windows_ += window.count(length);
      if (length > 0) rows_ += round_up(window.before + length + window.after, even ? 1 : window.stride);
    }
    require(rows_ <= Window::most_rows, "conv1d: ", rows_, " padded rows are too many");
  }

  const Window& window() const { return window_; }
  Index batch() const { return batch_; }
  Index rows() const { return rows_; }
  Index windows() const { return windows_; }
  bool ragged() const { return batch_ == 1 && sequences_.count() > 1; }
  Shape shape(Index channels) const { return {batch_, rows_ / batch_, channels}; }

  /// For each window, the row on which it begins, over `unit`.
  PoolVector<Token> window_rows(Index unit = 1) const {
    return list(windows_, 0, unit, window_.stride / unit, [&](Index length) { return window_.count(length); });
  }

  /// Where each row of the input goes.
  PoolVector<Token> input_rows() const {
    return list(sequences_.rows(), window_.before, 1, 1, [](Index length) { return length; });
  }

  /// [windows, kernel]: the row that each tap reads.
  PoolVector<Token> tap_rows() const {
    PoolVector<Token> rows(windows_ * window_.kernel);
    auto next = rows.begin();
    for (const Token first : window_rows()) {
      for (Index k = 0; k < window_.kernel; ++k) *next++ = static_cast<Token>(first + k * window_.dilation);
    }
    return rows;
  }

 private:
  /// `total` rows: for each sequence `count(length)` of them, `step` apart.
  template <class Count>
  PoolVector<Token> list(Index total, Index skipped, Index unit, Index step, const Count& count) const {
    PoolVector<Token> rows(total);
    auto next = rows.begin();
    for (Index i = 0; i < sequences_.count(); ++i) {
      const Index first = starts_[i] / unit + skipped;
      for (Index t = 0, n = count(sequences_.length(i)); t < n; ++t) *next++ = static_cast<Token>(first + t * step);
    }
    return rows;
  }

  Window window_;
  Sequences sequences_;
  PoolVector<Index> starts_;
  Index batch_ = 1;
  Index rows_ = 0;
  Index windows_ = 0;
};

/// The rows of x, contiguous and with their zeros, as [batch, time, channels].
template <class B>
Var<B> padded_rows(const Var<B>& x, const PaddedRows& layout) {
  const Shape shape = layout.shape(x.cols());
  Recorder recorder(x);
  if (layout.rows() == x.rows()) {
    return recorder.result("reshape", x.value().reshape(shape),
                           [x](const Tensor<B>& dy) { gradient_of(x)->absorb(dy); });
  }
  const auto y = Tensor<B>::zeros(shape);
  if (layout.ragged()) {
    auto rows = layout.input_rows();
    add_to_rows(to_write(y.entry(0, 0)), rows, x.value());
    return recorder.result("conv1d's padding", y, [x, rows = std::move(rows)](const Tensor<B>& dy) {
      gradient_of(x)->absorb(embedding(dy.reshape({dy.rows(), dy.cols()}), rows).value());
    });
  }
  const Index before = layout.window().before;
  const Index length = x.rows() / shape[0];
  const bool batched = x.shape().rank() == 3;
  y.slice(1, before, length).assign(batched ? x.value() : x.value().reshape(shape.with(1, length)));
  return recorder.result("conv1d's padding", y, [x, before, length](const Tensor<B>& dy) {
    gradient_of(x)->absorb(dy.slice(1, before, length).clone());
  });
}

/// im2col: the windows of padded rows, as [windows, kernel * channels].
template <class B, class S = typename B::Scalar>
Var<B> unfolded(const Var<B>& x, const PaddedRows& layout) {
  const Window& window = layout.window();
  const Index width = x.cols();
  const Shape shape{layout.windows(), window.kernel * width};
  const auto rows_of = [&](Index count, Index cols, Index stride) {
    return restrided(x.value(), View<const S>(x.view().data(), {count, cols}, {stride, 1}));
  };
  Tensor<B> y;
  if (window.dilation > 1 || shape.size() == 0) {
    y = embedding(rows_of(x.rows(), width, width), layout.tap_rows()).value().reshape(shape);
  } else if (layout.ragged() || x.shape()[0] > 1) {  // A window is one run of memory,
    y = embedding(rows_of(x.rows() - window.span + 1, shape.cols(), width), layout.window_rows()).value();
  } else {  // and those of one sequence are evenly spaced, so they need no copy.
    y = rows_of(layout.windows(), shape.cols(), window.stride * width);
  }
  Recorder recorder(x);
  if (!recorder.recording()) return recorder.constant(std::move(y));
  return recorder.result("conv1d's windows", y, [x, layout, width](const Tensor<B>& dy) {
    const PoolVector<Token> rows = layout.tap_rows();
    const View<S> dx(gradient_of(x)->zeroed().data(), {x.rows(), width});
    add_to_rows(dx, rows, dy.reshape({std::ssize(rows), width}));
  });
}

}  // namespace maskattn::detail

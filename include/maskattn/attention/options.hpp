// Attention's options, and how the tensors of one call divide into sequences and heads.
#pragma once

#include <atomic>
#include <cmath>
#include <optional>

#include "maskattn/backend/arguments.hpp"
#include "maskattn/core/rearrange.hpp"

namespace maskattn {

/// The order of four axes: batch, heads, time and a head's width.
enum class Layout { bhtd, bthd };

struct AttentionOptions {
  Index heads = 1;            ///< Side by side in the columns. Tensors of four axes tell their own.
  Sequences sequences{};      ///< Of packed queries. By default all rows are one sequence.
  Sequences key_sequences{};  ///< By default the same as `sequences`.
  bool causal = false;        ///< The same as multiplying the mask by `mask::causal`, and `pos::length` is t + 1.
  Align align = Align::end;
  std::optional<double> scale{};     ///< Of q . k. By default one over the root of a head's width.
  Dropout dropout{};                 ///< On the weights.
  std::optional<Index> key_heads{};  ///< Of k and v, if fewer than `heads`: each serves a run of query heads.
  Layout layout = Layout::bhtd;      ///< Of tensors with four axes.
  /// A counter, to which the CPU's kernels add the pairs of a query and a key that they do not skip, for each head. A
  /// backward pass adds its own.
  std::atomic<Index>* computed_pairs = nullptr;
};

namespace detail {

/// The sizes of one call, checked against each other.
class AttentionSizes {
 public:
  AttentionSizes(const Shape& q, const Shape& k, const Shape& v, const AttentionOptions& options)
      : q_(q), heads_first_(options.layout == Layout::bhtd) {
    require(q.rank() >= 2 && q.rank() <= 4 && q.rank() == k.rank() && k.rank() == v.rank(),
            "attention: q, k and v have shapes ", q, ", ", k, " and ", v,
            "; all must be [rows, heads x width], [batch, rows, heads x width], or have four axes");
    require(batch(q) == batch(k) && batch(k) == batch(v), "attention: q, k and v have batches of ", batch(q), ", ",
            batch(k), " and ", batch(v));
    require(length(k) == length(v), "attention: k has ", length(k), " rows but v has ", length(v),
            "; each key needs one value");
    if (q.rank() == 4) {
      read_heads(k, v, options);
    } else {
      divide_columns(k, v, options);
    }
    require(width(q, heads_) > 0 && width(v, key_heads_) > 0, "attention: q has shape ", q, " and v ", v,
            ", but a head cannot have width 0");
    scale_ = options.scale.value_or(1 / std::sqrt(static_cast<double>(width(q, heads_))));
    require(std::isfinite(scale_), "attention: the scale is ", scale_);
    value_width_ = width(v, key_heads_);
  }

  Index heads() const { return heads_; }
  Index value_width() const { return value_width_; }

  /// The sequences of q or of k: as given for packed rows, and otherwise the batch.
  Sequences sequences(const Shape& x, const Sequences& given, const char* what) const {
    if (x.rank() == 2) return given.over(x.rows(), what);
    if (!given.specified()) return Sequences::uniform(batch(x), length(x));
    require(given.count() == batch(x) && given.rows() == batch(x) * length(x) && given.longest() <= length(x), what,
            ": the sequences differ from the shape ", x,
            ". Pack the rows, or hide padding with mask::padding(lengths)");
    return given;
  }

  Shape output() const { return q_.with(-1, q_.rank() == 4 ? value_width_ : heads_ * value_width_); }

  /// As the output, but with a column for each key and always an axis for the heads.
  Shape weights(Index keys) const {
    if (q_.rank() == 4) return q_.with(-1, keys);
    return q_.rank() == 3 ? Shape{q_[0], q_[1], heads_, keys} : Shape{q_[0], heads_, keys};
  }

  /// Views a kernel's tensor of [heads, queries] in the form of y, with one number in the place of each head's columns.
  template <class T>
  T per_query(const T& x) const {
    if (q_.rank() == 2) return x.transposed();
    return x.reshape({heads_, batch(q_), length(q_)})
        .permuted(heads_before_rows() ? AxisList{1, 0, 2} : AxisList{1, 2, 0});
  }

  /// The other way, as a copy.
  template <class T>
  T for_kernel(const T& x) const {
    T copy = T::empty({heads_, batch(q_) * length(q_)});
    T same = per_query(copy);
    require(x.shape() == same.shape(), "attention: the gradient of the log-sum-exp has shape ", x.shape(), ", not ",
            same.shape());
    same.assign(x);
    return copy;
  }

  /// The shape in which a number for each of `count` heads broadcasts against `per_query`.
  Shape along_heads(Index count) const { return heads_before_rows() ? Shape{count, 1} : Shape{count}; }

  /// A tensor like q or y as a kernel reads it, and one like k or v.
  template <class T>
  Heads<T> query_side(const View<T>& x) const {
    return split(x, heads_);
  }
  template <class T>
  Heads<T> key_side(const View<T>& x) const {
    return split(x, key_heads_);
  }

  template <class S>
  AttentionInputs<S> inputs(const View<const S>& q, const View<const S>& k, const View<const S>& v,
                            const AttentionOptions& options) const {
    return {.q = query_side(q),
            .k = key_side(k),
            .v = key_side(v),
            .heads = heads_,
            .scale = static_cast<S>(scale_),
            .causal = options.causal,
            .computed_pairs = options.computed_pairs};
  }

 private:
  bool heads_before_rows() const { return q_.rank() == 4 && heads_first_; }

  // Axes are counted in `FourAxes`.
  int batch_axis() const { return q_.rank() == 4 ? 0 : 1; }
  int head_axis() const { return heads_first_ ? 1 : 2; }
  int row_axis() const { return q_.rank() == 4 && !heads_first_ ? 1 : 2; }

  Index batch(const Shape& x) const { return last_four(x.padded())[batch_axis()]; }
  Index length(const Shape& x) const { return last_four(x.padded())[row_axis()]; }
  static Index width(const Shape& x, Index heads) { return x.rank() == 4 ? x.cols() : x.cols() / heads; }

  void read_heads(const Shape& k, const Shape& v, const AttentionOptions& options) {
    heads_ = q_[head_axis()];
    key_heads_ = k[head_axis()];
    const char* axes = heads_first_ ? "[batch, heads, rows, width]" : "[batch, rows, heads, width]";
    require((options.heads == 1 || options.heads == heads_) && options.key_heads.value_or(key_heads_) == key_heads_,
            "attention: the options name other numbers of heads than q ", q_, " and k ", k, " have, read as ", axes);
    require(key_heads_ > 0 && heads_ > 0 && heads_ % key_heads_ == 0 && v[head_axis()] == key_heads_,
            "attention: read as ", axes, ", q has ", heads_, " heads, k ", key_heads_, " and v ", v[head_axis()],
            "; k and v need the same number, which divides q's");
    require(q_.cols() == k.cols(), "attention: q has ", q_.cols(), " columns but k has ", k.cols());
  }

  void divide_columns(const Shape& k, const Shape& v, const AttentionOptions& options) {
    heads_ = options.heads;
    key_heads_ = options.key_heads.value_or(heads_);
    require(heads_ > 0 && q_.cols() % heads_ == 0, "attention: the ", q_.cols(), " columns of q do not divide into ",
            heads_, " heads");
    require(key_heads_ > 0 && heads_ % key_heads_ == 0, "attention: key_heads is ", key_heads_,
            ", which does not divide the ", heads_, " heads");
    require(v.cols() % key_heads_ == 0, "attention: the ", v.cols(), " columns of v do not divide into ", key_heads_,
            " heads");
    require(k.cols() == width(q_, heads_) * key_heads_, "attention: q has ", q_.cols(), " columns but k has ", k.cols(),
            ", where key_heads = ", key_heads_, " needs ", width(q_, heads_) * key_heads_);
  }

  template <class T>
  Heads<T> split(const View<T>& x, Index count) const {
    const Shape& shape = x.shape();
    const FourAxes strides = last_four(x.strides());
    const Index col_stride = shape.cols() == 1 ? 1 : strides[3];
    return {.data = x.data(),
            .rows = batch(shape) * length(shape),
            .width = width(shape, count),
            .group = heads_ / count,
            .sequence_gap = shape.rank() == 2 ? 0 : strides[batch_axis()] - length(shape) * strides[row_axis()],
            .head_stride = shape.rank() == 4 ? strides[head_axis()] : width(shape, count) * col_stride,
            .row_stride = strides[row_axis()],
            .col_stride = col_stride};
  }

  Shape q_;
  bool heads_first_;
  Index heads_ = 1;
  Index key_heads_ = 1;
  Index value_width_ = 0;
  double scale_ = 1;
};

}  // namespace detail
}  // namespace maskattn

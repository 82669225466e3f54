// From an encoder's states to an embedding of each text, or to the logits of its labels or of its tokens' labels.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "maskattn/layers/attention_sublayer.hpp"
#include "maskattn/models/encoder_batch.hpp"
#include "maskattn/ops/concatenate.hpp"
#include "maskattn/ops/pooling.hpp"
#include "maskattn/ops/reductions.hpp"

namespace maskattn::detail {

/// The rows of a batch that are pooled.
template <Backend B>
class PooledRows {
 public:
  PooledRows(const Var<B>& states, const EncoderBatch& batch) : batch_(batch) {
    PoolVector<Token> kept;
    PoolVector<Index> lengths;
    for (Index i = 0; i < batch.texts.count(); ++i) {
      const Index first = batch.sequences().offset(i) + batch.unpooled[i];
      const Index end = batch.sequences().offset(i + 1);
      for (Index row = first; row < end; ++row) kept.push_back(static_cast<Token>(row));
      lengths.push_back(end - first);
    }
    rows_ = std::ssize(kept) == states.rows() ? states : embedding(states, kept);
    sequences_ = Sequences(lengths);
  }

  Var<B> by(Pooling way) const {
    switch (way) {
      case Pooling::first:
        return first_pool(rows_, sequences_);
      case Pooling::last:
        return last_pool(rows_, sequences_);
      case Pooling::max:
        return max_pool(rows_, sequences_);
      case Pooling::mean:
        return mean_pool(rows_, sequences_);
      default:
        return sum_pool(Var<B>(rows_ * weights(way)), sequences_);
    }
  }

 private:
  /// Of each row in a `root_mean` or a `weighted_mean`.
  Tensor<B> weights(Pooling way) const {
    PoolVector<typename B::Scalar> all;
    for (Index i = 0; i < sequences_.count(); ++i) {
      const auto count = static_cast<double>(sequences_.length(i));
      const auto before = static_cast<double>(batch_.unpooled[i]);
      const double sum_of_places = count * (2 * before + count + 1) / 2;
      for (Index t = 1; t <= sequences_.length(i); ++t) {
        const double place = before + static_cast<double>(t);
        const double weight = way == Pooling::root_mean ? 1 / std::sqrt(count) : place / sum_of_places;
        all.push_back(static_cast<typename B::Scalar>(weight));
      }
    }
    return Tensor<B>({std::ssize(all), 1}, all);
  }

  const EncoderBatch& batch_;
  Var<B> rows_;
  Sequences sequences_;
};

/// The steps that `HeadConfig` lists.
template <Backend B>
class EncoderHead {
 public:
  EncoderHead(const Setup<B>& setup, const ModelConfig& config)
      : poolings_(config.head.poolings()),
        activation_(config.head.dense_activation),
        unit_length_(config.head.unit_length),
        dropout_(setup.dropout("output", config.dropout)) {
    const HeadConfig& head = config.head;
    if (head.dense_dim > 0) {
      dense_.emplace(setup / "dense", head.pooled_dim(config.dim), head.dense_dim, init::xavier(), head.dense_bias);
    }
    if (head.dense_norm) norm_.emplace(setup / "norm", config);
    // Small weights make all labels about as likely at first, so that the first steps do not upset a trained encoder.
    if (!head.labels.empty()) {
      output_.emplace(setup / "output", head.embedding_dim(config.dim), std::ssize(head.labels), init::normal(0.02));
    }
  }

  /// Whether it gives a row for each text, rather than for each token.
  bool pools() const { return !poolings_.empty(); }

  Var<B> operator()(const Context<B>& context, const Var<B>& states, const EncoderBatch& batch) const {
    Var<B> x = pools() ? pooled(states, batch) : states;
    if (dense_) x = activate((*dense_)(context, x), activation_);
    if (norm_) x = (*norm_)(context, x);
    if (unit_length_) x = with_unit_length(x);
    if (!output_) return x;
    return (*output_)(context, dropout(x, context(dropout_), pools() ? batch.texts : batch.sequences()));
  }

 private:
  Var<B> pooled(const Var<B>& states, const EncoderBatch& batch) const {
    const PooledRows<B> rows(states, batch);
    PoolVector<Var<B>> parts;
    for (const Pooling way : poolings_) parts.push_back(rows.by(way));
    return parts.size() == 1 ? parts.front() : concatenate<B>(parts, -1);
  }

  /// An RMS norm gives rows whose length is the root of their width.
  static Var<B> with_unit_length(const Var<B>& x) {
    const double gain = 1 / std::sqrt(static_cast<double>(x.cols()));
    return rms_norm(x, Tensor<B>::generate({x.cols()}, [=](Index /*i*/) { return gain; }), 1e-30);
  }

  std::vector<Pooling> poolings_;
  Activation activation_;
  bool unit_length_;
  Dropout dropout_;
  std::optional<Linear<B>> dense_;
  std::optional<ModelNorm<B>> norm_;
  std::optional<Linear<B>> output_;
};

}  // namespace maskattn::detail

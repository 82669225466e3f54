// Gaussian localness (Yang et al. 2018): each query predicts where in its sentence to look, and how widely.
#pragma once

#include <optional>
#include <string>

#include "maskattn/layers/mask_attention.hpp"
#include "maskattn/ops/embedding.hpp"

namespace maskattn {

/// Where the width D comes from, in a sentence of T keys.
enum class GaussianWindow {
  fixed,  ///< D = 10.
  layer,  ///< D = T sigmoid(tanh(mean key Wd) . Ud), one for the sentence.
  query,  ///< D = T sigmoid(tanh(q_t Wp) . Ud).
};

namespace detail {

/// The centre is T sigmoid(tanh(q_t Wp) . Up). Up and Ud have a row for each head. All windows give one type of
/// formula, so they share a kernel.
template <GaussianWindow Window, Backend B>
class GaussianMask {
 public:
  static std::string name() {
    if (Window == GaussianWindow::query) return "gaussian";
    return Window == GaussianWindow::layer ? "gaussian:layer" : "gaussian:fixed";
  }
  static constexpr SublayerNeeds needs{.whole_sentence = true};

  explicit GaussianMask(const MaskSetup<B>& setup)
      : wp_(setup.parameter("query", {setup.dim, setup.query_dim()}, init::xavier())),
        up_(setup.parameter("centre", {setup.heads, setup.dim}, init::xavier())) {
    if (Window == GaussianWindow::layer) wd_ = setup.parameter("key", {setup.dim, setup.key_dim()}, init::xavier());
    if (Window != GaussianWindow::fixed) ud_ = setup.parameter("width", up_.shape(), init::xavier());
  }

  auto operator()(const MaskInput<B>& in) const {
    require(!in.causal && !in.context.stepping(), name(),
            ": it scales by the sentence's length, which would reveal the future; it belongs in an encoder, or in a "
            "window");
    const Sentences sentences(in);
    const Var<B> hidden = tanh(linear(in.q, in(wp_)));
    const Var<B> centre = sentences.lengths * sigmoid(linear(hidden, in(up_)));
    return mask::gaussian(centre, width(in, sentences, hidden));
  }

  /// The window stands for the sentence: T is its size, and the centre lies T sigmoid(...) behind the query.
  auto in_window(const MaskInput<B>& in, Index size) const {
    Var<B> hidden = tanh(linear(in.q, in(wp_)));
    const Var<B> behind = size * sigmoid(linear(hidden, in(up_)));
    if constexpr (Window == GaussianWindow::layer) hidden = tanh(linear(mean_recent_keys(in, size), in(*wd_)));
    const Var<B> width = ud_ ? Var<B>(maximum(size * sigmoid(linear(hidden, in(*ud_))), least_width))
                             : Var<B>(Tensor<B>::full({in.q.rows(), 1}, fixed_width));
    return exp(-2 * square((pos::offset - per_query(behind)) / per_query(width)));
  }

 private:
  static constexpr double fixed_width = 10;
  static constexpr double least_width = 0.1;  ///< The mask divides by it, and the sigmoid may underflow.

  /// The sentence of each query.
  struct Sentences {
    Sequences keys;
    PoolVector<Token> numbers;
    Tensor<B> lengths;  ///< [queries, 1]

    explicit Sentences(const MaskInput<B>& in) : keys(in.key_sequences.over(in.k.rows(), "gaussian")) {
      const Sequences queries = in.sequences.over(in.q.rows(), "gaussian");
      require(queries.count() == keys.count(), "gaussian: ", queries.count(), " sequences of queries but ",
              keys.count(), " of keys");
      PoolVector<typename B::Scalar> counts;
      for (Token i = 0; i < queries.count(); ++i) {
        numbers.insert(numbers.end(), queries.length(i), i);
        counts.insert(counts.end(), queries.length(i), keys.length(i));
      }
      lengths = Tensor<B>({in.q.rows(), 1}, counts);
    }
  };

  // NOLINTNEXTLINE(performance-unnecessary-value-param): one kind of window replaces `hidden`
  Var<B> width(const MaskInput<B>& in, const Sentences& sentences, Var<B> hidden) const {
    if constexpr (Window == GaussianWindow::fixed) {
      return Tensor<B>::full(sentences.lengths.shape(), fixed_width);
    } else {
      if constexpr (Window == GaussianWindow::layer) {
        hidden = embedding(tanh(linear(mean_rows(in.k, sentences.keys), in(*wd_))), sentences.numbers);
      }
      return maximum(sentences.lengths * sigmoid(linear(hidden, in(*ud_))), least_width);
    }
  }

  /// One row for each query: attention with equal scores is a mean.
  Var<B> mean_recent_keys(const MaskInput<B>& in, Index size) const {
    const Var<B> zeros = Tensor<B>::zeros({in.k.rows(), 2});  // an even width, for a cache in bf16
    const AttentionOptions options{.sequences = in.sequences, .causal = true};
    return attend_to_self(in.context, &wd_, size, zeros, zeros, in.k,
                          hold_for_any_context<B>(mask::sliding_window(size)), options);
  }

  /// One row for each sequence. Unlike `mean_pool`, it is one kernel for the whole batch on a GPU.
  static Var<B> mean_rows(const Var<B>& x, const Sequences& sequences) {
    return attention(Tensor<B>::zeros({sequences.count(), 1}), Tensor<B>::zeros({x.rows(), 1}), x, mask::full,
                     {.sequences = Sequences::uniform(sequences.count(), 1), .key_sequences = sequences});
  }

  Parameter<B> wp_;
  Parameter<B> up_;
  std::optional<Parameter<B>> wd_;
  std::optional<Parameter<B>> ud_;
};

}  // namespace detail

template <GaussianWindow Window>
struct Gaussian {
  template <class B>
  using Mask = detail::GaussianMask<Window, B>;
};

/// For encoders only, unless it is `Windowed`. The paper puts it in the lower half of the blocks: `FirstLayers<3,
/// GaussianSAN<>, SAN>`.
template <GaussianWindow Window = GaussianWindow::query>
using GaussianSAN = MaskAttention<Gaussian<Window>::template Mask>;

}  // namespace maskattn

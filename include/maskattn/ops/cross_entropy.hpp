// Label-smoothed cross-entropy, alone or fused with the output projection.
#pragma once

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>
#include <vector>

#include "maskattn/ops/consistency.hpp"
#include "maskattn/ops/embedding.hpp"
#include "maskattn/ops/matmul.hpp"
#include "maskattn/ops/reductions.hpp"

namespace maskattn {

/// A copy of any range of numbers.
struct LossWeights : std::vector<double> {
  using vector::vector;

  template <std::ranges::common_range Numbers>
    requires std::convertible_to<std::ranges::range_value_t<Numbers>, double>
  LossWeights(const Numbers& numbers) : vector(std::begin(numbers), std::end(numbers)) {}
};

struct LossOptions {
  double smoothing = 0;         ///< The share of each target that is spread evenly over all tokens.
  LossWeights class_weights{};  ///< If given, a row's loss is multiplied by the weight of its target.
  LossWeights row_weights{};    ///< And by its own. With a weight of 0 a row is left out.

  /// Above 0, each target has two adjacent rows, as from `two_passes`, which count as one. With p and q their
  /// predictions, its loss is half of: both cross-entropies, plus this times the mean of KL(p, q) and KL(q, p).
  double consistency = 0;
};

template <Backend B = Cpu<float>>
struct Loss {
  Var<B> total{};          ///< The smoothed and weighted loss, summed over the rows.
  Tensor<B> surprisals{};  ///< Each target's negative log-probability, without smoothing or weights. Of two passes, the
                           ///< first's.
};

namespace detail {

/// The losses of all rows, filled in from one block of logits at a time.
template <Backend B>
struct RowLosses {
  std::span<const Token> targets;
  const LossOptions& options;
  bool gradient;
  Tensor<B> losses = Tensor<B>::empty({std::ssize(targets)});
  Tensor<B> surprisals = Tensor<B>::empty({std::ssize(targets)});

  /// The rows of each target.
  Index passes() const { return options.consistency > 0 ? 2 : 1; }

  void check(const Shape& input, Index tokens) const {
    require(options.consistency >= 0 && std::isfinite(options.consistency), "cross_entropy: the consistency is ",
            options.consistency, ", but must be a finite number from 0 up");
    require(input.rank() >= 1 && input.rows() == passes() * std::ssize(targets), "cross_entropy: ", targets.size(),
            " targets for rows of shape ", input,
            passes() > 1 ? "; with consistency each needs two rows, as from two_passes" : "");
    require(options.smoothing >= 0 && options.smoothing <= 1, "cross_entropy: the smoothing is ", options.smoothing,
            ", but must be from 0 to 1");
    check_tokens(targets, tokens, "cross_entropy");
    check_weights(options.class_weights, tokens, "class");
    check_weights(options.row_weights, std::ssize(targets), "row");
  }

  static void check_weights(const std::vector<double>& weights, Index count, const char* kind) {
    require(weights.empty() || std::ssize(weights) == count, "cross_entropy: ", kind, "_weights has ", weights.size(),
            " entries, not ", count);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      require(weights[i] >= 0 && std::isfinite(weights[i]), "cross_entropy: the weight of ", kind, " ", i, " is ",
              weights[i], ", but must be a finite number from 0 up");
    }
  }

  /// For the targets from `first` on. Leaves the gradient in `logits`.
  void compute(Index first, const Tensor<B>& logits) {
    const Index count = logits.rows() / passes();
    const Tensor<B> by_target = logits.reshape({count, passes() * logits.cols()});
    const Tensor<B> own = losses.slice(0, first, count).reshape({count, 1});
    if (passes() == 1) {
      score(first, by_target, own, gradient);
    } else {
      score_both(first, by_target, own);
    }
    if (options.class_weights.empty() && options.row_weights.empty()) return;

    const auto weights = Tensor<B>::generate({count, 1}, [&](Index i) {
      return (options.class_weights.empty() ? 1 : options.class_weights[targets[first + i]]) *
             (options.row_weights.empty() ? 1 : options.row_weights[first + i]);
    });
    const auto weigh = [&](Tensor<B> x) { x.assign(node<op::Keep>(weights > 0, x * weights)); };
    weigh(own);
    if (gradient) weigh(by_target);
  }

  void score(Index first, const Tensor<B>& logits, const Tensor<B>& out, bool differentiate) {
    B::cross_entropy({to_write(logits).matrix(), targets.subspan(first, logits.rows()),
                      static_cast<typename B::Scalar>(options.smoothing), differentiate, to_write(out).data(),
                      to_write(surprisals).data() + first});
  }

  /// A row of `both` has the logits of one pass, and then those of the other.
  void score_both(Index first, const Tensor<B>& both, Tensor<B> out) {
    const Index tokens = both.cols() / 2;
    const Tensor<B> z = both.slice(1, 0, tokens);
    const Tensor<B> w = both.slice(1, tokens, tokens);
    const auto second = Tensor<B>::empty(out.shape());
    const double weight = options.consistency / 4;
    Divergence<B> divergence(z, w);
    score(first, w, second, true);
    score(first, z, out, true);
    out.assign((out + second) * 0.5 + weight * divergence.value(z, w));
    if (gradient) divergence.differentiate(z, w, targets.subspan(first, both.rows()), options.smoothing, weight);
  }
};

template <Backend B>
Loss<B> loss_of_logits(const Var<B>& logits, std::span<const Token> targets, const LossOptions& options) {
  RowLosses<B> rows{targets, options, logits.tracked()};
  rows.check(logits.shape(), logits.cols());
  const Tensor<B> d_logits = logits.value().clone();
  rows.compute(0, d_logits);
  const auto adjoint = [logits, d_logits](const Tensor<B>& dy) { gradient_of(logits)->add(d_logits * dy); };
  return {Recorder(logits).result("cross_entropy", sum(rows.losses).value(), adjoint), rows.surprisals};
}

template <Backend B>
Loss<B> loss_of_states(const Var<B>& x, const Var<B>& weight, const Var<B>& bias, std::span<const Token> targets,
                       const LossOptions& options) {
  require(x.shape().rank() == 2 && weight.shape().rank() == 2 && x.cols() == weight.cols(),
          "linear_cross_entropy: x has shape ", x.shape(), " and the weight ", weight.shape(),
          "; it takes [rows, width] and [tokens, width]");
  const Tensor<B> shift = bias.defined() ? bias.value().contiguous() : Tensor<B>();
  require(!shift.defined() || shift.shape() == Shape{weight.rows()}, "linear_cross_entropy: the bias has shape ",
          shift.shape(), " for ", weight.rows(), " tokens");
  Recorder recorder(x, weight, bias);
  RowLosses<B> rows{targets, options, recorder.recording()};
  rows.check(x.shape(), weight.rows());

  const Index blocks = ceil_div(x.rows(), B::grain.loss_rows);
  const Tensor<B> dx = x.tracked() ? Tensor<B>::empty(x.shape()) : Tensor<B>();
  Gradient<B> dw(weight.shape());
  Gradient<B> db({weight.rows()});
  for (Index block = 0; block < blocks; ++block) {
    const Index first_target = block * std::ssize(targets) / blocks;
    const Index first = rows.passes() * first_target;
    const Index count = rows.passes() * ((block + 1) * std::ssize(targets) / blocks) - first;
    const auto states = x.value().slice(0, first, count).view().matrix();
    const auto logits = Tensor<B>::empty({count, weight.rows()});
    multiply_by(to_write(logits).matrix(), states, weight, true,
                {.bias = shift.defined() ? shift.view().data() : nullptr});
    rows.compute(first_target, logits);

    const auto g = logits.view().matrix();
    if (x.tracked()) multiply_by(to_write(dx.slice(0, first, count)).matrix(), g, weight, false, {});
    if (bias.tracked()) db.add(logits);
    if (weight.tracked()) {
      const auto out = dw.output();
      B::product(out.view.matrix(), g.transposed(), states, {out.write});
    }
  }

  const auto adjoint = [x, weight, bias, dx, d_weight = weight.tracked() ? dw.value() : Tensor<B>(),
                        d_bias = bias.tracked() ? db.value() : Tensor<B>()](const Tensor<B>& dy) {
    if (x.tracked()) gradient_of(x)->add(dx * dy);
    if (weight.tracked()) gradient_of(weight)->add(d_weight * dy);
    if (bias.tracked()) gradient_of(bias)->add(d_bias * dy);
  };
  return {recorder.result("linear_cross_entropy", sum(rows.losses).value(), adjoint), rows.surprisals};
}

}  // namespace detail

/// One target for each row of logits.
template <TensorExpression X, class B = detail::BackendOf<X>>
Loss<B> cross_entropy(const X& input, std::span<const Token> targets, const LossOptions& options = {}) {
  return detail::loss_of_logits<B>(input, targets, options);
}

/// `cross_entropy(linear(x, weight, bias), ...)` without the logits of the whole batch: a block of rows is projected,
/// scored and differentiated while it is in the cache, and the backward pass only scales what that found.
template <TensorExpression X, class B = detail::BackendOf<X>>
Loss<B> linear_cross_entropy(const X& input, const detail::VarOf<X>& weight, std::span<const Token> targets,
                             const LossOptions& options = {}, const detail::VarOf<X>& bias = {}) {
  return detail::loss_of_states<B>(input, weight, bias, targets, options);
}

}  // namespace maskattn

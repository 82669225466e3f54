// Losses with a target for each element. Like `cross_entropy` they are sums, so that the shards of a batch add up.
#pragma once

#include <algorithm>
#include <cmath>

#include "maskattn/ops/reductions.hpp"
#include "maskattn/ops/reshape.hpp"

namespace maskattn {
namespace detail {

/// The targets in the predictions' shape. They do not broadcast: [n, 1] against [n] would compare all n x n pairs.
template <Backend B>
Var<B> paired(const Var<B>& targets, const Shape& shape, const char* operation) {
  if (targets.shape() == shape) return targets;
  const auto long_axes = [](const Shape& all) {
    Axes sizes{};
    std::ranges::copy_if(all.sizes(), sizes.begin(), [](Index size) { return size != 1; });
    return sizes;
  };
  require(targets.shape().size() == shape.size() && long_axes(targets.shape()) == long_axes(shape), operation,
          ": the predictions have shape ", shape, " but the targets ", targets.shape());
  return reshape(targets, shape);
}

namespace op {

/// t softplus(-z) + (1 - t) softplus(z), with one exponential.
struct LogisticLoss {
  static constexpr const char* name = "logistic_loss";
  static constexpr int cost = 40;

  template <class L>
  static MASKATTN_INLINE L value(L z, L t) {
    return select(z < L{0}, -t, L{1} - t) * z + Softplus::value(-abs(z));
  }
  /// sigmoid(z) - t, without the difference of two numbers near 1.
  template <class L>
  static MASKATTN_INLINE L left(L g, L z, L t, L /*y*/) {
    const L tail = Sigmoid::value(-abs(z));
    return g * select(z < L{0}, tail - t, (L{1} - t) - tail);
  }
  static MASKATTN_INLINE auto right(auto g, auto z, auto... /*t, y*/) { return -g * z; }
};

}  // namespace op

template <Backend B>
void require_probabilities(const Tensor<B>& targets) {
  if (sum(!(targets >= 0 && targets <= 1)).item() == 0) return;
  const auto values = targets.to_vector();
  const auto bad = std::ranges::find_if_not(values, [](auto t) { return t >= 0 && t <= 1; });
  fail("binary_cross_entropy: target ", bad - values.begin(), " is ", *bad, ", but must be from 0 to 1");
}

}  // namespace detail

/// The sum of (prediction - target)^2.
template <TensorExpression X, class B = detail::BackendOf<X>>
Var<B> squared_error(const X& predictions, const detail::VarOf<X>& targets) {
  return sum(square(predictions - detail::paired(targets, detail::shape_of(predictions), "squared_error")));
}

struct BinaryLossOptions {
  double positive_weight = 1;  ///< How much a target of 1 counts beside a target of 0.
};

/// The sum of -t log(sigmoid(z)) - (1 - t) log(1 - sigmoid(z)), for logits z of any size and targets t from 0 to 1.
template <TensorExpression X, class B = detail::BackendOf<X>>
Var<B> binary_cross_entropy(const X& logits, const detail::VarOf<X>& targets, const BinaryLossOptions& options = {}) {
  detail::require(options.positive_weight >= 0 && std::isfinite(options.positive_weight),
                  "binary_cross_entropy: positive_weight is ", options.positive_weight, ", but must be 0 or more");
  const Var<B> z = logits;
  const Var<B> t = detail::paired(targets, z.shape(), "binary_cross_entropy");
  detail::require_probabilities(t.value());
  if (options.positive_weight == 1) return sum(detail::node<detail::op::LogisticLoss>(z, t));
  return sum(options.positive_weight * t * softplus(-z) + (1 - t) * softplus(z));
}

}  // namespace maskattn

// Stochastic gradient descent, with or without momentum.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "maskattn/train/updates.hpp"

namespace maskattn {

struct SGDOptions {
  double momentum = 0;
  double weight_decay = 0;  ///< Decoupled, and on matrices only, as in `AdamW`.
  double clip_norm = 0;     ///< A longer gradient is scaled down to this norm. 0 is no limit.
};

/// velocity = momentum velocity + gradient, and then weight -= rate velocity.
template <Backend B = Cpu<float>>
class SGD {
 public:
  explicit SGD(Parameters<B> parameters, const SGDOptions& options = {})
      : parameters_(detail::distinct(std::move(parameters))), options_(options) {
    detail::require_decay(options.momentum, "SGD: momentum");
    detail::require_amount(options.weight_decay, "SGD: weight_decay");
    detail::require_amount(options.clip_norm, "SGD: clip_norm");
    if (options.momentum == 0) return;
    for (const Parameter<B>& parameter : parameters_) state_.velocities.push_back(Tensor<B>::zeros(parameter.shape()));
  }

  /// Updates every parameter that has a gradient, and returns the gradients' norm before clipping. If that is not
  /// finite, nothing changes. Ten such steps among the last 32 are an error. So are gradients that reach none of the
  /// parameters.
  double step(const Gradients<B>& gradients, double rate);

  const Parameters<B>& parameters() const { return parameters_; }

 private:
  friend detail::Access;

  struct State {
    std::vector<Tensor<B>> velocities{};  ///< One for each parameter, or none without momentum.
    detail::SkippedSteps skipped{};
  };

  State& state() { return state_; }
  const State& state() const { return state_; }

  Parameters<B> parameters_;
  SGDOptions options_;
  State state_;
};

template <Backend B>
double SGD<B>::step(const Gradients<B>& gradients, double rate) {
  detail::require_amount(rate, "SGD: the rate");
  detail::require_learning(parameters_, gradients, "SGD");
  const detail::Update<B> update(parameters_, gradients, options_.clip_norm);
  const auto descend = [&](Index i, const auto& direction) {
    const Tensor<B>& w = update.weights(i);
    return update.assign(w, w - update.decay(i, rate * options_.weight_decay) * w - rate * direction);
  };
  const double norm = update.apply([&](std::span<const Index> group) {
    const auto& v = state_.velocities;
    if (v.empty()) return detail::evaluate_all<B>(group, [&](Index i) { return descend(i, update.gradient(i)); });
    detail::evaluate_all<B>(
        group, [&](Index i) { return update.assign(v[i], options_.momentum * v[i] + update.gradient(i)); });
    detail::evaluate_all<B>(group, [&](Index i) { return descend(i, v[i]); });
  });
  return state_.skipped.checked(norm, "SGD");
}

}  // namespace maskattn

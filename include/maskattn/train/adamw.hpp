// Adam with decoupled weight decay (Loshchilov and Hutter 2019), as three element-wise statements.
#pragma once

#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "maskattn/train/updates.hpp"

namespace maskattn {

namespace detail {
template <Backend B>
class TrainerOn;
}  // namespace detail

struct AdamWOptions {
  double beta1 = 0.9;
  double beta2 = 0.98;
  double epsilon = 1e-8;
  double weight_decay = 0;  ///< On matrices only, not on biases and gains.
  double clip_norm = 0;     ///< A longer gradient is scaled down to this norm. 0 is no limit.
};

template <Backend B = Cpu<float>>
class AdamW {
 public:
  explicit AdamW(Parameters<B> parameters, const AdamWOptions& options = {});

  /// Updates every parameter that has a gradient, and returns the gradients' norm before clipping. If that is not
  /// finite, nothing changes. Nor does it if a `loss` is given that is not finite; the norm is then NaN. Ten such
  /// steps among the last 32 are an error. So are gradients that reach none of the parameters.
  double step(const Gradients<B>& gradients, double rate, const Tensor<B>& loss = {}) {
    return state_.skipped.checked(step_or_skip(gradients, rate, loss), "AdamW");
  }

  const Parameters<B>& parameters() const { return parameters_; }

 private:
  friend detail::Access;
  friend detail::TrainerOn<B>;

  struct State {
    Index steps = 0;
    std::vector<Tensor<B>> means{};  ///< One for each parameter.
    std::vector<Tensor<B>> squares{};
    std::vector<Index> missed{};  ///< The steps in which it was frozen, or had no gradient.
    detail::SkippedSteps skipped{};
  };

  State& state() { return state_; }
  const State& state() const { return state_; }

  /// `step` for a trainer, which counts skipped steps itself and has advice of its own.
  double step_or_skip(const Gradients<B>& gradients, double rate, const Tensor<B>& loss);

  Parameters<B> parameters_;
  AdamWOptions options_;
  State state_;
};

template <Backend B>
AdamW<B>::AdamW(Parameters<B> parameters, const AdamWOptions& options)
    : parameters_(detail::distinct(std::move(parameters))), options_(options) {
  detail::require_decay(options.beta1, "AdamW: beta1");
  detail::require_decay(options.beta2, "AdamW: beta2");
  detail::require_amount(options.epsilon, "AdamW: epsilon");
  detail::require_amount(options.weight_decay, "AdamW: weight_decay");
  detail::require_amount(options.clip_norm, "AdamW: clip_norm");
  for (const Parameter<B>& parameter : parameters_) {
    state_.means.push_back(Tensor<B>::zeros(parameter.shape()));
    state_.squares.push_back(Tensor<B>::zeros(parameter.shape()));
    state_.missed.push_back(0);
  }
}

template <Backend B>
double AdamW<B>::step_or_skip(const Gradients<B>& gradients, double rate, const Tensor<B>& loss) {
  const AdamWOptions& o = options_;
  detail::require_amount(rate, "AdamW: the rate");
  detail::require_learning(parameters_, gradients, "AdamW");
  const auto& m = state_.means;
  const auto& v = state_.squares;
  const detail::Update<B> update(parameters_, gradients, o.clip_norm, loss);
  const double norm = update.apply([&](std::span<const Index> group) {
    detail::evaluate_all<B>(
        group, [&](Index i) { return update.assign(m[i], o.beta1 * m[i] + (1 - o.beta1) * update.gradient(i)); });
    detail::evaluate_all<B>(group, [&](Index i) {
      return update.assign(v[i], o.beta2 * v[i] + (1 - o.beta2) * square(update.gradient(i)));
    });
    detail::evaluate_all<B>(group, [&](Index i) {
      // Both averages start at zero. Their corrections for that are folded into two constants.
      const auto t = static_cast<double>(state_.steps - state_.missed[i] + 1);
      const double root = std::sqrt(1 - std::pow(o.beta2, t));
      const double stride = rate * root / (1 - std::pow(o.beta1, t));
      const Tensor<B>& w = update.weights(i);
      const double decay = update.decay(i, rate * o.weight_decay);
      return update.assign(w, w - decay * w - stride * m[i] / (sqrt(v[i]) + o.epsilon * root));
    });
  });
  if (!std::isfinite(norm)) return norm;
  ++state_.steps;
  for (Index i = 0; i < std::ssize(parameters_); ++i)
    state_.missed[i] += detail::is_due(parameters_[i], gradients) ? 0 : 1;
  return norm;
}

}  // namespace maskattn

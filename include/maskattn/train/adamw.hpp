// Adam with decoupled weight decay (Loshchilov and Hutter 2019), as three element-wise statements.
#pragma once

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/autodiff/parameter.hpp"
#include "maskattn/autodiff/reductions.hpp"

namespace maskattn {

struct AdamWOptions {
  double beta1 = 0.9;
  double beta2 = 0.98;
  double epsilon = 1e-8;
  double weight_decay = 0;  ///< On matrices only, not on biases and gains.
  double clip_norm = 0;     ///< A longer gradient is scaled down to this norm. 0 is no limit.
};

/// The Euclidean norm of all the parameters' gradients together.
template <Backend B>
double gradient_norm(const Parameters<B>& parameters, const Gradients<B>& gradients) {
  auto squares = Tensor<B>::zeros({std::ssize(parameters)});
  B::for_each(std::ssize(parameters), [&](Index i) {
    if (gradients.has(parameters[i])) squares.slice(0, i, 1).assign(sum(square(gradients[parameters[i]])).value());
  });
  return std::sqrt(static_cast<double>(sum(squares).item()));
}

template <Backend B = Cpu<float>>
class AdamW {
 public:
  explicit AdamW(Parameters<B> parameters, const AdamWOptions& options = {})
      : parameters_(std::move(parameters)), options_(options) {
    for (const Parameter<B>& parameter : parameters_) {
      state_.means.push_back(Tensor<B>::zeros(parameter.shape()));
      state_.squares.push_back(Tensor<B>::zeros(parameter.shape()));
    }
  }

  /// Updates every parameter that has a gradient, and returns the gradients' norm before clipping. If that is not
  /// finite, nothing changes.
  double step(const Gradients<B>& gradients, double rate) {
    const double norm = gradient_norm(parameters_, gradients);
    if (!std::isfinite(norm)) return norm;
    const AdamWOptions& o = options_;
    const double clip = o.clip_norm > 0 && norm > o.clip_norm ? o.clip_norm / norm : 1;
    const auto t = static_cast<double>(++state_.steps);
    // Both averages start at zero. Their corrections for that are folded into two constants.
    const double root = std::sqrt(1 - std::pow(o.beta2, t));
    const double stride = rate * root / (1 - std::pow(o.beta1, t));

    B::for_each(std::ssize(parameters_), [&](Index i) {
      const Parameter<B>& w = parameters_[i];
      if (!gradients.has(w)) return;
      const Tensor<B> g = gradients[w];
      Tensor<B>& m = state_.means[i];
      Tensor<B>& v = state_.squares[i];
      m.assign(o.beta1 * m + (1 - o.beta1) * clip * g);
      v.assign(o.beta2 * v + (1 - o.beta2) * clip * clip * square(g));
      const double decay = w.shape().rank() >= 2 ? rate * o.weight_decay : 0;
      w.assign(w.value() - decay * w.value() - stride * m / (sqrt(v) + o.epsilon * root));
    });
    return norm;
  }

 private:
  friend detail::Access;

  struct State {
    Index steps = 0;
    std::vector<Tensor<B>> means{};  ///< One for each parameter.
    std::vector<Tensor<B>> squares{};
  };

  State& state() { return state_; }

  Parameters<B> parameters_;
  AdamWOptions options_;
  State state_;
};

}  // namespace maskattn

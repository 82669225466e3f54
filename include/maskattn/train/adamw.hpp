// Adam with decoupled weight decay (Loshchilov and Hutter 2019), as three element-wise statements.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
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

namespace detail {

/// Calls `visit(places)` for groups of the parameters that have a gradient, as large as the backend likes them.
template <Backend B, class Visit>
void for_each_group(const Parameters<B>& parameters, const Gradients<B>& gradients, const Visit& visit) {
  PoolVector<Index> all;
  for (Index i = 0; i < std::ssize(parameters); ++i) {
    if (gradients.has(parameters[i])) all.push_back(i);
  }
  B::for_each(ceil_div(std::ssize(all), B::grain.tensors), [&](Index group) {
    const auto rest = std::span<const Index>(all).subspan(group * B::grain.tensors);
    visit(rest.first(std::min(std::ssize(rest), B::grain.tensors)));
  });
}

/// Runs the statement `make(i)` for each i, as one kernel if the backend can. Its tensors must outlive the call.
template <Backend B, class Make>
void evaluate_all(std::span<const Index> places, const Make& make) {
  PoolVector<decltype(make(0))> statements;
  statements.reserve(places.size());
  for (const Index i : places) statements.push_back(make(i));
  B::evaluate_all(std::span(std::as_const(statements)));
}

template <Backend B, class E>
auto lowered(Tensor<B> to, Write write, const E& e, const typename B::Scalar* gate = nullptr) {
  return Statement<typename B::Scalar, decltype(bind<B>(e))>{{to.mutable_view(), write}, shape_of(e), bind<B>(e), gate};
}

template <Backend B>
Tensor<B> squared_norm(const Parameters<B>& parameters, const Gradients<B>& gradients) {
  const auto squares = Tensor<B>::zeros({std::ssize(parameters)});
  for_each_group(parameters, gradients, [&](std::span<const Index> group) {
    evaluate_all<B>(
        group, [&](Index i) { return lowered(squares.slice(0, i, 1), Write::add, square(gradients[parameters[i]])); });
  });
  return sum(squares).value();
}

}  // namespace detail

/// The Euclidean norm of all the parameters' gradients together.
template <Backend B>
double gradient_norm(const Parameters<B>& parameters, const Gradients<B>& gradients) {
  return std::sqrt(static_cast<double>(detail::squared_norm(parameters, gradients).item()));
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
    const AdamWOptions& o = options_;
    // The backend clips and skips by itself, so that a GPU need not wait for the host to read the norm.
    const Tensor<B> total = detail::squared_norm(parameters_, gradients);
    const Tensor<B> clip = minimum((o.clip_norm > 0 ? o.clip_norm : detail::Interval::infinity) / sqrt(total), 1);
    const auto t = static_cast<double>(state_.steps + 1);
    // Both averages start at zero. Their corrections for that are folded into two constants.
    const double root = std::sqrt(1 - std::pow(o.beta2, t));
    const double stride = rate * root / (1 - std::pow(o.beta1, t));

    const auto& m = state_.means;
    const auto& v = state_.squares;
    const auto g = [&](Index i) { return clip * gradients[parameters_[i]]; };
    const auto assign = [&](const Tensor<B>& to, const auto& e) {
      return detail::lowered(to, detail::Write::assign, e, total.view().data());
    };
    detail::for_each_group(parameters_, gradients, [&](std::span<const Index> group) {
      detail::evaluate_all<B>(group, [&](Index i) { return assign(m[i], o.beta1 * m[i] + (1 - o.beta1) * g(i)); });
      detail::evaluate_all<B>(group,
                              [&](Index i) { return assign(v[i], o.beta2 * v[i] + (1 - o.beta2) * square(g(i))); });
      detail::evaluate_all<B>(group, [&](Index i) {
        const Tensor<B>& w = detail::Access::state(parameters_[i])->tensor;
        const double decay = w.shape().rank() >= 2 ? rate * o.weight_decay : 0;
        return assign(w, w - decay * w - stride * m[i] / (sqrt(v[i]) + o.epsilon * root));
      });
      for (const Index i : group) detail::Access::state(parameters_[i])->repack();
    });

    const double norm = std::sqrt(static_cast<double>(total.item()));
    if (std::isfinite(norm)) ++state_.steps;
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

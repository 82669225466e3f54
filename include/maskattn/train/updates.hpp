// What the optimisers share: statements over many parameters at once, and the norm of their gradients.
#pragma once

#include <algorithm>
#include <atomic>
#include <bitset>
#include <cmath>
#include <span>
#include <utility>

#include "maskattn/autodiff/parameter.hpp"
#include "maskattn/ops/reductions.hpp"

namespace maskattn {
namespace detail {

inline void require_amount(double value, const char* what) {
  require(value >= 0 && std::isfinite(value), what, " is ", value, ", but must be a finite number from 0 up");
}

inline void require_decay(double value, const char* what) {
  require(value >= 0 && value < 1, what, " is ", value, ", but must be at least 0 and below 1");
}

/// Which of the latest 32 steps changed nothing, because a number was not finite.
class SkippedSteps {
 public:
  SkippedSteps() = default;
  explicit SkippedSteps(Index bits) : latest_(bits) {}

  Index bits() const { return static_cast<Index>(latest_.to_ullong()); }

  void add(bool skipped) { latest_ = (latest_ << 1U).set(0, skipped); }

  std::size_t count() const { return latest_.count(); }
  bool persist() const { return count() >= 10; }
  bool last_two() const { return latest_[0] && latest_[1]; }

  /// Adds an optimiser's step of this norm, and returns the norm.
  double checked(double norm, const char* optimizer) {
    add(!std::isfinite(norm));
    require(
        std::isfinite(norm) || !persist(), optimizer, ": the gradients were not finite in ", count(),
        " recent steps, which changed nothing. Look for NaN or infinity in the data and the loss, or lower the rate");
    return norm;
  }

 private:
  std::bitset<32> latest_;  ///< From the last backward.
};

/// Throws if the gradients cannot be those that the parameters should learn from.
template <Backend B>
void require_learning(const Parameters<B>& parameters, const Gradients<B>& gradients, const char* optimizer) {
  require(!parameters.empty(), optimizer, ": there are no parameters to update");
  bool reached = false;
  const Parameter<B>* learning = nullptr;
  const Parameter<B>* bypassed = nullptr;
  for (const Parameter<B>& parameter : parameters) {
    reached = reached || gradients.has(parameter);
    if (parameter.frozen()) continue;
    if (learning == nullptr) learning = &parameter;
    if (std::atomic<bool>& flag = Access::state(parameter)->tag->bypassed; flag && flag.exchange(false)) {
      bypassed = &parameter;
    }
  }
  if (bypassed != nullptr) {
    fail(optimizer, ": the pass read the value() of the parameter '", bypassed->name(), "', which has no gradient. ",
         "Read context(parameter), or in(parameter) in a mask. To stop the gradient on purpose, take the value() of "
         "that");
  }
  if (!reached && learning != nullptr) {
    fail(optimizer, ": there is no gradient for '", learning->name(),
         "' or any other of its parameters. These are the ",
         "gradients of another model, or no backward pass has filled them");
  }
}

template <Backend B>
bool is_due(const Parameter<B>& parameter, const Gradients<B>& gradients) {
  return gradients.has(parameter) && !parameter.frozen();
}

/// Calls `visit(places)` for groups of the parameters that have a gradient, as large as the backend likes them.
template <Backend B, class Visit>
void for_each_group(const Parameters<B>& parameters, const Gradients<B>& gradients, const Visit& visit) {
  PoolVector<Index> all;
  for (Index i = 0; i < std::ssize(parameters); ++i) {
    if (is_due(parameters[i], gradients)) all.push_back(i);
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
auto lowered(const Tensor<B>& to, Write write, const E& e, const typename B::Scalar* gate = nullptr) {
  auto tree = bind<B>(e);
  return Statement<typename B::Scalar, decltype(tree)>{
      {to_write(to, "an optimiser's step"), write}, shape_of(e), tree, gate};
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

/// One step of an optimiser. The backend clips and skips by itself, so a GPU need not wait for the host to read the
/// norm.
template <Backend B>
class Update {
 public:
  Update(const Parameters<B>& parameters, const Gradients<B>& gradients, double clip_norm, const Tensor<B>& loss = {})
      : parameters_(parameters),
        gradients_(gradients),
        total_(spoiled_by(loss, squared_norm(parameters, gradients))),
        clip_(minimum((clip_norm > 0 ? clip_norm : Interval::infinity) / sqrt(total_), 1)) {}

  const Tensor<B>& weights(Index i) const { return Access::state(parameters_[i])->tensor(); }
  auto gradient(Index i) const { return clip_ * gradients_[parameters_[i]]; }
  double decay(Index i, double of_matrices) const { return weights(i).shape().rank() >= 2 ? of_matrices : 0; }

  /// A statement that runs only if the norm is finite.
  auto assign(const Tensor<B>& to, const auto& e) const { return lowered(to, Write::assign, e, total_.view().data()); }

  /// Calls `change(places)` for each group of parameters, and returns the norm.
  double apply(const auto& change) const {
    for_each_group(parameters_, gradients_, [&](std::span<const Index> group) {
      change(group);
      for (const Index i : group) Access::state(parameters_[i])->repack();
    });
    return std::sqrt(static_cast<double>(total_.item()));
  }

 private:
  /// Zero times a loss that is not finite is NaN.
  static Tensor<B> spoiled_by(const Tensor<B>& loss, Tensor<B> total) {
    return loss.defined() ? total += 0 * loss : total;
  }

  const Parameters<B>& parameters_;
  const Gradients<B>& gradients_;
  Tensor<B> total_;
  Tensor<B> clip_;
};

}  // namespace detail

/// The Euclidean norm of all the parameters' gradients together.
template <Backend B>
double gradient_norm(const Parameters<B>& parameters, const Gradients<B>& gradients) {
  return std::sqrt(static_cast<double>(detail::squared_norm(parameters, gradients).item()));
}

}  // namespace maskattn

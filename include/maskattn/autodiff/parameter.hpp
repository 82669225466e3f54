// Named tensors that training changes, and the place where their gradients collect.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "maskattn/autodiff/gradient.hpp"
#include "maskattn/autodiff/weights.hpp"
#include "maskattn/core/access.hpp"

namespace maskattn {

/// A shared handle: two layers that hold copies of one parameter are tied.
template <Backend B = Cpu<float>>
class Parameter {
 public:
  /// Copies the value.
  Parameter(std::string name, const Tensor<B>& value) : Parameter(std::move(name), value.shape()) { assign(value); }

  const std::string& name() const { return weights_->tag->name; }
  const Shape& shape() const { return weights_->shape(); }

  /// Read-only, and without a gradient: a pass reads `context(parameter)`. If this, or a result of it, enters a tape,
  /// the optimiser's next step is an error. `context(parameter).value()` or a `clone()` stops the gradient on purpose.
  const Tensor<B>& value() const { return weights_->shown(); }

  /// Calls `change(tensor)`, which edits the numbers in place, and refreshes the copies that are packed for products.
  /// Keeping the tensor beyond the call is an error. No other thread may use the parameter meanwhile.
  template <class Change>
  void update(const Change& change) const {
    weights_->update([&](Tensor<B>& tensor) { change(tensor); });
  }

  template <detail::Operand E>
  void assign(const E& e) const {
    Tensor<B>(weights_->tensor()).assign(e);
    weights_->repack();
  }

  /// A frozen parameter is a constant: no gradient is computed for it, and optimisers pass over it.
  void freeze() const { weights_->frozen = true; }
  void unfreeze() const {
    if (std::exchange(weights_->frozen, false)) weights_->tag->bypassed = false;  // it was a constant then
  }
  bool frozen() const { return weights_->frozen; }

 private:
  friend detail::Access;

  Parameter(std::string name, const Shape& shape)
      : weights_(std::make_shared<detail::Weights<B>>(std::move(name), shape)) {}

  /// Also the parameter's identity.
  const std::shared_ptr<detail::Weights<B>>& state() const { return weights_; }

  std::shared_ptr<detail::Weights<B>> weights_;
};

template <Backend B = Cpu<float>>
using Parameters = std::vector<Parameter<B>>;

/// How many numbers there are to learn.
template <Backend B>
Index count_weights(const Parameters<B>& parameters) {
  Index count = 0;
  for (const Parameter<B>& parameter : parameters) count += parameter.shape().size();
  return count;
}

template <Backend B>
void freeze(const Parameters<B>& parameters) {
  for (const Parameter<B>& parameter : parameters) parameter.freeze();
}

template <Backend B>
void unfreeze(const Parameters<B>& parameters) {
  for (const Parameter<B>& parameter : parameters) parameter.unfreeze();
}

namespace detail {

/// Without the repeats that a tied parameter leaves in lists that were joined.
template <Backend B>
Parameters<B> distinct(Parameters<B> all) {
  std::unordered_set<const void*> seen;
  Parameters<B> once;
  for (Parameter<B>& parameter : all) {
    if (seen.insert(Access::state(parameter).get()).second) once.push_back(std::move(parameter));
  }
  return once;
}

template <Backend B>
Parameters<B> not_frozen(Parameters<B> all) {
  std::erase_if(all, [](const Parameter<B>& parameter) { return parameter.frozen(); });
  return all;
}

template <Backend B>
std::vector<Tensor<B>> values_of(const Parameters<B>& parameters) {
  std::vector<Tensor<B>> values;
  values.reserve(parameters.size());
  for (const Parameter<B>& parameter : parameters) values.push_back(parameter.value());
  return values;
}

}  // namespace detail

/// The gradient of each parameter, added up over any number of backward passes. It is apart from the parameters, so
/// threads that each have their own can share a model.
template <Backend B = Cpu<float>>
class Gradients {
 public:
  Gradients() = default;
  Gradients(Gradients&&) noexcept = default;
  Gradients& operator=(Gradients&&) noexcept = default;

  /// Whether any gradient has reached the parameter.
  bool has(const Parameter<B>& parameter) const {
    const auto found = slots_.find(detail::Access::state(parameter));
    return found != slots_.end() && found->second->filled();
  }

  /// Zeros if none has. Otherwise the sum itself, not a copy.
  Tensor<B> operator[](const Parameter<B>& parameter) const {
    return has(parameter) ? slots_.at(detail::Access::state(parameter))->value() : Tensor<B>::zeros(parameter.shape());
  }

  /// Starts again from nothing, and keeps the memory.
  void clear() {
    for (auto& [weights, gradient] : slots_) gradient->clear();
  }

 private:
  friend detail::Access;

  using Key = std::shared_ptr<detail::Weights<B>>;
  using Slots = std::unordered_map<Key, std::shared_ptr<detail::Gradient<B>>>;

  const Slots& state() const { return slots_; }

  const std::shared_ptr<detail::Gradient<B>>& state(const Key& weights) {
    auto& gradient = slots_[weights];
    if (gradient == nullptr)
      gradient = std::make_shared<detail::Gradient<B>>(weights->shape(), detail::GradientOf::parameter);
    return gradient;
  }

  Slots slots_;
};

}  // namespace maskattn

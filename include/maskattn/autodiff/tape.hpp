// The record of operations that reverse-mode differentiation walks backward.
#pragma once

#include <memory>
#include <ostream>
#include <utility>

#include "maskattn/autodiff/var.hpp"

namespace maskattn {

/// Records every operation on its variables, for one thread at a time. Without a tape nothing is recorded.
///
///     Tape tape;
///     Var x = tape.variable(Tensor<>({2}, {1, 2}));
///     tape.backward(sum(x * x));   // x.grad() is [2, 4]
class Tape {
 public:
  Tape() = default;
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  /// Its variables live on as constants.
  ~Tape() {
    history_->open = false;
    history_->entries.clear();
  }

  /// A value to differentiate by.
  template <Backend B>
  Var<B> variable(Tensor<B> value) {
    auto gradient = detail::make_pooled<detail::Gradient<B>>(value.shape(), detail::GradientOf::variable);
    return detail::Access::make<Var<B>>(detail::VarState<B>{std::move(value), history_, std::move(gradient)});
  }

  /// Adds the gradient of one number to every variable and parameter that it depends on. Frees the record as it goes.
  template <TensorExpression E>
  void backward(const E& loss) {
    const detail::VarOf<E> root = loss;
    detail::require(root.shape().size() == 1, "backward: the loss has shape ", root.shape(), "; sum it to one number");
    run_from(root, Tensor<detail::BackendOf<E>>::full(root.shape(), 1));
  }

  /// The same for `sum(y * dy)`, without computing that: a vector-Jacobian product.
  template <TensorExpression E>
  void backward(const E& y, const Tensor<detail::BackendOf<E>>& dy) {
    const detail::VarOf<E> root = y;
    detail::require(dy.shape() == root.shape(), "backward: the value has shape ", root.shape(), " but its gradient ",
                    dy.shape());
    detail::Guards shared;  // adjoints read dy where it lies
    shared.add(dy, "dy", detail::Borrowed::trusted);
    run_from(root, dy.read_only());
    detail::require(shared.intact(),
                    "backward: this pass has written to dy, so its gradients are wrong; pass a clone()");
  }

  /// Operations recorded since the last `backward`.
  Index size() const { return std::ssize(history_->entries); }

  /// A line for each of those, with the shape of its result. `backward` goes through them from the last to the first.
  friend std::ostream& operator<<(std::ostream& out, const Tape& tape) {
    for (Index line = 0; const auto& entry : tape.history_->entries) {
      if (entry->name != nullptr) out << detail::concat(++line, ". ", entry->name, ' ', entry->shape, '\n');
    }
    return out;
  }

 private:
  friend detail::Access;

  template <Backend B>
  void run_from(const Var<B>& root, const Tensor<B>& gradient) {
    detail::require(detail::Access::state(root).history == history_,
                    "backward: the loss depends on no variable of this tape");
    detail::gradient_of(root)->absorb(gradient);
    for (auto& entries = history_->entries; !entries.empty();) {
      const auto last = std::move(entries.back());
      entries.pop_back();  // first, since a user's adjoint may record operations of its own
      last->backward();
    }
  }

  const std::shared_ptr<detail::History>& state() const { return history_; }

  std::shared_ptr<detail::History> history_ = detail::make_pooled<detail::History>();
};

}  // namespace maskattn

// Values that remember where they came from, and how an operation adds itself to their tape.
#pragma once

#include <memory>
#include <utility>

#include "maskattn/autodiff/guards.hpp"
#include "maskattn/autodiff/precision_scope.hpp"
#include "maskattn/autodiff/weights.hpp"
#include "maskattn/core/access.hpp"
#include "maskattn/expr/arithmetic.hpp"

namespace maskattn {

template <Backend B = Cpu<float>>
class Var;

namespace detail {

template <TensorExpression E>
using VarOf = Var<BackendOf<E>>;

template <Backend B, class E>
Var<B> statement(const E& e, const Shape& shape, const Shape& result);

}  // namespace detail

/// A tensor that gradients can reach. It is an immutable, cheap handle; assigning to it makes it name a new value.
///
/// Operators on variables build a typed tree, and converting that to a `Var` runs it as one fused pass and records one
/// tape entry. So a function should return a `Var`, not `auto`: a tree doubles in size with every reuse.
template <Backend B>
class Var {
 public:
  using backend_type = B;
  using Scalar = typename B::Scalar;
  static constexpr detail::Kind kind{.domain = detail::Domain::tensor, .differentiable = true};

  /// No value at all.
  Var() = default;

  /// A constant.
  Var(Tensor<B> value) : Var(detail::VarState<B>{std::move(value)}) {}

  template <TensorExpression E>
    requires(detail::UnaryNode<E> || detail::BinaryNode<E>)
  Var(const E& e) {
    const Shape shape = detail::shape_of(e);
    *this = detail::statement<B>(e, shape, shape);
  }

  Var& operator+=(const detail::Operand auto& e) & { return *this = *this + e; }
  Var& operator-=(const detail::Operand auto& e) & { return *this = *this - e; }
  Var& operator*=(const detail::Operand auto& e) & { return *this = *this * e; }
  Var& operator/=(const detail::Operand auto& e) & { return *this = *this / e; }

  bool defined() const { return state_ != nullptr && state_->value.defined(); }
  const Tensor<B>& value() const& { return state().weights != nullptr ? state_->weights->value() : state_->value; }
  View<const Scalar> view() const& { return value().view(); }
  const Shape& shape() const& { return state().value.shape(); }

  // A reference into a temporary would dangle.
  Tensor<B> value() && { return std::as_const(*this).value(); }
  SharedView<const Scalar> view() && { return Tensor<B>(std::as_const(*this).value()).view(); }
  Shape shape() && { return state().value.shape(); }

  Index rows() const { return shape().rows(); }
  Index cols() const { return shape().cols(); }
  Scalar item() const { return value().item(); }
  Scalar at(const AxisList& index) const { return value().at(index); }

  /// `count` entries of an axis from `first` on, without a copy. A negative axis counts from the end.
  Var slice(int axis, Index first, Index count) const;

  /// Whether a living tape follows this value.
  bool tracked() const { return state_ != nullptr && state_->history != nullptr && state_->history->open; }

  /// A copy of what `backward` has found so far for a variable of a tape.
  Tensor<B> grad() const {
    detail::require(state().gradient != nullptr && !state().gradient->closed(),
                    "grad: only the variables of a tape keep a gradient, not constants or the results of operations");
    return state().gradient->value().clone();
  }

 private:
  friend detail::Access;

  explicit Var(detail::VarState<B> state) : state_(detail::make_pooled<detail::VarState<B>>(std::move(state))) {}
  explicit Var(std::shared_ptr<const detail::VarState<B>> state) : state_(std::move(state)) {}

  const detail::VarState<B>& state() const {
    detail::require(state_ != nullptr, "Var: used before it was given a value");
    return *state_;
  }

  std::shared_ptr<const detail::VarState<B>> state_;
};

template <TensorExpression E>
Var(const E&) -> Var<detail::BackendOf<E>>;

namespace detail {

/// Where a variable's gradient adds up, or null if none is wanted.
template <class B>
Gradient<B>* gradient_of(const Var<B>& x) {
  return x.tracked() ? Access::state(x).gradient.get() : nullptr;
}

template <class B>
Output<typename B::Scalar> output_for(const Var<B>& x) {
  return x.tracked() ? gradient_of(x)->output() : Output<typename B::Scalar>{};
}

template <Backend B>
struct OperationEntry : TapeEntry {
  std::shared_ptr<Gradient<B>> gradient;  ///< Of the result.
  Guards guards;
  Precision precision = PrecisionScope<B>::current();
  bool any_strides = false;

  virtual void run(const Tensor<B>& dy) = 0;

  void backward() final {
    Tensor<B> dy = gradient->close();
    if (!dy.defined()) return;
    if (!any_strides) dy = dy.contiguous();
    guards.check(name);
    const PrecisionScope<B> scope(precision);
    run(dy);
  }
};

/// The tape that the inputs of an operation are on, if any.
class Recorder {
 public:
  template <class... Inputs>
  explicit Recorder(const Inputs&... inputs) {
    (watch(inputs), ...);
  }

  template <class E>
  void watch(const E& e) {
    for_each_leaf(e, [&](const auto& leaf) {
      if constexpr (requires { leaf.tracked(); }) watch_variable(leaf);
    });
    if (bypass_ == nullptr) bypass_ = bypass_in(e);
  }

  bool recording() const { return history_ != nullptr; }

  /// After all inputs are watched: says that the adjoint reads these numbers, so that a write to them is an error.
  template <Backend B>
  Recorder& reads(const Tensor<B>& x) {
    if (recording()) guards_.add(x, "its input");
    return *this;
  }

  /// Says that the adjoint takes a gradient with any strides, which then need not be copied.
  Recorder& with_any_strides() {
    any_strides_ = true;
    return *this;
  }

  /// The operation's result, a new tensor, if nothing is recorded.
  template <Backend B>
  Var<B> constant(Tensor<B> value) const {
    Access::state(value).inherit_bypass(bypass_);
    return value;
  }

  /// The operation's result. `adjoint(dy)` will add to the inputs' gradients; dy is contiguous, and may be shared.
  template <Backend B, class Adjoint>
  Var<B> result(const char* name, const Tensor<B>& value, Adjoint adjoint) {
    struct Entry final : OperationEntry<B> {
      Adjoint own;
      explicit Entry(Adjoint&& f) : own(std::move(f)) {}
      void run(const Tensor<B>& dy) override { own(dy); }
    };
    if (!recording()) return constant(value);
    return record<B>(name, value, std::unique_ptr<OperationEntry<B>>(new Entry(std::move(adjoint))));
  }

 private:
  template <Backend B>
  void watch_variable(const Var<B>& x) {
    if (!x.tracked()) return;
    require(history_ == nullptr || history_ == Access::state(x).history, "an operation mixes variables of two tapes");
    history_ = Access::state(x).history;
  }

  template <Backend B>
  Var<B> record(const char* name, Tensor<B> value, std::unique_ptr<OperationEntry<B>> entry) {
    require(entry->precision != Precision::int8, name, ": a tape cannot record under an int8 scope, which would round ",
            "the gradients too. Train in fp32 or bf16");
    if (bypass_ != nullptr) bypass_->parameter->bypassed = true;
    Access::state(value).bypasses = false;
    guards_.add(value, "its result");  // later operations would take other numbers for this result
    entry->guards = std::move(guards_);
    auto gradient = make_pooled<Gradient<B>>(value.shape());
    entry->any_strides = any_strides_;
    entry->name = name;
    entry->shape = value.shape();
    entry->gradient = gradient;
    history_->entries.push_back(std::move(entry));
    return Access::make<Var<B>>(VarState<B>{std::move(value), history_, std::move(gradient)});
  }

  std::shared_ptr<History> history_;
  const Buffer* bypass_ = nullptr;
  Guards guards_;
  bool any_strides_ = false;
};

/// Not `Applies`, which takes in `where`'s `Either`.
template <class E>
concept AddsOrSubtracts =
    std::same_as<typename E::Operation, op::Add> || std::same_as<typename E::Operation, op::Subtract>;

/// Tells the recorder of the leaves whose numbers a formula's gradients depend on. Those of a sum depend on none.
template <class E>
void note_reads([[maybe_unused]] Recorder& recorder, [[maybe_unused]] const E& e) {
  if constexpr (AddsOrSubtracts<E>) {
    note_reads(recorder, e.a);
    note_reads(recorder, e.b);
  } else if constexpr (E::kind.differentiable && !requires { e.tracked(); }) {
    for_each_leaf(e, [&](const auto& leaf) {
      if constexpr (requires { leaf.value(); }) {
        recorder.reads(leaf.value());
      } else {
        recorder.reads(leaf);
      }
    });
  }
}

/// Points the leaves of `bound` that a gradient reaches at their variables' gradients, in the order of the sweep.
template <class Bound, class E>
void attach_gradients([[maybe_unused]] Bound& bound, [[maybe_unused]] const E& e, [[maybe_unused]] const Shape& shape) {
  if constexpr (!E::kind.differentiable) {
    return;
  } else if constexpr (BinaryNode<E> || UnaryNode<E>) {
    attach_gradients(bound.a, e.a, shape);
    if constexpr (BinaryNode<E>) attach_gradients(bound.b, e.b, shape);
  } else if (e.tracked()) {
    bound.gradient = gradient_of(e)->output_from(shape);
  }
}

/// Whether each variable of a formula gets the formula's gradient as it is, as in `x + bias - 1`.
template <class E>
constexpr bool only_adds() {
  if constexpr (!E::kind.differentiable) {
    return true;
  } else if constexpr (AddsOrSubtracts<E>) {
    using Right = decltype(E::b);
    return only_adds<decltype(E::a)>() && (Applies<E, op::Add> ? only_adds<Right>() : !Right::kind.differentiable);
  } else {
    return !BinaryNode<E> && !UnaryNode<E>;
  }
}

/// The adjoint of such a formula.
template <Backend B, class E>
void hand_on([[maybe_unused]] const Tensor<B>& dy, [[maybe_unused]] const E& e) {
  if constexpr (!E::kind.differentiable) {
    return;
  } else if constexpr (BinaryNode<E>) {
    hand_on(dy, e.a);
    hand_on(dy, e.b);
  } else if (e.tracked() && same(e.shape().padded(), dy.shape().padded())) {
    gradient_of(e)->absorb(dy);
  } else if (e.tracked()) {
    gradient_of(e)->add(dy);
  }
}

/// Evaluates `e`, whose shape is `shape`, and sums it into the shape `result`, if that is smaller.
template <Backend B, class E>
Var<B> statement(const E& e, const Shape& shape, const Shape& result) {
  Tensor<B> y = shape.size() == 0 ? Tensor<B>::zeros(result) : Tensor<B>::empty(result);
  B::template evaluate<Reduce::sum>({to_write(y)}, shape, bind<B>(e));
  if constexpr (E::kind.differentiable) {
    Recorder recorder(e);
    if (!recorder.recording()) return recorder.constant(std::move(y));
    note_reads(recorder, e);
    return recorder.with_any_strides().result(shape == result ? "formula" : "sum", y, [e, shape](const Tensor<B>& dy) {
      if constexpr (only_adds<E>()) {
        hand_on(dy.shape() == shape ? dy : dy.broadcast_to(shape), e);
      } else {
        auto bound = bind<B>(e);
        attach_gradients(bound, e, shape);
        B::differentiate(dy.view(), shape, bound);
      }
    });
  } else {
    Access::state(y).inherit_bypass(bypass_in(e));
    return y;
  }
}

}  // namespace detail

template <Backend B>
Var<B> Var<B>::slice(int axis, Index first, Index count) const {
  const auto adjoint = [=, x = *this](const Tensor<B>& dy) {
    const View<Scalar> part = detail::sliced(detail::gradient_of(x)->zeroed(), axis, first, count);
    B::template evaluate<detail::Reduce::sum>({part, detail::Write::add}, dy.shape(), detail::bind<B>(dy));
  };
  return detail::Recorder(*this).with_any_strides().result("slice", value().slice(axis, first, count), adjoint);
}

}  // namespace maskattn

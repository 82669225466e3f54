// Numbers in a backend's memory: a shared handle with a shape and strides, and the leaf of element-wise expressions.
#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "maskattn/autodiff/formula.hpp"
#include "maskattn/autodiff/tensor_state.hpp"
#include "maskattn/core/access.hpp"
#include "maskattn/core/foreign_matrix.hpp"
#include "maskattn/core/rearrange.hpp"

namespace maskattn {

/// Copies of a tensor share its numbers, and so do its slices; `clone` copies them. No gradient reaches a tensor.
template <Backend B = Cpu<float>>
class Tensor {
 public:
  using backend_type = B;
  using Scalar = typename B::Scalar;
  static constexpr detail::Kind kind{detail::Domain::tensor};

  /// No tensor at all.
  Tensor() = default;

  // Assignment points a handle at other numbers. On a temporary, as in `x.slice(...) = y`, it would do nothing, so
  // that does not compile: use `assign`.
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;

  /// Evaluates a formula of tensors in one pass.
  template <TensorExpression E>
    requires(!E::kind.differentiable)
  Tensor(const E& e) : Tensor(empty(detail::shape_of(e))) {
    evaluate(e);
    state_.inherit_bypass(detail::bypass_in(e));
  }

  /// From host numbers in row-major order.
  Tensor(const Shape& shape, std::span<const Scalar> values) : Tensor(empty(shape)) {
    detail::require(std::ssize(values) == size(), "Tensor: ", values.size(), " values for shape ", shape);
    B::upload(state_.write("Tensor").data(), values);
  }
  Tensor(const Shape& shape, std::initializer_list<Scalar> values)
      : Tensor(shape, std::span(values.begin(), values.size())) {}

  /// To be written. Reading it before anything was is an error.
  static Tensor empty(const Shape& shape) {
    auto memory = B::allocate(shape.size());
    const View<Scalar> view(memory.get(), shape);
    return Tensor(State{detail::make_buffer(std::move(memory), shape.size() == 0), view, true});
  }

  static Tensor full(const Shape& shape, double value) { return empty(shape).assign(value); }
  static Tensor zeros(const Shape& shape) { return full(shape, 0); }

  /// Element i, in row-major order, is `f(i)`.
  template <class F>
  static Tensor generate(const Shape& shape, const F& f) {
    detail::PoolVector<Scalar> values(shape.size());
    for (Index i = 0; i < shape.size(); ++i) values[i] = static_cast<Scalar>(f(i));
    return {shape, values};
  }

  static Tensor normal(const Shape& shape, const Rng& rng, double deviation = 1) {
    if constexpr (requires(std::span<Scalar> all) { B::fill_normal(all, rng, deviation); }) {
      Tensor x = empty(shape);
      B::fill_normal(std::span(x.state_.write("normal").data(), x.size()), rng, deviation);
      return x;
    } else {
      return generate(shape, [&](Index i) { return deviation * rng.normal(i); });
    }
  }

  /// The caller's memory, without a copy. It must outlive the tensor and any tape that uses it.
  static Tensor borrow(const View<Scalar>& view) { return Tensor(view, detail::Buffer::Kind::borrowed); }
  static Tensor borrow(const View<const Scalar>& view) { return Tensor(view, detail::Buffer::Kind::borrowed); }
  template <class T>
  static Tensor borrow(const SharedView<T>& view) {
    return Tensor(State::over(view.buffer, view));
  }
  template <ForeignArray M>
  static Tensor borrow(M&& matrix) {
    static_assert(!detail::MayVanish<M>,
                  "a temporary matrix cannot be borrowed, nor an unnamed block or transpose, nor a vector; "
                  "give it a name first");
    if constexpr (std::derived_from<detail::WholeOf<M>, detail::KeepsAlive>) {
      return Tensor(State::over(detail::whole_of(matrix).buffer, detail::view_of(matrix)));
    } else {
      return borrow(detail::view_of(matrix));
    }
  }

  bool defined() const { return state_.buffer != nullptr; }
  const Shape& shape() const& { return state_.view.shape(); }
  Shape shape() && { return state_.view.shape(); }
  Index size() const { return shape().size(); }
  Index rows() const { return shape().rows(); }
  Index cols() const { return shape().cols(); }

  View<const Scalar> view() const& { return state_.read(); }
  SharedView<const Scalar> view() && { return {{state_.read()}, {std::move(state_.buffer)}}; }

  /// For writing by other means than `assign`. From then on, a tape that reads this memory takes checksums of it.
  View<Scalar> mutable_view() & { return state_.expose(); }
  SharedView<Scalar> mutable_view() && { return {{state_.expose()}, {std::move(state_.buffer)}}; }

  /// A copy on the host, in row-major order.
  std::vector<Scalar> to_vector() const {
    std::vector<Scalar> values(size());
    B::download(values, contiguous().view().data());
    return values;
  }

  /// The only element.
  Scalar item() const {
    detail::require(size() == 1, "item: the shape is ", shape(), ", not one element");
    Scalar value{};
    B::download({&value, 1}, view().data());
    return value;
  }

  Tensor clone() const {
    Tensor copy = empty(shape());
    copy.evaluate(*this);
    return copy;
  }

  /// A handle to the same numbers through which they cannot be written.
  Tensor read_only() const {
    Tensor same = *this;
    same.state_.check_defined();
    same.state_.writable = false;
    return same;
  }

  /// This tensor if it is contiguous and row-major, or else a copy that is.
  Tensor contiguous() const {
    state_.check_defined();
    return state_.view.contiguous() ? *this : clone();
  }

  /// Shares the numbers if they are contiguous. One size may be -1, which takes what the others leave.
  Tensor reshape(const AxisList& sizes) const {
    const Shape to = detail::resolved(shape(), sizes);
    const Tensor whole = contiguous();
    return whole.viewed({whole.state_.view.data(), to});
  }

  // These share the numbers. A negative axis counts from the end.

  /// Two axes swapped.
  Tensor transposed(int a = -2, int b = -1) const { return permuted(detail::swapping(shape(), a, b)); }
  /// Axis i of the result is axis `order[i]`.
  Tensor permuted(const AxisList& order) const { return viewed(detail::permuted(state_.view, order)); }
  /// An axis from its last entry to its first.
  Tensor flipped(int axis) const { return viewed(detail::flipped(state_.view, axis)); }
  /// `count` entries of an axis from `first` on.
  Tensor slice(int axis, Index first, Index count) const {
    return viewed(detail::sliced(state_.view, axis, first, count));
  }
  /// One entry of an axis, without that axis: `x.entry(0, i)` is NumPy's `x[i]`.
  Tensor entry(int axis, Index index) const { return viewed(detail::entry_of(state_.view, axis, index)); }
  /// Axes of size one stretched, and new ones put in front. It is read-only, since its elements share memory.
  Tensor broadcast_to(const Shape& to) const { return viewed(detail::stretched(state_.view, to)).read_only(); }

  /// One element, as in `x.at({2, -1})`. On a GPU this waits for all queued work.
  Scalar at(const AxisList& index) const { return viewed(detail::element(state_.view, index)).item(); }
  /// Writes one element.
  Tensor& set(const AxisList& index, double value) {
    const auto number = static_cast<Scalar>(value);
    B::upload(viewed(detail::element(state_.view, index)).state_.write("set").data(), {&number, 1});
    return *this;
  }

  /// Overwrites the numbers with a constant or a formula. One that reads them through another view costs a temporary.
  template <detail::Operand E>
  Tensor& assign(const E& value) {
    const auto e = detail::lift(value);
    const Shape from = detail::shape_of(e);
    detail::require(detail::broadcast(from, shape()).padded() == shape().padded(), "assign: shape ", from,
                    " does not fit into ", shape());
    bool aliased = false;
    detail::for_each_leaf(e, [&](const auto& leaf) {
      if constexpr (decltype(e)::kind.differentiable && requires { leaf.tracked(); }) {
        detail::require(!leaf.tracked(), "assign: a tape's variable would lose its gradient in a tensor. Join ",
                        "variables with concatenate, or assign its value() if no gradient is wanted");
      }
      aliased = aliased || detail::aliased(leaf.view(), state_.view);
    });
    if (aliased) return assign(empty(shape()).assign(e));
    evaluate(e);
    return *this;
  }

  Tensor& operator+=(const detail::Operand auto& e) { return assign(*this + e); }
  Tensor& operator-=(const detail::Operand auto& e) { return assign(*this - e); }
  Tensor& operator*=(const detail::Operand auto& e) { return assign(*this * e); }
  Tensor& operator/=(const detail::Operand auto& e) { return assign(*this / e); }

 private:
  friend detail::Access;

  using State = detail::TensorState<Scalar>;

  explicit Tensor(State state) : state_(std::move(state)) {}

  /// On memory that something else has made, such as a file's reader.
  Tensor(std::shared_ptr<Scalar> owner, const View<Scalar>& view, bool writable)
      : state_{detail::make_buffer(std::move(owner), true), view, writable} {}

  /// On the caller's memory.
  template <class T>
  Tensor(const View<T>& view, detail::Buffer::Kind memory)
      : state_(State::over(detail::make_pooled<detail::Buffer>(memory, true), view)) {
    if constexpr (requires { B::check_borrowed(view.data()); }) {
      if (view.shape().size() > 0) B::check_borrowed(view.data());
    }
  }

  const State& state() const { return state_; }
  State& state() { return state_; }

  /// `e` fits, and does not read these numbers through another view.
  template <class E>
  void evaluate(const E& e) {
    const auto tree = detail::bind<B>(e);
    B::template evaluate<detail::Reduce::sum>({state_.write("assign")}, shape(), tree);
  }

  Tensor viewed(const View<Scalar>& view) const {
    return defined() ? Tensor(State{state_.buffer, view, state_.writable, state_.bypasses}) : Tensor();
  }

  State state_;
};

template <TensorExpression E>
Tensor(const E&) -> Tensor<detail::BackendOf<E>>;

namespace detail {

/// Where a kernel writes. `writer` is named by a backward pass that needed the old numbers.
template <class B>
View<typename B::Scalar> to_write(const Tensor<B>& x, const char* writer = "another operation") {
  return Access::state(x).write(writer);
}

template <class B>
Footprint footprint(const Tensor<B>& x) {
  Access::state(x).check_defined();
  return Footprint(Access::state(x).view);
}

/// A read-only tensor on the memory of x, with any sizes and strides. The view must stay within the elements of x.
template <class B>
Tensor<B> restrided(const Tensor<B>& x, const View<const typename B::Scalar>& view) {
  auto state = TensorState<typename B::Scalar>::over(Access::state(x).buffer, view);
  state.bypasses = Access::state(x).bypasses;
  return Access::make<Tensor<B>>(std::move(state));
}

/// Whether two tensors list the same elements of memory, in the same order.
template <class B>
bool same_elements(const Tensor<B>& x, const Tensor<B>& y) {
  const auto& a = Access::state(x).view;
  const auto& b = Access::state(y).view;
  if (a.data() != b.data() || x.size() != y.size()) return false;
  return (a.shape() == b.shape() && same(a.strides(), b.strides())) || (a.contiguous() && b.contiguous());
}

/// The tensor, copied only if a kernel could not walk it as rows of adjacent numbers.
template <class B>
Tensor<B> in_rows(const Tensor<B>& x) {
  return x.shape().rank() == 2 && x.view().matrix().col_stride == 1 ? x : x.contiguous();
}

}  // namespace detail
}  // namespace maskattn

// Numbers in a backend's memory: a shared handle with a shape and strides, and the leaf of element-wise expressions.
#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "maskattn/backend/concept.hpp"
#include "maskattn/core/access.hpp"

namespace maskattn {

/// A `Tensor`, a `Var`, or an element-wise formula of them.
template <class E>
concept TensorExpression = Expression<E> && E::kind.domain == detail::Domain::tensor;

namespace detail {

template <class E>
auto find_backend() {
  if constexpr (UnaryNode<E>) {
    return find_backend<decltype(E::a)>();
  } else if constexpr (BinaryNode<E>) {
    return find_backend<std::conditional_t<TensorExpression<decltype(E::a)>, decltype(E::a), decltype(E::b)>>();
  } else {
    return std::type_identity<typename E::backend_type>{};
  }
}

template <TensorExpression E>
using BackendOf = typename decltype(find_backend<E>())::type;

template <class E>
Shape shape_of(const E& e) {
  Shape shape;
  for_each_leaf(e, [&](const auto& leaf) { shape = broadcast(shape, leaf.shape()); });
  return shape;
}

/// Lowers an expression to a trivially copyable tree of views, which is what a kernel receives.
template <class B, class E>
auto bind(const E& e) {
  return map_leaves(e, []<class Leaf>(const Leaf& leaf) {
    static_assert(std::same_as<typename Leaf::backend_type, B>, "the tensors of one expression must share a backend");
    return BoundTensor<typename B::Scalar, Leaf::kind>{leaf.view()};
  });
}

}  // namespace detail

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
    assign(e);
  }

  /// From host numbers in row-major order.
  Tensor(const Shape& shape, std::span<const Scalar> values) : Tensor(empty(shape)) {
    detail::require(std::ssize(values) == size(), "Tensor: ", values.size(), " values for shape ", shape);
    B::upload(view_.data(), values);
  }
  Tensor(const Shape& shape, std::initializer_list<Scalar> values)
      : Tensor(shape, std::span(values.begin(), values.size())) {}

  /// With any contents.
  static Tensor empty(const Shape& shape) {
    std::shared_ptr<Scalar> storage = B::allocate(shape.size());
    const View<Scalar> view(storage.get(), shape);
    return {std::move(storage), view, true};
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
    return generate(shape, [&](Index i) { return deviation * rng.normal(i); });
  }

  /// The caller's memory, without a copy. It must outlive the tensor and any tape that uses it.
  static Tensor borrow(const View<Scalar>& view) { return borrowed(view, true); }
  static Tensor borrow(const View<const Scalar>& view) {
    return borrowed({const_cast<Scalar*>(view.data()), view.shape(), view.strides()}, false);
  }
  template <StridedMatrix M>
  static Tensor borrow(M&& matrix) {
    static_assert(
        std::is_lvalue_reference_v<M> || !requires { matrix.conservativeResize(0, 0); },
        "a temporary matrix cannot be borrowed; give it a name first");
    return borrow(View(matrix.data(), Shape{matrix.rows(), matrix.cols()}, {matrix.rowStride(), matrix.colStride()}));
  }

  bool defined() const { return defined_; }
  const Shape& shape() const { return view_.shape(); }
  Index size() const { return shape().size(); }
  Index rows() const { return shape().rows(); }
  Index cols() const { return shape().cols(); }

  View<const Scalar> view() const {
    detail::require(defined_, "Tensor: used before it was given a value");
    return view_;
  }
  View<Scalar> mutable_view() {
    detail::require(writable_, defined_ ? "Tensor: read-only, as it is constant memory or the value of a parameter"
                                        : "Tensor: used before it was given a value");
    return view_;
  }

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

  Tensor clone() const { return empty(shape()).assign(*this); }

  /// A handle to the same numbers through which they cannot be written.
  Tensor read_only() const {
    view();
    return {storage_, view_, false};
  }

  /// This tensor if it is contiguous and row-major, or else a copy that is.
  Tensor contiguous() const { return view().contiguous() ? *this : clone(); }

  /// Shares the numbers if they are contiguous.
  Tensor reshape(const Shape& to) const {
    detail::require(to.size() == size(), "reshape: ", shape(), " and ", to, " differ in size");
    const Tensor whole = contiguous();
    return whole.viewed({whole.view_.data(), to});
  }

  /// The last two axes swapped, without a copy.
  Tensor transposed() const {
    Axes strides = view_.strides();
    std::swap(strides[2], strides[3]);
    return viewed({view_.data(), shape().with(-1, shape()[-2]).with(-2, cols()), strides});
  }

  /// `count` entries of an axis from `first` on, without a copy.
  Tensor slice(int axis, Index first, Index count) const {
    detail::require(first >= 0 && count >= 0 && count <= shape()[axis] - first, "slice: ", count, " entries from ",
                    first, " lie outside axis ", axis, " of ", shape());
    const Index offset = count == 0 ? 0 : first * view_.strides()[shape().slot(axis)];
    return viewed({view_.data() + offset, shape().with(axis, count), view_.strides()});
  }

  /// Overwrites the numbers with a constant or a formula. One that reads them through another view costs a temporary.
  template <detail::Operand E>
  Tensor& assign(const E& value) {
    const auto e = detail::lift(value);
    const Shape from = detail::shape_of(e);
    detail::require(detail::broadcast(from, shape()).padded() == shape().padded(), "assign: shape ", from,
                    " does not fit into ", shape());
    bool aliased = false;
    detail::for_each_leaf(e, [&](const auto& leaf) { aliased = aliased || detail::aliased(leaf.view(), view()); });
    if (aliased) return assign(empty(shape()).assign(e));
    B::template evaluate<detail::Reduce::sum>({mutable_view()}, shape(), detail::bind<B>(e));
    return *this;
  }

  Tensor& operator+=(const detail::Operand auto& e) { return assign(*this + e); }
  Tensor& operator-=(const detail::Operand auto& e) { return assign(*this - e); }
  Tensor& operator*=(const detail::Operand auto& e) { return assign(*this * e); }
  Tensor& operator/=(const detail::Operand auto& e) { return assign(*this / e); }

 private:
  friend detail::Access;

  Tensor(std::shared_ptr<Scalar> storage, const View<Scalar>& view, bool writable)
      : storage_(std::move(storage)), view_(view), defined_(true), writable_(writable) {}

  static Tensor borrowed(const View<Scalar>& view, bool writable) {
    if constexpr (requires { B::check_borrowed(view.data()); }) {
      if (view.shape().size() > 0) B::check_borrowed(view.data());
    }
    return {nullptr, view, writable};
  }

  Tensor viewed(const View<Scalar>& view) const { return defined_ ? Tensor(storage_, view, writable_) : Tensor(); }

  std::shared_ptr<Scalar> storage_;
  View<Scalar> view_;
  bool defined_ = false;
  bool writable_ = false;
};

template <TensorExpression E>
Tensor(const E&) -> Tensor<detail::BackendOf<E>>;

namespace detail {

/// The tensor, copied only if a kernel could not walk it as rows of adjacent numbers.
template <class B>
Tensor<B> in_rows(const Tensor<B>& x) {
  return x.shape().rank() == 2 && x.view().matrix().col_stride == 1 ? x : x.contiguous();
}

}  // namespace detail
}  // namespace maskattn

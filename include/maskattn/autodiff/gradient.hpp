// The place where the gradients of one value add up, and the entry of a tape that adds to it.
#pragma once

#include <memory>
#include <utility>

#include "maskattn/autodiff/tensor.hpp"

namespace maskattn::detail {

struct TapeEntry {
  const char* name = nullptr;  ///< Null for an entry that is no operation.
  Shape shape{};               ///< Of the result.

  virtual ~TapeEntry() = default;
  virtual void backward() = 0;

  static void* operator new(std::size_t bytes) { return Pool::allocate(bytes); }
  static void operator delete(void* entry) noexcept { Pool::deallocate(entry); }
};

/// Whether this handle alone names its numbers, so that they can be overwritten without anyone noticing.
template <Backend B>
bool exclusive(const Tensor<B>& x) {
  const auto& state = Access::state(x);
  return state.writable && state.buffer.use_count() == 1 && state.buffer->kind == Buffer::Kind::owned &&
         state.view.contiguous();
}

/// Whose gradient it is.
enum class GradientOf {
  result,     ///< An operation's, which may be any view of another gradient.
  variable,   ///< It outlasts the backward pass, so it is contiguous and never the caller's memory.
  parameter,  ///< It keeps its memory from step to step.
};

/// Starts empty rather than zero, so that the first contribution is written instead of added. One that needs no
/// arithmetic, as from a sum or a transpose, is not even copied: it is shared until a second one comes (copy on write).
template <Backend B>
class Gradient {
 public:
  using Scalar = typename B::Scalar;

  explicit Gradient(const Shape& shape, GradientOf owner = GradientOf::result) : shape_(shape), owner_(owner) {}

  bool filled() const { return filled_; }
  Tensor<B> value() const { return filled_ ? sum_ : Tensor<B>::zeros(shape_); }
  void clear() { filled_ = false; }

  /// For a kernel that can both assign and add.
  Output<Scalar> output() {
    check_open();
    if (!sum_.defined()) {
      sum_ = Tensor<B>::empty(shape_);
    } else if (shared()) {
      sum_ = sum_.clone();
    }
    return {to_write(sum_, "a backward pass"), std::exchange(filled_, true) ? Write::add : Write::assign};
  }

  /// For a kernel that can only add.
  View<Scalar> zeroed() {
    const Output<Scalar> out = output();
    if (out.write == Write::assign) sum_.assign(0);
    return out.view;
  }

  /// Adds an expression, summed over the axes on which it is larger than this gradient.
  template <TensorExpression E>
  void add(const E& e) {
    const Shape shape = broadcast(shape_of(e), shape_);
    B::template evaluate<Reduce::sum>(output_from(shape), shape, bind<B>(e));
  }

  /// Where a statement of this shape writes. An empty one writes nothing.
  Output<Scalar> output_from(const Shape& statement) {
    return statement.size() > 0 ? output() : Output<Scalar>{zeroed(), Write::add};
  }

  /// Adds a tensor of the same size, to which the library will not write again.
  void absorb(const Tensor<B>& given) {
    Tensor<B> part = given.shape() == shape_ ? given : given.reshape(shape_);
    const bool plain = Access::state(part).writable && part.view().contiguous();
    const bool may_keep = owner_ == GradientOf::result || (owner_ == GradientOf::variable && plain);
    if (filled_ || !may_keep) return add(part);
    check_open();
    sum_ = std::move(part);
    filled_ = true;
  }

  /// Hands the sum to the operation that made the value. Anything that arrived later would be lost, so it is an error.
  Tensor<B> close() {
    closed_ = true;
    return std::exchange(filled_, false) ? std::exchange(sum_, {}) : Tensor<B>();
  }
  bool closed() const { return closed_; }

  /// Makes a parameter's gradient live in this memory from now on.
  void keep_in(const Tensor<B>& memory) { sum_ = memory.reshape(shape_); }

  /// The next use of the parameter puts this on the tape, ahead of all that uses it. So it runs after their adjoints.
  std::unique_ptr<TapeEntry> when_complete;

 private:
  bool shared() const { return owner_ != GradientOf::parameter && !exclusive(sum_); }

  void check_open() const {
    require(!closed_, "backward: an earlier backward() used up the history of this value; compute it again");
  }

  Shape shape_;
  Tensor<B> sum_;
  GradientOf owner_;
  bool filled_ = false;
  bool closed_ = false;
};

}  // namespace maskattn::detail

// A parameter's numbers, with the copies that the backend has packed for matrix products. A loaded matrix may be held
// as such a copy alone, and gets its tensor only if something asks for that.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "maskattn/autodiff/var_state.hpp"
#include "maskattn/core/function_ref.hpp"

namespace maskattn::detail {

template <Backend B>
class Weights {
 public:
  /// It takes no memory until it is given numbers.
  Weights(std::string name, const Shape& shape) {
    tag->name = std::move(name);
    constant.value =
        Access::make<Tensor<B>>(TensorState<typename B::Scalar>{make_buffer(nullptr, false), {nullptr, shape}});
  }

  const Shape& shape() const { return constant.value.shape(); }

  /// For writing, which `repack` must follow.
  const Tensor<B>& tensor() const { return handles().writable; }
  /// What a `Var` of the parameter reads.
  const Tensor<B>& value() const { return handles().read_only; }
  /// What `Parameter::value` gives.
  const Tensor<B>& shown() const { return handles().shown; }

  bool has_tensor() const { return has_tensor_; }

  /// In place of a tensor, which it must not have yet: the panels of its transpose.
  void hold(auto panels) {
    copies_[1].matrix.hold(std::move(panels));
    copies_[1].used = true;
  }

  /// From then until the parameter is written to.
  bool is_held() const {
    if constexpr (HoldsPanels<B>) {
      return copies_[1].matrix.held() != nullptr;
    } else {
      return false;
    }
  }

  /// Those panels.
  const auto& held() const
    requires HoldsPanels<B>
  {
    return *copies_[1].matrix.held();
  }

  /// The matrix or its transpose, packed on first use. Many threads may ask at once.
  const typename B::PackedMatrix& packed(bool transposed) const {
    Copy& copy = copies_[transposed ? 1 : 0];
    if (copy.used) return copy.matrix;
    tensor().view();  // throws if it was never loaded, which not every `call_once` survives
    std::call_once(copy.once, [&] { pack(copy, transposed); });
    return copy.matrix;
  }

  /// Brings the copies in use up to date, while the new numbers are still in the cache.
  void repack() {
    if (copies_[0].used) pack(copies_[0], false);
    if (copies_[1].used) pack(copies_[1], true);
  }

  /// Takes over other memory of the same shape, without a copy.
  void adopt(Tensor<B> values) {
    if (has_tensor_) buffer().check_write(footprint(tensor()), "loading");
    set_handles(std::move(values));
    repack();
  }

  /// Lends the numbers to `change` on a buffer of their own, whose count then shows any handle or map that it kept.
  void update(FunctionRef<void(Tensor<B>&)> change) {
    Tensor<B>& tensor = handles().writable;
    const bool loading = !buffer().written;
    if (loading && !std::exchange(partly_loaded_, true)) tensor.assign(std::numeric_limits<double>::quiet_NaN());
    to_write(tensor, "Parameter::update");
    const Tensor<B> lent = on_new_buffer(tensor);
    const auto finish = [&] {
      if (loading) buffer().written = !holds_nan();
      repack();
    };
    try {
      Tensor<B> given = lent;
      change(given);
      if (Access::state(given).buffer != Access::state(lent).buffer) tensor.assign(given);  // as after `t = 2 * t`
    } catch (...) {
      finish();
      throw;
    }
    finish();
    require(Access::state(lent).buffer.use_count() == 1, "Parameter::update: the function kept the tensor of '",
            tag->name, "', or a part of it, and products would not see a later write to that. Keep a clone()");
  }

  const std::shared_ptr<ParameterTag> tag = std::make_shared<ParameterTag>();
  /// The parameter as an untracked value, so that inference need not make one. It does not own what it is part of. Its
  /// tensor has the shape and no memory.
  VarState<B> constant{{}, {}, {}, {std::shared_ptr<void>(), this}};
  bool frozen = false;
  bool multiplied = false;  ///< A layer multiplies by its transpose, so a loader may as well pack it at once.
  bool of_tokens = false;   ///< It has a row for each token, so a lower precision saves much memory here too.

 private:
  struct Copy {
    typename B::PackedMatrix matrix;
    std::once_flag once;
    std::atomic<bool> used = false;
  };

  struct Handles {
    Tensor<B> writable;
    Tensor<B> read_only;
    Tensor<B> shown;
  };

  /// Many threads may ask at once.
  Handles& handles() const {
    if (!has_tensor_) [[unlikely]] {
      make_tensor();
    }
    return handles_;
  }

  void make_tensor() const;

  void set_handles(Tensor<B> values) const {
    handles_.writable = on_new_buffer(std::move(values));
    Access::state(handles_.writable).buffer->parameter = tag;
    handles_.read_only = handles_.shown = handles_.writable.read_only();
    Access::state(handles_.shown).bypasses = true;
    has_tensor_ = true;
  }

  Buffer& buffer() const { return *Access::state(tensor()).buffer; }

  static Tensor<B> on_new_buffer(Tensor<B> x) {
    auto& own = Access::state(x).buffer;
    own = make_buffer(own, own->written);
    return x;
  }

  bool holds_nan() const {
    return std::ranges::any_of(tensor().to_vector(), [](auto x) { return std::isnan(x); });
  }

  void pack(Copy& copy, bool transposed) const {
    const auto m = tensor().view().matrix();
    B::pack(copy.matrix, transposed ? m.transposed() : m);
    copy.used = true;
  }

  mutable Handles handles_;
  mutable std::atomic<bool> has_tensor_ = false;
  mutable std::mutex making_tensor_;
  mutable std::array<Copy, 2> copies_;
  bool partly_loaded_ = false;  ///< By `update`. What that has not reached yet is NaN.
};

template <Backend B>
void Weights<B>::make_tensor() const {
  const std::scoped_lock lock(making_tensor_);
  if (has_tensor_) return;
  Tensor<B> values = Tensor<B>::empty(shape());
  if constexpr (HoldsPanels<B>) {
    if (is_held()) held().read_all(to_write(values).matrix());
  }
  set_handles(std::move(values));
}

}  // namespace maskattn::detail

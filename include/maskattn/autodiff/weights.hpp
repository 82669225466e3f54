// A parameter's numbers, with the copies that the backend has packed for matrix products.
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
  Weights(std::string name, Tensor<B> values) {
    tag->name = std::move(name);
    adopt(std::move(values));
  }

  /// The matrix or its transpose, packed on first use. Many threads may ask at once.
  const typename B::PackedMatrix& packed(bool transposed) const {
    Copy& copy = copies_[transposed ? 1 : 0];
    if (copy.used) return copy.matrix;
    tensor.view();  // throws if it was never loaded, which not every `call_once` survives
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
    if (tensor.defined()) buffer().check_write(footprint(tensor), "loading");
    tensor = on_new_buffer(std::move(values));
    buffer().parameter = tag;
    constant.value = shown = tensor.read_only();
    Access::state(shown).bypasses = true;
    repack();
  }

  /// Lends the numbers to `change` on a buffer of their own, whose count then shows any handle or map that it kept.
  void update(FunctionRef<void(Tensor<B>&)> change) {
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
  Tensor<B> tensor;
  Tensor<B> shown;  ///< By `Parameter::value`.
  /// The parameter as an untracked value, so that inference need not make one. It does not own what it is part of.
  VarState<B> constant{{}, {}, {}, {std::shared_ptr<void>(), this}};
  bool frozen = false;

 private:
  struct Copy {
    typename B::PackedMatrix matrix;
    std::once_flag once;
    std::atomic<bool> used = false;
  };

  Buffer& buffer() const { return *Access::state(tensor).buffer; }

  static Tensor<B> on_new_buffer(Tensor<B> x) {
    auto& own = Access::state(x).buffer;
    own = make_buffer(own, own->written);
    return x;
  }

  bool holds_nan() const {
    return std::ranges::any_of(tensor.to_vector(), [](auto x) { return std::isnan(x); });
  }

  void pack(Copy& copy, bool transposed) const {
    const auto m = tensor.view().matrix();
    B::pack(copy.matrix, transposed ? m.transposed() : m);
    copy.used = true;
  }

  mutable std::array<Copy, 2> copies_;
  bool partly_loaded_ = false;  ///< By `update`. What that has not reached yet is NaN.
};

}  // namespace maskattn::detail

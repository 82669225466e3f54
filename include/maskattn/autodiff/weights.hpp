// A parameter's numbers, with the copies that the backend has packed for matrix products.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "maskattn/autodiff/var_state.hpp"

namespace maskattn::detail {

template <Backend B>
class Weights {
 public:
  Weights(std::string label, Tensor<B> values) : name(std::move(label)), tensor(std::move(values)) {}

  /// The matrix or its transpose, packed on first use. Many threads may ask at once.
  const typename B::PackedMatrix& packed(bool transposed) const {
    Copy& copy = copies_[transposed ? 1 : 0];
    if (!copy.used) std::call_once(copy.once, [&] { pack(copy, transposed); });
    return copy.matrix;
  }

  /// Brings the copies in use up to date, while the new numbers are still in the cache.
  void repack() {
    if (copies_[0].used) pack(copies_[0], false);
    if (copies_[1].used) pack(copies_[1], true);
  }

  /// Takes over other memory of the same shape, without a copy. Nothing may have used the old memory yet.
  void adopt(Tensor<B> values) {
    tensor = std::move(values);
    constant.value = tensor.read_only();
  }

  const std::string name;
  Tensor<B> tensor;
  /// The parameter as an untracked value, so that inference need not make one. It does not own what it is part of.
  VarState<B> constant{tensor.read_only(), {}, {}, {std::shared_ptr<void>(), this}};
  bool frozen = false;

 private:
  struct Copy {
    typename B::PackedMatrix matrix;
    std::once_flag once;
    std::atomic<bool> used = false;
  };

  void pack(Copy& copy, bool transposed) const {
    const auto m = tensor.view().matrix();
    B::pack(copy.matrix, transposed ? m.transposed() : m);
    copy.used = true;
  }

  mutable std::array<Copy, 2> copies_;
};

}  // namespace maskattn::detail

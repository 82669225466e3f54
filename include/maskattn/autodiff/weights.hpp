// A parameter's numbers, with the copies that the backend has packed for matrix products.
#pragma once

#include <array>
#include <mutex>
#include <string>
#include <utility>

#include "maskattn/autodiff/tensor.hpp"

namespace maskattn::detail {

template <Backend B>
class Weights {
 public:
  Weights(std::string label, Tensor<B> values) : name(std::move(label)), tensor(std::move(values)) {}

  /// The matrix or its transpose, packed on first use. Many threads may ask at once.
  const typename B::PackedMatrix& packed(bool transposed) const {
    Copy& copy = copies_[transposed ? 1 : 0];
    std::call_once(copy.once, [&] { pack(copy, transposed); });
    return copy.matrix;
  }

  /// Brings the copies in use up to date, while the new numbers are still in the cache.
  void repack() {
    if (copies_[0].used) pack(copies_[0], false);
    if (copies_[1].used) pack(copies_[1], true);
  }

  const std::string name;
  const Tensor<B> tensor;
  const Tensor<B> read_only = tensor.read_only();
  bool frozen = false;

 private:
  struct Copy {
    typename B::PackedMatrix matrix;
    std::once_flag once;
    bool used = false;
  };

  void pack(Copy& copy, bool transposed) const {
    const auto m = tensor.view().matrix();
    B::pack(copy.matrix, transposed ? m.transposed() : m);
    copy.used = true;
  }

  mutable std::array<Copy, 2> copies_;
};

}  // namespace maskattn::detail

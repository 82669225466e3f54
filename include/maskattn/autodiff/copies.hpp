// Many copies between tensors, which a backend runs as one kernel.
#pragma once

#include <span>
#include <utility>

#include "maskattn/autodiff/tensor.hpp"

namespace maskattn::detail {

/// The tensors must outlive `run`, and no destination may overlap another or a source.
template <Backend B>
class Copies {
 public:
  /// `from` is reduced over the axes on which it is larger than `to`.
  void add(const Tensor<B>& to, const Tensor<B>& from) {
    all_.push_back({{to_write(to)}, from.shape(), bind<B>(from)});
  }

  template <Reduce R = Reduce::sum>
  void run() const {
    B::template evaluate_all<R>(std::span(all_));
  }

 private:
  using Scalar = typename B::Scalar;
  PoolVector<Statement<Scalar, BoundTensor<Scalar, Tensor<B>::kind>>> all_;
};

}  // namespace maskattn::detail

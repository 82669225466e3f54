// What the handle `Var` points to.
#pragma once

#include <memory>

#include "maskattn/autodiff/gradient.hpp"

namespace maskattn::detail {

struct History {
  PoolVector<std::unique_ptr<TapeEntry>> entries;
  bool open = true;  ///< Until its `Tape` is destroyed.
};

template <Backend B>
class Weights;

template <Backend B>
struct VarState {
  Tensor<B> value{};  ///< Of a parameter, only the shape: `weights` has the numbers.
  std::shared_ptr<History> history{};
  std::shared_ptr<Gradient<B>> gradient{};
  std::shared_ptr<const Weights<B>> weights{};  ///< If it is a parameter.
};

}  // namespace maskattn::detail

// Tensors that are computed once for many passes, such as the keys and values of a source.
#pragma once

#include <map>
#include <utility>

#include "maskattn/autodiff/tensor.hpp"

namespace maskattn {

/// For inference only. It must not outlast the inputs that its tensors were computed from.
template <Backend B = Cpu<float>>
class Memo {
 public:
  /// What `make()` gave the first time that `owner` asked for this item.
  template <class Make>
  Tensor<B> once(const void* owner, int item, const Make& make) {
    Tensor<B>& kept = items_[{owner, item}];
    if (!kept.defined()) kept = make().value();
    return kept;
  }

 private:
  std::map<std::pair<const void*, int>, Tensor<B>> items_;
};

}  // namespace maskattn

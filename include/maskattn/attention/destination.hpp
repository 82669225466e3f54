// The caller's memory that an attention kernel writes to, and the rule that it overlaps nothing else.
#pragma once

#include <algorithm>
#include <utility>

#include "maskattn/attention/mask_binding.hpp"

namespace maskattn::detail {

/// The memory that one kernel uses. All reads come before the first write.
class MemoryInUse {
 public:
  MemoryInUse() { all_.reserve(16); }

  void reads(const char* name, const Footprint& elements) { all_.emplace_back(name, elements); }

  void writes(const char* name, const Footprint& elements) {
    require(!overlaps_itself(elements), "attention: ", name, " has strides that give several elements the same memory");
    for (const auto& [other, taken] : all_) {
      require(!overlap(elements, taken), "attention: ", name, " needs memory of its own, but overlaps ", other);
    }
    reads(name, elements);
  }

  /// One `with_gradient` may stand in several leaves, whose gradients then add up.
  template <Backend B>
  void writes_gradients_of(const HeldMask<B>& mask) {
    for (auto leaf = mask.tensors.begin(); leaf != mask.tensors.end(); ++leaf) {
      const auto is_repeat = [&](const HeldTensor<B>& earlier) {
        return same_elements(earlier.destination, leaf->destination) &&
               same_elements(earlier.source.value(), leaf->source.value());
      };
      if (leaf->destination.defined() && std::none_of(mask.tensors.begin(), leaf, is_repeat)) {
        writes("the gradient of a with_gradient", footprint(leaf->destination));
      }
    }
  }

 private:
  PoolVector<std::pair<const char*, Footprint>> all_;
};

/// Where a kernel writes for the caller: there, or to a temporary if the columns are not adjacent.
template <Backend B>
class Destination {
 public:
  /// An undefined `wanted` asks for nothing.
  Destination(const char* name, Tensor<B> wanted, const Shape& shape, MemoryInUse& memory)
      : wanted_(std::move(wanted)) {
    if (!wanted_.defined()) return;
    require(wanted_.shape() == shape, "attention: ", name, " has shape ", wanted_.shape(), ", not ", shape);
    memory.writes(name, footprint(wanted_));
    direct_ = shape.cols() == 1 || Access::state(wanted_).view.col_stride() == 1;
    written_ = direct_ ? wanted_ : Tensor<B>::empty(shape);
  }

  bool wanted() const { return wanted_.defined(); }
  const Tensor<B>& tensor() const { return written_; }
  View<typename B::Scalar> view() const { return to_write(written_, "another attention pass"); }

  void deliver() {
    if (wanted() && !direct_) wanted_.assign(written_);
  }

 private:
  Tensor<B> wanted_;
  Tensor<B> written_;
  bool direct_ = false;
};

}  // namespace maskattn::detail

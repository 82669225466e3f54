// Makes sure that the tensors which a backward pass reads are still as its forward pass saw them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <forward_list>
#include <string>

#include "maskattn/autodiff/tensor.hpp"

namespace maskattn::detail {

template <class B>
concept OnHost = B::reads_host_memory;

/// Of the bits of the elements, each mixed with its place. A change to any one element changes it.
template <class S>
std::uint64_t checksum(const S* lowest, const Footprint& elements) {
  const std::array<Walk, max_rank> walks = elements.outermost_first();
  std::uint64_t sum = 0;
  std::uint64_t key = 0;
  const auto add = [&](const auto& self, const S* first, int axis) -> void {
    const Walk& walk = walks[axis];
    if (axis + 1 < max_rank && walks[axis + 1].stride > 0) {  // later axes without a stride repeat the same elements
      for (Index i = 0; i <= walk.steps; ++i) self(self, first + i * walk.stride, axis + 1);
      return;
    }
    for (Index i = 0; i <= walk.steps; ++i) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, first + i * walk.stride, sizeof(S));
      key += 0x9e3779b97f4a7c15U;
      bits = (bits ^ key) * 0xbf58476d1ce4e5b9U;
      sum += bits ^ (bits >> 32U);
    }
  };
  add(add, lowest, 0);
  return sum;
}

template <Backend B, class S = typename B::Scalar>
std::uint64_t checksum_on(const Footprint& elements) {
  const auto* lowest = reinterpret_cast<const S*>(elements.lowest);
  if constexpr (OnHost<B>) {
    return checksum(lowest, elements);
  } else {
    PoolVector<S> copy(elements.extent);
    B::download(copy, lowest);
    return checksum(copy.data(), elements);
  }
}

/// Its owner can write to borrowed memory unseen. Only reading all of it twice can tell.
enum class Borrowed { trusted, compared };

class Guards {
 public:
  /// `role` is for the message, as in "its input". A GPU's borrowed memory is always trusted, or the host would wait.
  template <Backend B>
  void add(const Tensor<B>& x, const char* role, Borrowed borrowed = Borrowed::compared) {
    if (!x.defined() || x.size() == 0) return;
    const auto& buffer = Access::state(x).buffer;
    const bool distrust = OnHost<B> && borrowed == Borrowed::compared && buffer->kind != Buffer::Kind::owned;
    all_.emplace_front(role, buffer, footprint(x), &checksum_on<B>, distrust);
  }

  bool intact() const {
    return std::ranges::all_of(all_, [](const Entry& entry) { return entry.guard.writer() == nullptr; });
  }

  /// Before the adjoint of an operation.
  void check(const char* operation) const {
    for (const Entry& entry : all_) {
      const char* writer = entry.guard.writer();
      if (writer == nullptr) continue;
      const Buffer& buffer = entry.guard.buffer();
      const bool named = buffer.parameter != nullptr && !buffer.derived;
      fail("backward: ", operation, " needs ", named ? "the parameter '" + buffer.parameter->name + "'" : entry.role,
           " as it was in the forward pass, but ", writer, " has changed it. Run backward first",
           named ? "" : ", or write to a clone()");
    }
  }

 private:
  struct Entry {
    const char* role;
    Guard guard;

    Entry(const char* as, const std::shared_ptr<Buffer>& buffer, const Footprint& elements, Guard::Checksum sum,
          bool distrust)
        : role(as), guard(buffer, elements, sum, distrust) {}
  };

  std::forward_list<Entry, PoolAllocator<Entry>> all_;
};

}  // namespace maskattn::detail

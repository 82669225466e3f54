// Tensors to and from NumPy, PyTorch, JAX and others through DLPack, without a copy. It needs DLPack's own header.
#pragma once

#if !defined(DLPACK_DLPACK_H_)  // PyTorch and others bring theirs
#include <dlpack/dlpack.h>
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "maskattn/autodiff/guards.hpp"

namespace maskattn {
namespace detail::dlpack {

template <Backend B>
DLDevice device_of() {
  if constexpr (OnHost<B>) {
    return {kDLCPU, 0};
  } else {
    return {kDLCUDA, B::cuda_device_number()};
  }
}

/// The structs name no stream, so memory changes hands only once the work that is queued on it is done.
template <Backend B>
void finish_work() {
  if constexpr (!OnHost<B>) B::synchronize();
}

/// One allocation for the struct, the arrays that it points to, and a handle that keeps the numbers alive.
template <class Managed, Backend B>
struct Exported {
  Managed managed{};  // NOLINT(bugprone-invalid-enum-default-initialization): the device is set next
  Tensor<B> tensor{};
  std::array<std::int64_t, max_rank> sizes{};
  std::array<std::int64_t, max_rank> strides{};
};

template <class Managed, Backend B>
Managed* exported(Tensor<B> x) {
  using S = typename B::Scalar;
  if (Access::state(x).writable) x.mutable_view();  // the consumer may write at any time
  const View<const S> view = x.view();
  finish_work<B>();

  auto all = std::make_unique<Exported<Managed, B>>();
  all->tensor = std::move(x);
  std::ranges::copy(view.shape().sizes(), all->sizes.begin());
  std::ranges::copy(exported_strides(view), all->strides.begin());
  all->managed.dl_tensor = DLTensor{.data = view.shape().size() > 0 ? const_cast<S*>(view.data()) : nullptr,
                                    .device = device_of<B>(),
                                    .ndim = view.shape().rank(),
                                    .dtype = {kDLFloat, 8 * sizeof(S), 1},
                                    .shape = all->sizes.data(),
                                    .strides = all->strides.data(),
                                    .byte_offset = 0};
  all->managed.manager_ctx = all.get();
  all->managed.deleter = [](Managed* self) { delete static_cast<Exported<Managed, B>*>(self->manager_ctx); };
  return &all.release()->managed;
}

/// Gives the memory back to its producer.
template <Backend B>
struct Release {
  void operator()(auto* managed) const noexcept {
    try {
      finish_work<B>();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a GPU that has failed says so at its next call too
    }
    if (managed->deleter != nullptr) managed->deleter(managed);
  }
};

template <Backend B, class Managed>
std::unique_ptr<Managed, Release<B>> taken_over(Managed* managed) {
  require(managed != nullptr, "from_dlpack: the pointer is null");
  return std::unique_ptr<Managed, Release<B>>(managed);
}

inline std::string describe(const DLDataType& type) {
  constexpr std::array names{"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  const std::string name = type.code < names.size() ? names[type.code] : concat("code ", +type.code, ", bits ");
  return concat(name, +type.bits, type.lanes == 1 ? "" : concat('x', type.lanes));
}

inline std::string describe(const DLDevice& device) {
  if (device.device_type == kDLCPU) return "the CPU";
  if (device.device_type == kDLCUDA) return concat("CUDA device ", device.device_id);
  return concat("a device of type ", static_cast<int>(device.device_type));
}

template <Backend B>
bool can_reach(const DLDevice& device) {
  if (OnHost<B>) return device.device_type == kDLCPU || device.device_type == kDLCUDAHost;
  return device.device_type == kDLCUDAManaged ||
         (device.device_type == kDLCUDA && device.device_id == device_of<B>().device_id);
}

template <Backend B, class S = typename B::Scalar>
View<S> checked_view(const DLTensor& given) {
  const std::string wanted = describe(DLDataType{kDLFloat, 8 * sizeof(S), 1});
  require(describe(given.dtype) == wanted, "from_dlpack: the numbers are ", describe(given.dtype),
          ", but this backend takes ", wanted);
  require(can_reach<B>(given.device), "from_dlpack: the memory is on ", describe(given.device),
          ", but this backend computes on ", describe(device_of<B>()));
  require(0 <= given.ndim && given.ndim <= max_rank, "from_dlpack: ", given.ndim, " axes, but a tensor has at most ",
          max_rank);
  Axes sizes{};
  std::copy_n(given.shape, given.ndim, sizes.begin());
  const Shape shape(std::span<const Index>(sizes).first(given.ndim));
  if (shape.size() == 0) return {nullptr, shape};

  require(given.data != nullptr, "from_dlpack: shape ", shape, " has no data");
  std::byte* first = static_cast<std::byte*>(given.data) + given.byte_offset;
  require(reinterpret_cast<std::uintptr_t>(first) % alignof(S) == 0, "from_dlpack: the numbers are not aligned to ",
          alignof(S), " bytes");
  if (given.strides == nullptr) return {reinterpret_cast<S*>(first), shape};  // row-major, before DLPack 1.2
  Axes strides{};
  std::copy_n(given.strides, given.ndim, strides.end() - given.ndim);
  return {reinterpret_cast<S*>(first), shape, strides};
}

template <Backend B, class Owner>
Tensor<B> imported(Owner owner, bool writable) {
  // It counts as borrowed although it is kept alive, because the producer can still write to it unseen.
  struct Imported : Buffer {
    Owner memory;
    explicit Imported(Owner&& given) : Buffer(Kind::borrowed, true), memory(std::move(given)) {}
  };
  const auto view = checked_view<B>(owner->dl_tensor);
  if (view.shape().size() == 0) return Tensor<B>::empty(view.shape());  // kernels take a null view for none
  return Access::make<Tensor<B>>(
      TensorState<typename B::Scalar>{std::make_shared<Imported>(std::move(owner)), view, writable});
}

}  // namespace detail::dlpack

/// The tensor's memory, which lives at least until the consumer calls the deleter. On a GPU this waits for the queued
/// work. This older struct cannot say that memory is read-only, so such a tensor is an error.
template <Backend B>
DLManagedTensor* to_dlpack(const Tensor<B>& x) {
  detail::require(!x.defined() || detail::Access::state(x).writable,
                  "to_dlpack: the tensor is read-only; export its clone(), or use to_dlpack_versioned");
  return detail::dlpack::exported<DLManagedTensor>(x);
}

/// A tensor on the producer's memory. It calls the deleter when its last handle is gone, or at once if it throws.
template <Backend B = Cpu<float>>
Tensor<B> from_dlpack(DLManagedTensor* managed) {
  return detail::dlpack::imported<B>(detail::dlpack::taken_over<B>(managed), true);
}

#if defined(DLPACK_MAJOR_VERSION)
/// The struct of DLPack 1, which has a flag for a read-only tensor.
template <Backend B>
DLManagedTensorVersioned* to_dlpack_versioned(const Tensor<B>& x) {
  auto* managed = detail::dlpack::exported<DLManagedTensorVersioned>(x);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = detail::Access::state(x).writable ? 0 : DLPACK_FLAG_BITMASK_READ_ONLY;
  return managed;
}

template <Backend B = Cpu<float>>
Tensor<B> from_dlpack(DLManagedTensorVersioned* managed) {
  auto owner = detail::dlpack::taken_over<B>(managed);
  detail::require(managed->version.major == DLPACK_MAJOR_VERSION, "from_dlpack: the struct is of DLPack ",
                  managed->version.major, ", but this program was built with DLPack ", DLPACK_MAJOR_VERSION);
  return detail::dlpack::imported<B>(std::move(owner), (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) == 0);
}
#endif

}  // namespace maskattn

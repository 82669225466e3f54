// What the handle `Tensor` holds, and the checks on every read and write of its numbers.
#pragma once

#include <atomic>
#include <memory>
#include <type_traits>
#include <utility>

#include "maskattn/autodiff/buffer.hpp"

namespace maskattn::detail {

[[noreturn]] inline void fail_to_read(const Buffer* buffer) {
  require(buffer != nullptr, "Tensor: used before it was given a value");
  require(buffer->parameter != nullptr, "Tensor: made by empty(), and read before anything was written to it");
  fail("the parameter '", buffer->parameter->name,
       "' was built uninitialized, and has not been loaded, or only in part");
}

template <class S>
struct TensorState {
  std::shared_ptr<Buffer> buffer{};
  View<S> view{};
  bool writable = false;
  bool bypasses = false;  ///< It is the `value()` of the buffer's parameter, or computed from that, without a gradient.

  /// Writable unless `T` is const.
  template <class T>
  static TensorState over(std::shared_ptr<Buffer> memory, const View<T>& numbers) {
    return {
        std::move(memory), {const_cast<S*>(numbers.data()), numbers.shape(), numbers.strides()}, !std::is_const_v<T>};
  }

  void check_defined() const {
    if (buffer == nullptr) fail_to_read(nullptr);
  }

  const View<S>& read() const {
    if (buffer == nullptr || !buffer->written.load(std::memory_order_relaxed)) [[unlikely]] {
      fail_to_read(buffer.get());
    }
    return view;
  }

  /// For the library, which writes all of the view at once.
  const View<S>& write(const char* writer) const {
    begin_writing();
    if (buffer->checks_writes()) buffer->check_write(Footprint(view), writer);
    return view;
  }

  /// For the user, who may write any of it at any time.
  const View<S>& expose() const {
    begin_writing();
    buffer->expose();
    return view;
  }

  /// For a new tensor that was computed from `source`, if that is not null.
  void inherit_bypass(const Buffer* source) {
    if (source == nullptr || buffer->parameter != nullptr) return;
    buffer->parameter = source->parameter;
    buffer->derived = bypasses = true;
  }

 private:
  void begin_writing() const {
    check_defined();
    require(writable, "Tensor: read-only, as it is constant memory or the value of a parameter");
    if (!buffer->written.load(std::memory_order_relaxed)) buffer->written.store(true, std::memory_order_relaxed);
  }
};

}  // namespace maskattn::detail

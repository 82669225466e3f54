// Tensors of any backend to and from a safetensors file.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/autodiff/tensor.hpp"
#include "maskattn/files/safetensors.hpp"

namespace maskattn::detail {

bool all_numbers(const auto& values) {
  return std::ranges::all_of(values, [](auto x) { return std::isfinite(x); });
}

/// Refuses NaN and infinity, so that a diverged run cannot replace a good file. The tensor must not change until the
/// file is saved, as it is copied only if the host cannot read it where it is.
template <Backend B>
void add_tensor(SafetensorsWriter& file, const std::string& name, const Tensor<B>& tensor) {
  const auto add = [&](std::span<const typename B::Scalar> values, const std::shared_ptr<const void>& owner) {
    require(all_numbers(values), "tensor '", name, "' is not finite, so nothing was saved");
    const auto sizes = tensor.shape().sizes();
    file.add_shared(name, {sizes.begin(), sizes.end()}, values, owner);
  };
  if constexpr (requires { requires B::reads_host_memory; }) {
    const auto held = std::make_shared<const Tensor<B>>(tensor.contiguous());
    add({held->view().data(), static_cast<std::size_t>(held->size())}, held);
  } else {
    const auto copy = std::make_shared<const std::vector<typename B::Scalar>>(tensor.to_vector());
    add(*copy, copy);
  }
}

/// A safetensors file whose tensors must have the shapes that the caller expects.
class TensorFile : public SafetensorsReader {
 public:
  explicit TensorFile(const std::filesystem::path& path) : SafetensorsReader(path), name_(path.string()) {}

  template <Backend B>
  Tensor<B> tensor(const std::string& name, const Shape& wanted) const {
    check_shape(name, wanted);
    const auto values = read<typename B::Scalar>(name);
    check_numbers(name, values);
    return {wanted, values};
  }

  /// The same without a copy, if the backend can use the file's bytes as they are.
  template <Backend B>
  Tensor<B> mapped(const std::string& name, const Shape& wanted) const {
    using S = typename B::Scalar;
    check_shape(name, wanted);
    const std::shared_ptr<S> numbers = map<S>(name);
    if (numbers == nullptr) return tensor<B>(name, wanted);
    const std::span<const S> values(numbers.get(), wanted.size());
    check_numbers(name, values);
    if constexpr (requires { requires B::reads_host_memory; }) {
      return Access::make<Tensor<B>>(numbers, View<S>(numbers.get(), wanted), true);
    } else {
      return {wanted, values};
    }
  }

  std::string note(const std::string& key) const {
    const auto found = metadata().find(key);
    require(found != metadata().end(), name_, ": its metadata has no '", key, "'");
    return found->second;
  }

  const std::string& name() const { return name_; }

 private:
  void check_shape(const std::string& name, const Shape& wanted) const {
    const std::vector<Index> stored(shape(name).begin(), shape(name).end());
    require(stored.size() <= max_rank, name_, ": tensor '", name, "' has ", stored.size(), " axes, not shape ", wanted);
    require(Shape(stored) == wanted, name_, ": tensor '", name, "' has shape ", Shape(stored),
            ", but the model's settings need ", wanted);
  }

  void check_numbers(const std::string& name, const auto& values) const {
    require(all_numbers(values), name_, ": tensor '", name, "' holds NaN or infinity");
  }

  std::string name_;
};

}  // namespace maskattn::detail

// Tensors of any backend to and from a safetensors file.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/autodiff/tensor.hpp"
#include "maskattn/io/safetensors.hpp"

namespace maskattn::detail {

template <class S>
bool all_numbers(const std::vector<S>& values) {
  return std::ranges::all_of(values, [](S x) { return std::isfinite(x); });
}

/// Refuses NaN and infinity, so that a diverged run cannot replace a good file.
template <Backend B>
void add_tensor(SafetensorsWriter& file, const std::string& name, const Tensor<B>& tensor) {
  auto values = tensor.to_vector();
  require(all_numbers(values), "tensor '", name, "' is not finite, so nothing was saved");
  const auto sizes = tensor.shape().sizes();
  file.add(name, {sizes.begin(), sizes.end()}, std::move(values));
}

/// A safetensors file whose tensors must have the shapes that the caller expects.
class TensorFile : public SafetensorsReader {
 public:
  explicit TensorFile(const std::filesystem::path& path) : SafetensorsReader(path), name_(path.string()) {}

  template <Backend B>
  Tensor<B> tensor(const std::string& name, const Shape& wanted) const {
    const std::vector<Index> stored(shape(name).begin(), shape(name).end());
    require(stored.size() <= max_rank, name_, ": tensor '", name, "' has ", stored.size(), " axes, not shape ", wanted);
    require(Shape(stored) == wanted, name_, ": tensor '", name, "' has shape ", Shape(stored),
            ", but the model's settings need ", wanted);
    const auto values = read<typename B::Scalar>(name);
    require(all_numbers(values), name_, ": tensor '", name, "' holds NaN or infinity");
    return {wanted, values};
  }

  std::string note(const std::string& key) const {
    const auto found = metadata().find(key);
    require(found != metadata().end(), name_, ": its metadata has no '", key, "'");
    return found->second;
  }

  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

}  // namespace maskattn::detail

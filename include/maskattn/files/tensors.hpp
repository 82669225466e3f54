// Tensors of any backend to and from a safetensors file.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <system_error>
#include <type_traits>
#include <utility>
#include <vector>

#include "maskattn/autodiff/tensor.hpp"
#include "maskattn/core/function_ref.hpp"
#include "maskattn/files/safetensors.hpp"

namespace maskattn::detail {

/// Whether none is NaN or infinite. Compilers vectorise the inner loop, as it has a fixed length and no branch.
template <std::floating_point S>
bool all_numbers(std::span<const S> values) {
  using Bits = std::conditional_t<sizeof(S) == 4, std::uint32_t, std::uint64_t>;
  constexpr auto exponent = std::bit_cast<Bits>(std::numeric_limits<S>::infinity());
  constexpr auto lowest_of_exponent = std::bit_cast<Bits>(std::numeric_limits<S>::min());
  constexpr std::size_t block = 256;
  Bits carries = 0;  // Only an exponent of all ones carries into the sign bit.
  for (; values.size() >= block; values = values.subspan(block)) {
    for (std::size_t i = 0; i < block; ++i) carries |= (std::bit_cast<Bits>(values[i]) & exponent) + lowest_of_exponent;
  }
  return std::countl_one(carries) == 0 && std::ranges::all_of(values, [](S x) { return std::isfinite(x); });
}

/// Refuses NaN and infinity, so that a diverged run cannot replace a good file. The tensor is copied only if the host
/// cannot read it where it is.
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

inline void require_shape(const std::string& file, const std::string& tensor, const Shape& stored,
                          const Shape& wanted) {
  require(stored == wanted, file, ": tensor '", tensor, "' has shape ", stored, ", but the model's settings need ",
          wanted);
}

/// Arrays of these sizes in one allocation, each aligned to a cache line.
template <class S>
std::vector<std::shared_ptr<S>> allocate_together(std::span<const Index> sizes) {
  const auto bytes = [](Index size) { return round_up(size * Index{sizeof(S)}, 64); };
  Index total = 0;
  for (const Index size : sizes) total += bytes(size);
  const std::shared_ptr<std::byte> memory = allocate_to_fill(total);
  std::vector<std::shared_ptr<S>> arrays;
  arrays.reserve(sizes.size());
  for (std::byte* next = memory.get(); const Index size : sizes) {
    arrays.emplace_back(memory, reinterpret_cast<S*>(next));
    next += bytes(size);
  }
  return arrays;
}

/// A safetensors file whose tensors must be finite, and have the shapes that the caller expects.
class TensorFile : public SafetensorsReader {
 public:
  struct Wanted {
    const TensorFile* file;
    std::string name;
    Shape shape;
  };

  explicit TensorFile(const std::filesystem::path& path)
      : SafetensorsReader(path), path_(path), written_(last_write()) {}

  template <Backend B>
  Tensor<B> tensor(const std::string& name, const Shape& wanted) const {
    check_shape(name, wanted);
    const auto values = read<typename B::Scalar>(name);
    check_values(name, all_numbers(std::span(values)));
    return {wanted, values};
  }

  /// Calls `take(i, tensor)` for each that is wanted. If the backend computes in the host's memory, all its threads
  /// read straight into the tensors, which share one allocation.
  template <Backend B>
  static void read_tensors(std::span<const Wanted> all, FunctionRef<void(std::size_t, const Tensor<B>&)> take) {
    if constexpr (requires { requires B::reads_host_memory; }) {
      using S = typename B::Scalar;
      const std::vector<std::shared_ptr<S>> numbers = allocate<S>(all);
      fill<B>(all, numbers);
      for (std::size_t i = 0; i < all.size(); ++i) {
        take(i, Access::make<Tensor<B>>(numbers[i], View<S>(numbers[i].get(), all[i].shape), true));
      }
    } else {
      for (std::size_t i = 0; i < all.size(); ++i) take(i, all[i].file->tensor<B>(all[i].name, all[i].shape));
    }
  }

  /// Reads a tensor from its first number to its last, without ever holding all. `take` is shown the numbers that have
  /// arrived, and returns how many of the first it is done with. It leaves at most `most_left` for its next call.
  template <class S>
  void stream(const std::string& tensor, Index most_left, FunctionRef<Index(std::span<const S>)> take) const {
    const Scratch<S> buffer(most_left + static_cast<Index>(piece_numbers(tensor)));
    std::vector<std::uint64_t> hashes(count_pieces(tensor));
    bool finite = true;
    S* end = buffer.get();
    for (std::size_t i = 0; i < hashes.size(); ++i) {
      const Piece<S> piece = read_piece(tensor, i, end);
      hashes[i] = piece.hash;
      finite = finite && all_numbers(piece.values);
      end += piece.values.size();
      if (const Index used = take({buffer.get(), end}); used > 0)
        end = std::copy(buffer.get() + used, end, buffer.get());
    }
    verify(tensor, hashes);
    check_values(tensor, finite);
  }

  bool in_bf16(const std::string& tensor) const { return entry(tensor).dtype == "BF16"; }

  void check_shape(const std::string& tensor, const Shape& wanted) const {
    require_shape(name(), tensor, shape_of(tensor), wanted);
  }

  template <class T>
  T number(const std::string& tensor) const {
    const std::vector<T> values = read<T>(tensor);
    require(values.size() == 1, name(), ": tensor '", tensor, "' is not one number");
    return values[0];
  }

  template <class T>
  T amount(const std::string& tensor) const {
    const T value = number<T>(tensor);
    require(value >= 0, name(), ": tensor '", tensor, "' is not one number from 0 up");
    return value;
  }

  Shape shape_of(const std::string& tensor) const {
    const std::vector<Index> sizes(shape(tensor).begin(), shape(tensor).end());
    require(sizes.size() <= max_rank, name(), ": tensor '", tensor, "' has ", sizes.size(), " axes, but at most ",
            max_rank, " are supported");
    return Shape(sizes);
  }

  std::string note(const std::string& key) const {
    const auto found = metadata().find(key);
    require(found != metadata().end(), name(), ": its metadata has no '", key, "'");
    return found->second;
  }

  const std::string& name() const { return input().name(); }

 private:
  template <class S>
  static std::vector<std::shared_ptr<S>> allocate(std::span<const Wanted> all) {
    std::vector<Index> sizes;
    for (const Wanted& each : all) {
      each.file->check_shape(each.name, each.shape);  // before memory is taken for it
      sizes.push_back(each.shape.size());
    }
    return allocate_together<S>(sizes);
  }

  /// Each piece is hashed and checked right after it is read, while it is in the cache.
  template <Backend B, class S>
  static void fill(std::span<const Wanted> all, const std::vector<std::shared_ptr<S>>& numbers) {
    std::vector<Index> starts{0};  // of each tensor's pieces, among those of all
    for (const Wanted& each : all) starts.push_back(starts.back() + each.file->count_pieces(each.name));
    std::vector<std::uint64_t> hashes(starts.back());
    std::vector<std::uint8_t> finite(starts.back());
    B::for_each(starts.back(), [&](Index job) {
      const Index i = std::ranges::upper_bound(starts, job) - starts.begin() - 1;
      const Index number = job - starts[i];
      S* place = numbers[i].get() + number * all[i].file->piece_numbers(all[i].name);
      const Piece<S> piece = all[i].file->read_piece(all[i].name, number, place);
      hashes[job] = piece.hash;
      finite[job] = all_numbers(piece.values) ? 1 : 0;
    });
    for (std::size_t i = 0; i < all.size(); ++i) {
      const auto own = [&](const auto& list) { return std::span(list).subspan(starts[i], starts[i + 1] - starts[i]); };
      all[i].file->verify(all[i].name, own(hashes));
      all[i].file->check_values(all[i].name, std::ranges::count(own(finite), 0) == 0);
    }
  }

  /// Without checksums, only the file's time shows that another has been copied over it meanwhile.
  void check_values(const std::string& tensor, bool finite) const {
    require(!entry(tensor).checksum.empty() || last_write() == written_, name(), ": changed while it was being read");
    require(finite, name(), ": tensor '", tensor, "' holds NaN or infinity");
  }

  std::filesystem::file_time_type last_write() const {
    std::error_code ignored;
    return std::filesystem::last_write_time(path_, ignored);
  }

  std::filesystem::path path_;
  std::filesystem::file_time_type written_;
};

}  // namespace maskattn::detail

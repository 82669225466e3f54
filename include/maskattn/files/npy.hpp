// Tensors to and from NumPy's .npy files.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/autodiff/var.hpp"
#include "maskattn/files/files.hpp"
#include "maskattn/files/half.hpp"
#include "maskattn/files/npy_header.hpp"

namespace maskattn {
namespace detail {

inline constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

/// Whether T can represent `x`, allowing for floating-point rounding.
template <class T, class Stored>
bool fits(Stored x) {
  if constexpr (std::floating_point<T>) {
    const auto wide = static_cast<double>(x);
    return !std::isfinite(wide) || std::abs(wide) <= std::numeric_limits<T>::max();
  } else if constexpr (std::same_as<T, bool>) {
    return x == 0 || x == 1;
  } else if constexpr (std::integral<Stored>) {
    return std::in_range<T>(x);
  } else {
    return x == std::floor(x) && std::abs(x) < 0x1p63 && std::in_range<T>(static_cast<std::int64_t>(x));
  }
}

/// The numbers of a file in row-major order, whatever their type and order there.
template <class T>
class NpyArray {
 public:
  explicit NpyArray(const std::filesystem::path& path) {
    const std::string bytes = read_file(path);
    try {
      read(NpyHeader(bytes));
    } catch (const Error& error) {
      fail(path.string(), ": ", error.what());
    }
  }

  Shape shape;
  std::vector<T> values;

 private:
  void read(const NpyHeader& header) {
    const std::string_view type = header.type();
    const std::string_view kind = type.substr(type.find_first_of("<>|=") == 0 ? 1 : 0);
    shape = header.shape();
    if (kind == "f2") return convert<std::uint16_t>(header, from_float16);
    if (kind == "f4") return convert<float>(header);
    if (kind == "f8") return convert<double>(header);
    if (kind == "i1") return convert<std::int8_t>(header);
    if (kind == "i2") return convert<std::int16_t>(header);
    if (kind == "i4") return convert<std::int32_t>(header);
    if (kind == "i8") return convert<std::int64_t>(header);
    if (kind == "u1" || kind == "b1") return convert<std::uint8_t>(header);
    if (kind == "u2") return convert<std::uint16_t>(header);
    if (kind == "u4") return convert<std::uint32_t>(header);
    if (kind == "u8") return convert<std::uint64_t>(header);
    fail("its type, ", type, ", is not a boolean, an integer, or a float of up to 64 bits. Convert it with astype");
  }

  template <class Stored, class Decode = std::identity>
  void convert(const NpyHeader& header, Decode decode = {}) {
    const std::string_view data = header.data();
    require(data.size() == shape.size() * sizeof(Stored), "shape ", shape, " of ", header.type(), " takes ",
            shape.size() * sizeof(Stored), " bytes, but ", data.size(), " follow the header");
    const bool swapped = header.type().starts_with(native_order == '<' ? '>' : '<');
    const Axes& n = shape.padded();
    Axes by_column{};
    std::exclusive_scan(n.begin(), n.end(), by_column.begin(), Index{1}, std::multiplies{});
    const Axes step = header.column_major() ? by_column : View<T>(nullptr, shape).strides();

    values.reserve(shape.size());
    for (Index row = 0; shape.cols() > 0 && row < shape.rows(); ++row) {
      const Index first = offset_of(coordinates(row * shape.cols(), n), step);
      for (Index col = 0; col < shape.cols(); ++col) {
        std::array<char, sizeof(Stored)> bytes{};
        std::copy_n(data.data() + (first + col * step.back()) * sizeof(Stored), bytes.size(), bytes.begin());
        if (swapped) std::ranges::reverse(bytes);
        const auto x = +decode(std::bit_cast<Stored>(bytes));
        require(fits<T>(x), "element ", values.size(), " is ", x, ", which a ",
                std::same_as<T, bool> ? 1 : 8 * sizeof(T), "-bit ", std::integral<T> ? "integer" : "float",
                " cannot hold");
        values.push_back(static_cast<T>(x));
      }
    }
  }
};

template <class T>
void write_npy_array(const std::filesystem::path& path, const Shape& shape, std::span<const T> values) {
  const char kind = std::floating_point<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
  write_atomically(path, [&](std::ostream& out) {
    out << NpyHeader::compose(concat(native_order, kind, sizeof(T)), shape);
    out.write(reinterpret_cast<const char*>(values.data()), static_cast<std::streamsize>(values.size_bytes()));
  });
}

}  // namespace detail

/// Reads booleans, integers and floats, in any byte order and either storage order.
template <Backend B = Cpu<float>>
Tensor<B> read_npy(const std::filesystem::path& path) {
  const detail::NpyArray<typename B::Scalar> array(path);
  return {array.shape, array.values};
}

/// The same as a flat list in row-major order, such as of labels or lengths. An integer type takes only whole numbers.
template <class T>
  requires std::is_arithmetic_v<T>
std::vector<T> read_npy_values(const std::filesystem::path& path) {
  return detail::NpyArray<T>(path).values;
}

/// Replaces `path` in one step: if writing fails, an earlier file there stays intact.
template <TensorExpression E>
void write_npy(const std::filesystem::path& path, const E& e) {
  const detail::VarOf<E> x = e;
  detail::write_npy_array<typename detail::BackendOf<E>::Scalar>(path, x.shape(), x.value().to_vector());
}

/// A flat list, such as of labels.
template <class T>
  requires(std::is_arithmetic_v<T> && !std::same_as<T, bool>)
void write_npy(const std::filesystem::path& path, const std::vector<T>& values) {
  detail::write_npy_array<T>(path, {std::ssize(values)}, values);
}

}  // namespace maskattn

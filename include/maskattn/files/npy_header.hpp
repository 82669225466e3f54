// The header of a NumPy .npy file: a version, and a Python dictionary with the type, order and shape.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/core/shape.hpp"

namespace maskattn::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Errors do not name the file.
class NpyHeader {
 public:
  explicit NpyHeader(std::string_view file) {
    require(!file.starts_with("PK"), "it is a zip archive, such as an .npz file. Save the array with numpy.save");
    require(file.starts_with(npy_magic), "not an .npy file, as it does not start with \\x93NUMPY");
    file.remove_prefix(npy_magic.size());
    const int version = static_cast<unsigned char>(take(file, 2)[0]);
    require(version >= 1 && version <= 3, "its format version is ", version, ", but only 1 to 3 are known");
    const std::string_view digits = take(file, version == 1 ? 2 : 4);
    std::size_t length = 0;
    for (std::size_t i = digits.size(); i-- > 0;) length = length << 8U | static_cast<unsigned char>(digits[i]);
    dictionary_ = take(file, length);
    data_ = file;
  }

  /// Such as "<f4".
  std::string_view type() const {
    const std::string_view text = entry("descr");
    require(!text.starts_with('['), "it holds records with named fields, not plain numbers");
    const std::size_t end = text.starts_with('\'') || text.starts_with('"') ? text.find(text[0], 1) : none;
    require(end != none, "the header's descr is not a string");
    return text.substr(1, end - 1);
  }

  bool column_major() const {
    const std::string_view text = entry("fortran_order");
    require(text.starts_with("True") || text.starts_with("False"), "the header's fortran_order is not True or False");
    return text.starts_with("True");
  }

  Shape shape() const {
    constexpr const char* malformed = "the header's shape is not a tuple of sizes";
    std::string_view text = entry("shape");
    require(text.starts_with('('), malformed);
    std::vector<Index> sizes;
    for (text = after(text.substr(1), " "); !text.starts_with(')');) {
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), sizes.emplace_back());
      require(error == std::errc(), malformed);
      text = after(text.substr(end - text.data()), "L, ");  // Python 2 wrote an L after some numbers
    }
    require(sizes.size() <= max_rank, "it has ", sizes.size(), " axes, but a tensor has at most ", max_rank);
    return Shape(sizes);
  }

  /// All that follows the header.
  std::string_view data() const { return data_; }

  /// Builds a version 1 header, padded so that the data are aligned for memory mapping.
  static std::string compose(std::string_view type, const Shape& shape) {
    std::string sizes;
    for (const Index size : shape.sizes()) sizes += concat(sizes.empty() ? "" : ", ", size);
    std::string text = concat("{'descr': '", type, "', 'fortran_order': False, 'shape': (", sizes,
                              shape.rank() == 1 ? "," : "", "), }");
    constexpr Index before = 10;
    text.resize(round_up(before + std::ssize(text) + 1, 64) - before, ' ');
    text.back() = '\n';
    return concat(npy_magic, '\1', '\0', static_cast<char>(text.size() % 256), static_cast<char>(text.size() / 256),
                  text);
  }

 private:
  static constexpr std::size_t none = std::string_view::npos;

  static std::string_view take(std::string_view& bytes, std::size_t count) {
    require(count <= bytes.size(), "it ends within its header");
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  }

  static std::string_view after(std::string_view text, std::string_view skipped) {
    return text.substr(std::min(text.find_first_not_of(skipped), text.size()));
  }

  /// From the key's value to the end of the dictionary.
  std::string_view entry(std::string_view key) const {
    const std::size_t at = std::min(dictionary_.find(concat('\'', key, '\'')), dictionary_.find(concat('"', key, '"')));
    require(at != none, "the header has no ", key);
    return after(dictionary_.substr(at + key.size() + 2), ": ");
  }

  std::string_view dictionary_;
  std::string_view data_;
};

}  // namespace maskattn::detail

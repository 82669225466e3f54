// Reads and writes named tensors in the safetensors format, as plain row-major vectors.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <ostream>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/files/files.hpp"
#include "maskattn/files/half.hpp"
#include "maskattn/files/os.hpp"
#include "maskattn/files/safetensors_header.hpp"

namespace maskattn {
namespace detail {

/// `char` is left out because its sign, and so its dtype, differs between machines.
template <class T>
concept StoredNumber = std::same_as<T, float> || std::same_as<T, double> ||
                       (std::integral<T> && !std::same_as<T, bool> && !std::same_as<T, char>);

template <StoredNumber T>
std::string dtype_of() {
  if constexpr (std::floating_point<T>) return concat('F', 8 * sizeof(T));
  return concat(std::is_signed_v<T> ? 'I' : 'U', 8 * sizeof(T));
}

}  // namespace detail

/// Validates a file when it opens it, and reads each tensor on demand. Threads may share a reader.
class SafetensorsReader {
 public:
  explicit SafetensorsReader(const std::filesystem::path& path)
      : file_(path), header_(detail::read_safetensors_header(file_)) {}

  /// In sorted order.
  std::vector<std::string> names() const {
    std::vector<std::string> result;
    result.reserve(header_.tensors.size());
    for (const auto& tensor : header_.tensors) result.push_back(tensor.first);
    return result;
  }

  bool contains(const std::string& name) const { return header_.tensors.contains(name); }
  const std::vector<std::int64_t>& shape(const std::string& name) const { return entry(name).shape; }
  const std::map<std::string, std::string>& metadata() const { return header_.metadata; }

  /// `float` and `double` read F16, BF16, F32 and F64. An integer type reads BOOL and any integers that fit in it.
  template <detail::StoredNumber T>
  std::vector<T> read(const std::string& name) const {
    const std::string& dtype = entry(name).dtype;
    if constexpr (std::floating_point<T>) {
      if (dtype == "F16") return convert<T, std::uint16_t>(name, detail::from_float16);
      if (dtype == "BF16") return convert<T, std::uint16_t>(name, detail::from_bfloat16);
      if (dtype == "F32") return convert<T, float>(name);
      if (dtype == "F64") return convert<T, double>(name);
    } else {
      if (dtype == "U8" || dtype == "BOOL") return convert<T, std::uint8_t>(name);
      if (dtype == "I8") return convert<T, std::int8_t>(name);
      if (dtype == "U16") return convert<T, std::uint16_t>(name);
      if (dtype == "I16") return convert<T, std::int16_t>(name);
      if (dtype == "U32") return convert<T, std::uint32_t>(name);
      if (dtype == "I32") return convert<T, std::int32_t>(name);
      if (dtype == "U64") return convert<T, std::uint64_t>(name);
      if (dtype == "I64") return convert<T, std::int64_t>(name);
    }
    detail::fail(file_.name(), ": tensor '", name, "' is ", dtype, " and cannot be read as ", detail::dtype_of<T>());
  }

 protected:
  /// Memory-maps a tensor. Null unless it is stored as T, and aligned for T.
  template <detail::StoredNumber T>
  std::shared_ptr<T> map(const std::string& name) const {
    const detail::TensorEntry& tensor = entry(name);
    const std::uint64_t offset = header_.data_start + tensor.begin;
    if (tensor.dtype != detail::dtype_of<T>() || offset % alignof(T) != 0) return nullptr;
    return std::reinterpret_pointer_cast<T>(file_.map(offset, tensor.end - tensor.begin));
  }

 private:
  const detail::TensorEntry& entry(const std::string& name) const {
    const auto found = header_.tensors.find(name);
    if (found == header_.tensors.end()) detail::fail(file_.name(), ": has no tensor '", name, "'");
    return found->second;
  }

  template <class T, class Stored, class Decode = std::identity>
  std::vector<T> convert(const std::string& name, Decode decode = {}) const {
    const detail::TensorEntry& tensor = entry(name);
    std::vector<Stored> stored((tensor.end - tensor.begin) / sizeof(Stored));
    file_.read_at(header_.data_start + tensor.begin, std::as_writable_bytes(std::span(stored)));
    if constexpr (std::same_as<T, Stored>) {
      return stored;
    } else {
      std::vector<T> values(stored.size());
      std::ranges::transform(stored, values.begin(), [&](Stored value) {
        if constexpr (std::integral<T>) {
          if (!std::in_range<T>(value)) {
            detail::fail(file_.name(), ": tensor '", name, "' holds ", +value, ", outside the range of ",
                         detail::dtype_of<T>());
          }
        }
        return static_cast<T>(decode(value));
      });
      return values;
    }
  }

  detail::InputFile file_;
  detail::SafetensorsHeader header_;
};

/// Collects tensors and saves them. The bytes depend on the content alone, not on the order of the calls.
class SafetensorsWriter {
 public:
  /// `values` are in row-major order and are stored in their own type. An empty shape holds one value.
  template <detail::StoredNumber T>
  void add(const std::string& name, const std::vector<std::int64_t>& shape, std::vector<T> values) {
    const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    add_shared<T>(name, shape, *owner, owner);
  }

  /// The same without a copy. `owner` keeps the values alive, and they must not change until `save`.
  template <detail::StoredNumber T>
  void add_shared(const std::string& name, const std::vector<std::int64_t>& shape, std::span<const T> values,
                  const std::shared_ptr<const void>& owner) {
    const std::string where = detail::concat("safetensors: tensor '", name, "'");
    detail::require(name != detail::metadata_key, where, " has a name that the format reserves");
    detail::require(!tensors_.contains(name), where, " was added twice");
    detail::TensorEntry entry{.dtype = detail::dtype_of<T>(), .shape = shape};
    const std::uint64_t count = detail::tensor_bytes(entry, where) / sizeof(T);
    detail::require(count == values.size(), where, " has ", values.size(), " values but its shape holds ", count);
    tensors_[name] = Pending{.entry = std::move(entry), .owner = owner, .bytes = std::as_bytes(values)};
  }

  void set_metadata(const std::string& key, std::string value) { metadata_[key] = std::move(value); }

  /// Replaces `path` in one step: if saving fails, an earlier file there stays intact.
  void save(const std::filesystem::path& path) const {
    // Widest elements first, after a header padded to 8 bytes, so that every tensor is aligned for memory mapping.
    std::multimap<std::uint64_t, std::string, std::greater<>> order;
    for (const auto& [name, tensor] : tensors_) order.emplace(detail::dtype_bits(tensor.entry.dtype), name);

    auto json = nlohmann::json::object();
    if (!metadata_.empty()) json[std::string(detail::metadata_key)] = metadata_;
    std::uint64_t offset = 0;
    for (const auto& [bits, name] : order) {
      const Pending& tensor = tensors_.at(name);
      const std::uint64_t end = offset + tensor.bytes.size();
      json[name] = {{"dtype", tensor.entry.dtype}, {"shape", tensor.entry.shape}, {"data_offsets", {offset, end}}};
      offset = end;
    }
    detail::write_atomically(path, [&](std::ostream& out) {
      const auto put = [&](std::span<const std::byte> bytes) {
        out.write(reinterpret_cast<const char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
      };
      std::string header = json.dump();
      header.resize((header.size() + 7) / 8 * 8, ' ');
      const std::uint64_t length = header.size();
      detail::require(length <= detail::largest_header, "a header of ", length,
                      " bytes is more than the format allows");
      put(std::as_bytes(std::span(&length, 1)));
      out << header;
      for (const auto& ranked : order) put(tensors_.at(ranked.second).bytes);
    });
  }

 private:
  struct Pending {
    detail::TensorEntry entry{};
    std::shared_ptr<const void> owner{};
    std::span<const std::byte> bytes{};
  };

  std::map<std::string, Pending> tensors_;
  std::map<std::string, std::string> metadata_;
};

}  // namespace maskattn

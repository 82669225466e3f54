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
#include <ostream>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "maskattn/core/access.hpp"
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

/// Validates a file when it opens it, and reads each tensor on demand. If the file has the checksums that
/// `SafetensorsWriter` adds, whatever is read must match them. Threads may share a reader.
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
    std::vector<T> values(count(name));
    std::vector<std::uint64_t> hashes(count_pieces(name));
    for (std::size_t i = 0; i < hashes.size(); ++i) {
      hashes[i] = read_piece(name, i, values.data() + i * piece_numbers(name)).hash;
    }
    verify(name, hashes);
    return values;
  }

 protected:
  template <class T>
  struct Piece {
    std::span<const T> values;
    std::uint64_t hash;  ///< Of the stored bytes, if the file has checksums.
  };

  const detail::InputFile& input() const { return file_; }
  std::uint64_t first_byte(const std::string& name) const { return header_.data_start + entry(name).begin; }
  std::size_t count_pieces(const std::string& name) const { return detail::Checksum::count_pieces(bytes(name)); }

  /// In each piece but the last.
  std::size_t piece_numbers(const std::string& name) const {
    return 8 * detail::Checksum::piece_bytes / detail::dtype_bits(entry(name).dtype);
  }

  const detail::TensorEntry& entry(const std::string& name) const {
    const auto found = header_.tensors.find(name);
    if (found == header_.tensors.end()) detail::fail(file_.name(), ": has no tensor '", name, "'");
    return found->second;
  }

  template <detail::StoredNumber T>
  Piece<T> read_piece(const std::string& name, std::size_t i, T* place) const {
    const std::string& dtype = entry(name).dtype;
    if constexpr (std::floating_point<T>) {
      if (dtype == "F16") return convert<std::uint16_t, detail::from_float16>(name, i, place);
      if (dtype == "BF16") return convert<std::uint16_t, detail::from_bfloat16>(name, i, place);
      if (dtype == "F32") return convert<float>(name, i, place);
      if (dtype == "F64") return convert<double>(name, i, place);
    } else {
      if (dtype == "U8" || dtype == "BOOL") return convert<std::uint8_t>(name, i, place);
      if (dtype == "I8") return convert<std::int8_t>(name, i, place);
      if (dtype == "U16") return convert<std::uint16_t>(name, i, place);
      if (dtype == "I16") return convert<std::int16_t>(name, i, place);
      if (dtype == "U32") return convert<std::uint32_t>(name, i, place);
      if (dtype == "I32") return convert<std::int32_t>(name, i, place);
      if (dtype == "U64") return convert<std::uint64_t>(name, i, place);
      if (dtype == "I64") return convert<std::int64_t>(name, i, place);
    }
    detail::fail(file_.name(), ": tensor '", name, "' is ", dtype, " and cannot be read as ", detail::dtype_of<T>());
  }

  /// `hashes` are those of all the tensor's pieces.
  void verify(const std::string& name, std::span<const std::uint64_t> hashes) const {
    const std::string& stored = entry(name).checksum;
    detail::require_checksum(stored.empty() || stored == detail::Checksum::of_pieces(hashes), file_.name(),
                             "tensor '" + name + "'");
  }

 private:
  std::uint64_t bytes(const std::string& name) const { return entry(name).end - entry(name).begin; }
  std::size_t count(const std::string& name) const { return 8 * bytes(name) / detail::dtype_bits(entry(name).dtype); }

  template <class Stored, auto Decode = std::identity{}, class T>
  Piece<T> convert(const std::string& name, std::size_t i, T* place) const {
    const std::size_t per_piece = piece_numbers(name);
    const std::size_t first = i * per_piece;
    const std::span<T> values(place, std::min(per_piece, count(name) - first));
    const auto read_and_hash = [&](std::span<Stored> to) {
      file_.read_at(first_byte(name) + first * sizeof(Stored), std::as_writable_bytes(to));
      return entry(name).checksum.empty() ? 0 : detail::hash_bytes(std::as_bytes(to));
    };
    if constexpr (std::same_as<T, Stored>) {
      return {values, read_and_hash(values)};
    } else {
      std::vector<Stored> stored(values.size());
      const std::uint64_t hash = read_and_hash(stored);
      const auto converted = [&](Stored value) {
        if constexpr (std::integral<T>) {
          if (!std::in_range<T>(value)) {
            detail::fail(file_.name(), ": tensor '", name, "' holds ", +value, ", outside the range of ",
                         detail::dtype_of<T>());
          }
        }
        return static_cast<T>(Decode(value));
      };
      constexpr std::size_t block = 256;  // Compilers vectorise a loop of a fixed length.
      std::size_t done = 0;
      for (; done + block <= stored.size(); done += block) {
        for (std::size_t k = 0; k < block; ++k) place[done + k] = converted(stored[done + k]);
      }
      for (; done < stored.size(); ++done) place[done] = converted(stored[done]);
      return {values, hash};
    }
  }

  detail::InputFile file_;
  detail::SafetensorsHeader header_;
};

/// Collects tensors and saves them, with checksums in the metadata. The bytes depend on the content alone, not on the
/// order of the calls.
class SafetensorsWriter {
 public:
  /// `values` are in row-major order and are stored in their own type. An empty shape holds one value.
  template <detail::StoredNumber T>
  void add(const std::string& name, const std::vector<std::int64_t>& shape, std::vector<T> values) {
    const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    add_shared<T>(name, shape, *owner, owner);
  }

  /// The same without a copy. `owner` keeps the values alive, and `save` fails if they have changed since.
  template <detail::StoredNumber T>
  void add_shared(const std::string& name, const std::vector<std::int64_t>& shape, std::span<const T> values,
                  const std::shared_ptr<const void>& owner) {
    const std::string where = detail::concat("safetensors: tensor '", name, "'");
    detail::require(name != detail::metadata_key, where, " has a name that the format reserves");
    detail::require(!tensors_.contains(name), where, " was added twice");
    detail::TensorEntry entry{.dtype = detail::dtype_of<T>(), .shape = shape};
    const std::uint64_t count = detail::tensor_bytes(entry, where) / sizeof(T);
    detail::require(count == values.size(), where, " has ", values.size(), " values but its shape holds ", count);
    entry.checksum = detail::Checksum::of(std::as_bytes(values));
    tensors_[name] = Pending{.entry = std::move(entry), .owner = owner, .bytes = std::as_bytes(values)};
  }

  void set_metadata(const std::string& key, std::string value) {
    detail::require(key != detail::checksums_key, "safetensors: the metadata key ", key, " is the writer's own");
    metadata_[key] = std::move(value);
  }

  /// Replaces `path` in one step: if saving fails, an earlier file there stays intact.
  void save(const std::filesystem::path& path) const {
    // Widest elements first, after a header padded to 8 bytes, so that every tensor is aligned for memory mapping.
    std::multimap<std::uint64_t, std::string, std::greater<>> order;
    for (const auto& [name, tensor] : tensors_) order.emplace(detail::dtype_bits(tensor.entry.dtype), name);

    detail::SafetensorsHeader contents{.metadata = metadata_};
    std::uint64_t offset = 0;
    for (const auto& [bits, name] : order) {
      const Pending& tensor = tensors_.at(name);
      detail::TensorEntry& entry = contents.tensors[name] = tensor.entry;
      entry.begin = offset;
      entry.end = offset += tensor.bytes.size();
    }
    detail::write_atomically(path, [&](std::ostream& out) {
      const auto put = [&](std::span<const std::byte> bytes) {
        out.write(reinterpret_cast<const char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
      };
      std::string header = detail::header_text(contents);
      header.resize((header.size() + 7) / 8 * 8, ' ');
      const std::uint64_t length = header.size();
      detail::require(length <= detail::largest_header, "a header of ", length,
                      " bytes is more than the format allows");
      put(std::as_bytes(std::span(&length, 1)));
      out << header;
      for (const auto& ranked : order) {
        const Pending& tensor = tensors_.at(ranked.second);
        put(tensor.bytes);
        detail::require(detail::Checksum::of(tensor.bytes) == tensor.entry.checksum, "tensor '", ranked.second,
                        "' has changed since it was added");
      }
    });
  }

 private:
  friend detail::Access;

  struct Pending {
    detail::TensorEntry entry{};
    std::shared_ptr<const void> owner{};
    std::span<const std::byte> bytes{};
  };

  /// A tensor that has been added.
  const Pending& state(const std::string& name) const { return tensors_.at(name); }

  std::map<std::string, Pending> tensors_;
  std::map<std::string, std::string> metadata_;
};

}  // namespace maskattn

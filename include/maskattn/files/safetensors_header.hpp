// The table of contents at the start of a safetensors file, with our checksums: parsed, validated and written.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/files/checksum.hpp"
#include "maskattn/files/os.hpp"

namespace maskattn::detail {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian and are not swapped");

inline constexpr std::string_view metadata_key = "__metadata__";
/// In the metadata: the header's checksum, and then each tensor's in the order of their names, with spaces between.
inline constexpr const char* checksums_key = "maskattn_checksums";
inline constexpr std::uint64_t largest_header = 100'000'000;

struct TensorEntry {
  std::string dtype{};
  std::vector<std::int64_t> shape{};
  std::uint64_t begin = 0;  ///< In bytes, from the end of the header.
  std::uint64_t end = 0;
  std::string checksum{};  ///< Empty if the file has none.
};

using Metadata = std::map<std::string, std::string>;

struct SafetensorsHeader {
  std::map<std::string, TensorEntry> tensors{};
  Metadata metadata{};  ///< Without the checksums.
  std::uint64_t data_start = 0;
};

/// The width of one element, or 0 if the format has no such dtype.
inline std::uint64_t dtype_bits(std::string_view dtype) {
  constexpr auto widths = std::to_array<std::pair<std::string_view, std::uint64_t>>(
      {{"F4", 4},      {"F6_E2M3", 6}, {"F6_E3M2", 6}, {"BOOL", 8},        {"U8", 8},          {"I8", 8},
       {"F8_E5M2", 8}, {"F8_E4M3", 8}, {"F8_E8M0", 8}, {"F8_E4M3FNUZ", 8}, {"F8_E5M2FNUZ", 8}, {"I16", 16},
       {"U16", 16},    {"F16", 16},    {"BF16", 16},   {"I32", 32},        {"U32", 32},        {"F32", 32},
       {"I64", 64},    {"U64", 64},    {"F64", 64},    {"C64", 64}});
  for (const auto& [name, bits] : widths) {
    if (name == dtype) return bits;
  }
  return 0;
}

/// The bytes that a tensor takes. `where` starts any message.
inline std::uint64_t tensor_bytes(const TensorEntry& tensor, const std::string& where) {
  std::uint64_t bits = dtype_bits(tensor.dtype);
  require(bits != 0, where, " has the unknown dtype '", tensor.dtype, "'");
  for (const std::int64_t extent : tensor.shape) {
    require(extent >= 0, where, " has the negative dimension ", extent);
    const auto factor = static_cast<std::uint64_t>(extent);
    require(factor == 0 || bits <= std::numeric_limits<std::uint64_t>::max() / factor, where,
            " has a shape whose size overflows");
    bits *= factor;
  }
  require(bits % 8 == 0, where, " does not fill a whole number of bytes");
  return bits / 8;
}

inline TensorEntry parse_tensor_entry(const nlohmann::json& entry, const std::string& where) {
  const auto counts = [&](const char* field) {
    const auto is_count = [](const nlohmann::json& value) {
      return value.is_number_unsigned() && std::in_range<std::int64_t>(value.get<std::uint64_t>());
    };
    require(entry.contains(field) && entry[field].is_array() &&
                std::all_of(entry[field].begin(), entry[field].end(), is_count),
            where, " needs '", field, "', a list of non-negative integers");
    return entry[field].get<std::vector<std::int64_t>>();
  };
  require(entry.contains("dtype") && entry["dtype"].is_string(), where, " needs 'dtype', a string");
  const auto offsets = counts("data_offsets");
  require(offsets.size() == 2 && offsets[0] <= offsets[1], where, " needs data_offsets of the form [begin, end]");
  TensorEntry tensor{.dtype = entry["dtype"].get<std::string>(),
                     .shape = counts("shape"),
                     .begin = static_cast<std::uint64_t>(offsets[0]),
                     .end = static_cast<std::uint64_t>(offsets[1])};
  const std::uint64_t bytes = tensor_bytes(tensor, where);
  require(bytes == tensor.end - tensor.begin, where, " takes ", bytes, " bytes by its shape and dtype but ",
          tensor.end - tensor.begin, " by its offsets");
  return tensor;
}

/// Stricter than the JSON library, which stops at a NUL and lets the last of two equal keys win.
inline nlohmann::json parse_header_json(const std::string& text, const std::string& file) {
  using Event = nlohmann::json::parse_event_t;
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, Event event, const nlohmann::json& value) {
    require(depth < 128, file, ": the header is nested too deeply");
    if (event == Event::object_start) keys.emplace_back();
    if (event == Event::object_end) keys.pop_back();
    if (event == Event::key && !keys.back().insert(value.get<std::string>()).second) {
      fail(file, ": the header has the key '", value.get<std::string>(), "' twice");
    }
    return event != Event::object_end;  // Keeping objects under a callback takes quadratic time, hence two passes.
  };
  require(text.find('\0') == std::string::npos, file, ": the header holds a NUL byte");
  try {
    std::ignore = nlohmann::json::parse(text, check);
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    fail(file, ": the header is not valid JSON: ", std::string_view(error.what()).substr(0, 200));
  }
}

/// Tensors must tile the data exactly: no gap, no overlap, no spare byte.
inline void check_tensor_layout(const SafetensorsHeader& header, std::uint64_t data_size, const std::string& file) {
  std::set<std::tuple<std::uint64_t, std::uint64_t, std::string_view>> ranges;
  for (const auto& [name, tensor] : header.tensors) ranges.emplace(tensor.begin, tensor.end, name);
  std::uint64_t covered = 0;
  for (const auto& [begin, end, name] : ranges) {
    require(begin == covered, file, ": tensor '", name, begin < covered ? "' overlaps another" : "' follows a gap",
            ": it starts at byte ", begin, " of the data, not ", covered);
    covered = end;
  }
  require(covered == data_size, file, covered > data_size ? ": cut short" : ": has spare bytes", ": the tensors take ",
          covered, " bytes but ", data_size, " follow the header");
}

/// The JSON text. Its stated length is checked against the file before anything is allocated.
inline std::string read_header_text(const InputFile& file, std::uint64_t file_size) {
  std::array<char, 8> start{};
  require(file_size >= start.size(), file.name(), ": not a safetensors file: it has only ", file_size, " bytes");
  file.read_at(0, std::as_writable_bytes(std::span(start)));
  const std::string_view magic(start.data(), start.size());
  require(magic != "version ", file.name(), ": a Git LFS pointer, not the weights. Fetch them with: git lfs pull");
  const auto length = std::bit_cast<std::uint64_t>(start);
  require(length <= largest_header, file.name(), ": not a safetensors file: ",
          magic.starts_with("PK") ? "it is a zip archive, as PyTorch checkpoints are"
                                  : concat("its header would take ", length, " bytes"));
  require(length <= file_size - start.size(), file.name(), ": cut short: the header takes ", length,
          " bytes but the file has ", file_size);
  std::string text(length, '\0');
  file.read_at(start.size(), std::as_writable_bytes(std::span(text)));
  return text;
}

/// Covers what the header means, not its layout, so a tool may write the same tensors in another order.
inline std::string header_checksum(const SafetensorsHeader& header) {
  std::string text;
  const auto add = [&](const std::string& field) { text.append(field).push_back('\0'); };
  for (const auto& [key, value] : header.metadata) {
    add(key);
    add(value);
  }
  for (const auto& [name, tensor] : header.tensors) {
    add(name);
    add(tensor.dtype);
    for (const std::int64_t extent : tensor.shape) add(std::to_string(extent));
  }
  return Checksum::of(text);
}

inline void require_checksum(bool matches, const std::string& file, const std::string& part) {
  require(matches, file, ": is damaged: ", part, " does not match its checksum. Restore the file from a copy. If it ",
          "was edited on purpose, save it without the metadata key ", checksums_key);
}

/// Moves the checksums from the metadata to their tensors, and verifies the header's own.
inline void take_checksums(SafetensorsHeader& header, const std::string& file) {
  const auto stored = header.metadata.extract(checksums_key);
  if (stored.empty()) return;
  std::istringstream list(stored.mapped());
  std::string own;
  list >> own;
  for (auto& entry : header.tensors) list >> entry.second.checksum;
  require_checksum(!list.fail() && own == header_checksum(header), file, "the header");
}

/// The JSON text of a header whose tensors all have their checksums.
inline std::string header_text(const SafetensorsHeader& header) {
  auto json = nlohmann::json::object();
  std::string checksums = header_checksum(header);
  for (const auto& [name, tensor] : header.tensors) {
    json[name] = {{"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", {tensor.begin, tensor.end}}};
    checksums += ' ' + tensor.checksum;
  }
  Metadata metadata = header.metadata;
  metadata[checksums_key] = checksums;
  json[std::string(metadata_key)] = metadata;
  return json.dump();
}

inline SafetensorsHeader read_safetensors_header(InputFile& file) {
  const std::uint64_t file_size = file.seek_end();
  const std::string text = read_header_text(file, file_size);
  const nlohmann::json json = parse_header_json(text, file.name());
  require(json.is_object(), file.name(), ": the header is not a JSON object");

  SafetensorsHeader header{.data_start = sizeof(std::uint64_t) + text.size()};
  for (const auto& [name, entry] : json.items()) {
    if (name != metadata_key) {
      header.tensors[name] = parse_tensor_entry(entry, concat(file.name(), ": tensor '", name, "'"));
      continue;
    }
    require(entry.is_object() || entry.is_null(), file.name(), ": the metadata is not a JSON object");
    for (const auto& [key, value] : entry.items()) {
      require(value.is_string(), file.name(), ": the metadata value of '", key, "' is not a string");
      header.metadata[key] = value.get<std::string>();
    }
  }
  check_tensor_layout(header, file_size - header.data_start, file.name());
  take_checksums(header, file.name());
  return header;
}

}  // namespace maskattn::detail

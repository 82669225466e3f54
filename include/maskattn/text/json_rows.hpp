// The rows of a JSON Lines file, or of one JSON list of any size.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/text/delimited.hpp"
#include "maskattn/text/json.hpp"

namespace maskattn::detail {

/// Whether this first line opens a list of rows, as against being a row that is a list.
inline bool opens_json_list(std::string_view line) {
  line = trimmed_start(line);
  if (!line.starts_with('[')) return false;
  line = trimmed_start(line.substr(1));
  return line.empty() || line.starts_with('{') || line.starts_with('[');
}

inline std::string json_cell(const Json& value) {
  return value.is_string() ? to_nfc(value.get<std::string>()) : value.is_null() ? "" : value.dump();
}

inline Cells json_cells(const Json& list) {
  Cells cells;
  for (const Json& value : list) cells.push_back(json_cell(value));
  return cells;
}

inline bool is_flat(const Json& list) {
  return std::ranges::none_of(list, [](const Json& value) { return value.is_structured(); });
}

/// Inner members get keys such as "translation.en". A list is a column only if it holds nothing but plain values.
inline void add_members(const Json& object, const std::string& prefix, const std::string& where, Row& row) {
  for (const auto& item : object.items()) {
    const Json& value = item.value();
    const std::string key = to_nfc(prefix + item.key());
    require(key.size() <= 1024, where, ": has a key of more than 1024 bytes");
    if (value.is_object()) {
      add_members(value, key + '.', where, row);
    } else if (!value.is_array()) {
      row.keys.insert(row.keys.begin() + std::ssize(row.cells), key);
      row.cells.push_back(json_cell(value));
    } else if (is_flat(value)) {
      row.keys.push_back(key);
      row.lists.push_back(json_cells(value));
    }
  }
}

inline Row json_row(std::string_view text, const std::string& file, std::int64_t line) {
  const std::string where = file + ':' + std::to_string(line);
  Row row{line};
  try {
    const Json json = parse_json(text, where, ". A table is one list of rows, or has a whole row on each line");
    require(json.is_object() || (json.is_array() && is_flat(json)), where, ": is ", json.type_name(),
            ", not a JSON object or list of cells");
    if (json.is_object()) add_members(json, "", where, row);
    if (json.is_array()) row.cells = json_cells(json);
  } catch (const Error& error) {
    row = Row{.line = line, .fault = error.what()};
  }
  return row;
}

/// Cuts a list at the commas between its rows, so that only one row is in memory.
class JsonListReader {
 public:
  std::optional<Row> next(LineReader& lines) {
    std::string text;
    std::int64_t first_line = 0;
    while (has_text() || read_piece(lines)) {
      const char c = piece_[position_++];
      if (text.empty() && is_space(c)) continue;
      require(depth_ > 0 || c == '[', lines.name(), ':', line_, ": text follows the end of the JSON list");
      if (text.empty()) first_line = line_;
      if (!is_separator(c))
        text += c;
      else if (!text.empty())
        return json_row(text, lines.name(), first_line);
      require(text.size() <= max_line_bytes, lines.name(), ':', first_line, ": the row is longer than ",
              max_line_bytes >> 20U, " MiB");
    }
    require(depth_ == 0, lines.name(), ':', first_line > 0 ? first_line : line_, ": the JSON list is not closed");
    return std::nullopt;
  }

  bool has_text() const { return position_ < piece_.size(); }

 private:
  bool read_piece(LineReader& lines) {
    line_ = lines.line_number() + 1;
    piece_ = lines.next_piece().value_or("");
    position_ = 0;
    return has_text();
  }

  /// Takes each character in turn. The separators are the list's own brackets and commas.
  bool is_separator(char c) {
    if (std::exchange(escaped_, false)) return false;
    escaped_ = quoted_ && c == '\\';
    if (c == '"') quoted_ = !quoted_;
    if (quoted_) return false;
    if (c == '[' || c == '{') return ++depth_ == 1;
    if (c == ']' || c == '}') return --depth_ == 0;
    return c == ',' && depth_ == 1;
  }

  std::string piece_;
  std::size_t position_ = 0;
  std::int64_t line_ = 0;
  int depth_ = 0;
  bool quoted_ = false;
  bool escaped_ = false;
};

}  // namespace maskattn::detail

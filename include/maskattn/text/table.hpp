// Sentences from the columns of a TSV, CSV or JSON Lines file.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/text/columns.hpp"
#include "maskattn/text/json.hpp"

namespace maskattn {

enum class TableFormat { tsv, csv, jsonl };

constexpr auto names(TableFormat /*tag*/) { return std::to_array<std::string_view>({"tsv", "csv", "jsonl"}); }

struct TableOptions {
  /// Each by name, or by number from 1. An empty one is found by its usual name, or as the only one left.
  /// An empty list means two empty entries: a source and a target.
  std::vector<std::string> columns{};
  std::optional<TableFormat> format{};  ///< By default as the file's name says, or else its first line.
  std::optional<bool> header{};         ///< By default, if a column is chosen by name or the row has usual names.
  std::optional<char> delimiter{};      ///< Of CSV, which it implies. By default a comma, semicolon, tab or bar.
};

namespace detail {

/// The default is not in the struct, as GCC 12 would free it twice if a later initialiser of an outer struct threw.
inline Cells columns_in(const TableOptions& table) { return table.columns.empty() ? Cells(2) : table.columns; }

inline std::optional<TableFormat> table_format_of(const std::filesystem::path& file) {
  const std::string ending = extension_of(file);
  if (ending == ".tsv" || ending == ".tab") return TableFormat::tsv;
  if (ending == ".jsonl" || ending == ".ndjson" || ending == ".json") return TableFormat::jsonl;
  return ending == ".csv" ? std::optional(TableFormat::csv) : std::nullopt;
}

}  // namespace detail

/// Reads a row at a time with `LineReader`, so pipes work. Blank lines are skipped, unless the table has one column.
class TableReader {
 public:
  /// Waits for the first row.
  explicit TableReader(const std::filesystem::path& path, const TableOptions& table = {},
                       const ReadOptions& options = {})
      : lines_(LineReader(path, options)), format_(format_of(table)) {
    if (format_ != TableFormat::jsonl && table.header.value_or(true)) {
      titles_ = detail::title_lines(lines_.peek(), detail::columns_in(table));
      for (std::size_t i = 0; i < titles_; ++i) lines_.next();
    }
    if (format_ == TableFormat::csv) delimiter_ = table.delimiter ? *table.delimiter : detail::find_delimiter(lines_);
    while (!first_ && read_line(true)) {
      Row row = split();
      if (!std::ranges::all_of(row.cells, is_blank) || !row.keys.empty()) first_ = std::move(row);
      if (!first_) empty_rows_.push_back(line_number_);
    }
    if (first_) choose_columns(table);
  }

  /// The chosen cells of the next row, or nothing at the end. Throws an Error that names the line if it is malformed.
  std::optional<std::vector<std::string>> next() {
    if (first_ && !empty_rows_.empty()) {
      line_number_ = empty_rows_.front();
      empty_rows_.pop_front();
      return detail::Cells(places_.size());
    }
    if (!first_ && !read_line(true)) return std::nullopt;
    Row row = first_ ? *std::exchange(first_, std::nullopt) : split();
    line_number_ = row.line;
    return keys_.empty() ? by_place(row) : by_key(row);
  }

  /// Whether the next row has begun to arrive.
  bool ready() { return first_ || read_line(false); }

  const std::string& name() const { return lines_.name(); }

  /// Where the row last returned starts, counted from 1.
  std::int64_t line_number() const { return line_number_; }

  /// A message for the user on what was detected automatically, such as the header. Empty if nothing was.
  const std::string& note() const { return note_; }

 private:
  struct Row {
    detail::Cells cells{};
    detail::Cells keys{};  ///< Of a JSON object, one for each cell.
    std::int64_t line = 0;
  };

  std::string place() const { return detail::concat(name(), ':', line_number_); }

  TableFormat format_of(const TableOptions& table) {
    if (table.format || table.delimiter) return table.format.value_or(TableFormat::csv);
    if (const auto named = detail::table_format_of(name())) return *named;
    const std::string first = lines_.peek().empty() ? "" : lines_.peek().front();
    if ((first.starts_with('{') || first.starts_with('[')) && Json::accept(first)) return TableFormat::jsonl;
    return first.find('\t') != std::string::npos ? TableFormat::tsv : TableFormat::csv;
  }

  /// Makes `line_` the next line that starts a row.
  bool read_line(bool wait) {
    while (!line_ && (wait || lines_.ready())) {
      line_ = lines_.next();
      if (!line_) break;
      if (format_ == TableFormat::jsonl ? is_blank(*line_) : width_ != 1 && detail::is_blank_row(*line_)) line_.reset();
    }
    return line_.has_value();
  }

  Row split() {
    const std::string line = *std::exchange(line_, std::nullopt);
    line_number_ = lines_.line_number();
    Row row{.line = line_number_};
    if (format_ == TableFormat::tsv) row.cells = tsv_.split(line);
    if (format_ == TableFormat::csv) row.cells = detail::read_csv_row(lines_, line, delimiter_);
    if (format_ == TableFormat::jsonl) {
      const Json json = detail::parse_json(line, place(), ". JSON Lines has one whole object or list on each line");
      detail::require(json.is_structured(), place(), ": is ", json.type_name(), ", not a JSON object or list");
      add_members(json, json.is_object() ? std::optional<std::string>("") : std::nullopt, row);
    }
    detail::require(row.cells.size() <= max_columns, name(), ':', line_number_, ": has more than ", max_columns,
                    " cells");
    return row;
  }

  /// Inner members get keys such as "translation.en". A list on its own has no keys, and so no inner members.
  void add_members(const Json& json, const std::optional<std::string>& prefix, Row& row) const {
    for (const auto& item : json.items()) {
      const Json& value = item.value();
      if (value.is_structured()) {
        detail::require(prefix.has_value(), place(), ": is a list of lists or objects, where JSON Lines has a row on ",
                        "each line. This makes them: jq -c '.[]'");
        const std::string key = *prefix + item.key() + '.';
        detail::require(key.size() <= 1024, place(), ": has a key of more than 1024 bytes");
        if (value.is_object()) add_members(value, key, row);
        continue;
      }
      if (prefix) row.keys.push_back(detail::to_nfc(*prefix + item.key()));
      row.cells.push_back(value.is_string() ? detail::to_nfc(value.get<std::string>())
                          : value.is_null() ? ""
                                            : value.dump());
      detail::require(row.cells.back().find('\0') == std::string::npos, name(), ':', line_number_, ": holds a NUL");
    }
  }

  void choose_columns(const TableOptions& table) {
    const detail::Cells columns = detail::columns_in(table);
    detail::Cells& row = first_->cells;
    const bool keyed = !first_->keys.empty();
    width_ = least_width_ = row.size();
    while (!keyed && least_width_ > columns.size() && row[least_width_ - 1].empty()) --least_width_;
    const bool chosen = std::ranges::count(columns, "") == 0;
    if (!chosen) row.resize(least_width_);
    const bool by_name = std::ranges::any_of(
        columns, [](const std::string& column) { return !column.empty() && !detail::whole_number(column); });
    const bool header = !keyed && table.header.value_or(by_name || detail::looks_like_header(row));
    const detail::ColumnChoice choice(keyed ? first_->keys : header ? row : detail::Cells(row.size()), place());
    places_ = choice.places(columns);
    for (const std::size_t each : places_) {
      if (keyed) keys_.push_back(first_->keys[each]);
    }

    if (!chosen) {
      note_ = places_.size() == 1 ? "the text is column " : "the sources are column ";
      note_ += choice.label(places_.front()) + (places_.size() > 1 ? ", the targets " + choice.label(places_[1]) : "");
    }
    if (!keyed && !table.header && !by_name && (header || detail::could_be_header(row))) {
      note_ += note_.empty() ? "" : "; ";
      note_ += header ? "this row is taken for a header. If it is data, pass --no-header"
                      : "this row is taken for data. If it names the columns, pass --header";
    }
    if (titles_ > 0) note_ += (note_.empty() ? "" : "; ") + std::string("the lines above are taken for a title");
    if (!note_.empty()) note_ = place() + ": " + note_;
    if (header) first_.reset();
  }

  /// Empty cells at the end of a row do not count, nor do those that the first row left empty there.
  detail::Cells by_place(Row& row) const {
    while (row.cells.size() > width_ && row.cells.back().empty()) row.cells.pop_back();
    const std::size_t count = row.cells.size();
    detail::require(row.keys.empty(), name(), ':', line_number_, ": is a JSON object, but the first row is a list");
    detail::Cells chosen;
    for (const std::size_t each : places_) {
      detail::require(each < count && count >= least_width_ && count <= width_, name(), ':', line_number_, ": has ",
                      count, count == 1 ? " cell" : " cells", ", but the first row has ", width_, advice(count));
      chosen.push_back(row.cells[each]);
    }
    return chosen;
  }

  const char* advice(std::size_t count) const {
    if (format_ == TableFormat::jsonl) return "";
    if (count > width_) return ". A cell that holds the delimiter needs quotes round it";
    return format_ == TableFormat::tsv ? ". If quoted cells span lines, pass --delimiter tab"
                                       : ". If the cells were split at the wrong character, pass --delimiter";
  }

  detail::Cells by_key(const Row& row) const {
    detail::Cells chosen;
    for (const std::string& key : keys_) {
      const auto found = std::ranges::find(row.keys, key);
      detail::require(found != row.keys.end(), name(), ':', line_number_, ": has no text under the key \"", key, '"');
      chosen.push_back(row.cells[found - row.keys.begin()]);
    }
    return chosen;
  }

  detail::PeekedLines lines_;
  TableFormat format_;
  char delimiter_ = ',';
  detail::TsvSplitter tsv_;
  std::optional<std::string> line_;
  std::optional<Row> first_;  ///< Until it is returned.
  std::int64_t line_number_ = 0;
  std::size_t titles_ = 0;
  std::deque<std::int64_t> empty_rows_;  ///< The lines of those before `first_`.
  std::size_t width_ = 0;
  std::size_t least_width_ = 0;
  std::vector<std::size_t> places_;
  detail::Cells keys_;
  std::string note_;
};

}  // namespace maskattn

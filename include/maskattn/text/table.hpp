// Sentences from the columns of a TSV, CSV or JSON file.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/text/json_rows.hpp"
#include "maskattn/text/table_layout.hpp"

namespace maskattn {

struct TableOptions {
  /// Each by name, or by number from 1. An empty one is found by its usual name, or as the only one left.
  /// An empty list means two empty entries: a source and a target.
  std::vector<std::string> columns{};
  std::optional<TableFormat> format{};  ///< By default as the file's name says, or else its first line.
  std::optional<bool> header{};         ///< By default, if a column is chosen by name or the row has usual names.
  std::optional<char> delimiter{};      ///< Of CSV, which it implies. By default a comma, semicolon, tab or bar.
  bool labelled = false;                ///< The columns are a text and its label, which have usual names of their own.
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

/// Reads a row at a time with `LineReader`, so pipes work. Rows with nothing in them are skipped, unless the table has
/// one column.
class TableReader {
 public:
  /// Waits for the first row.
  explicit TableReader(const std::filesystem::path& path, const TableOptions& table = {},
                       const ReadOptions& options = {})
      : lines_(path, options) {
    find_format(table);
    if (!has_row(true)) return;
    while (ahead_.size() < 20 && read_row(false)) continue;
    layout_.emplace(name(), format_, ahead_, detail::columns_in(table), table.header, table.labelled);
    note_ = layout_->note(titles_ > 0);
    if (layout_->has_header()) ahead_.pop_front();
  }

  /// The chosen cells of the next row, or nothing at the end. A malformed row is an Error that names the line. With
  /// `on_fault`, that gets the message instead, and the row is left out.
  std::optional<std::vector<std::string>> next(const std::function<void(const std::string&)>& on_fault = {}) {
    while (has_row(true)) {
      try {
        detail::Cells chosen;
        for (detail::Cells& texts : take_row()) {
          detail::require(texts.size() == 1, name(), ':', line_number_, ": has a list of ", texts.size(),
                          " texts, where one is needed");
          chosen.push_back(std::move(texts.front()));
        }
        return chosen;
      } catch (const Error& error) {
        if (!on_fault) throw;
        on_fault(error.what());
      }
    }
    return std::nullopt;
  }

  /// Like `next`, but each cell is one text or more, since it may be a JSON list.
  std::optional<std::vector<std::vector<std::string>>> next_lists() {
    return has_row(true) ? std::optional(take_row()) : std::nullopt;
  }

  /// Whether the next row has arrived.
  bool ready() { return has_row(false); }

  const std::string& name() const { return lines_.name(); }

  /// Where the row last returned starts, counted from 1.
  std::int64_t line_number() const { return line_number_; }

  /// A message for the user on what was detected automatically, such as the header. Empty if nothing was.
  const std::string& note() const { return note_; }

 private:
  using Row = detail::Row;

  void find_format(const TableOptions& table) {
    while (!lines_.peek(1).empty() && is_blank(lines_.peek(1).front())) lines_.next();
    const std::vector<std::string> start = lines_.peek(6);
    if (start.empty()) return;
    detail::refuse_markup(lines_);
    const std::string& first = start.front();
    const bool list = detail::opens_json_list(first);
    if (first.find('\t') != std::string::npos) format_ = TableFormat::tsv;
    if ((list && format_ != TableFormat::tsv) || (first.find_first_of("{[") == 0 && Json::accept(first)))
      format_ = TableFormat::jsonl;
    format_ =
        table.format.value_or(table.delimiter ? TableFormat::csv : detail::table_format_of(name()).value_or(format_));
    if (format_ == TableFormat::jsonl && list) list_.emplace();
    if (format_ != TableFormat::jsonl && table.header.value_or(true))
      titles_ = detail::title_lines(start, detail::columns_in(table));
    for (std::size_t i = 0; i < titles_; ++i) lines_.next();
    if (format_ == TableFormat::csv) delimiter_ = table.delimiter ? *table.delimiter : detail::find_delimiter(lines_);
  }

  /// Reads on, and adds what it finds to `ahead_`. False if there is nothing to read.
  bool read_row(bool wait) {
    if (!wait && !lines_.ready() && !(list_ && list_->has_text())) return false;
    if (list_) {
      std::optional<Row> row = list_->next(lines_);
      if (row) ahead_.push_back(std::move(*row));
      return row.has_value();
    }
    const std::optional<std::string> line = lines_.next();
    if (!line) return false;
    if (format_ == TableFormat::tsv) ahead_.push_back({lines_.line_number(), tsv_.split(*line)});
    if (format_ == TableFormat::csv) ahead_.push_back(detail::read_csv_row(lines_, *line, delimiter_));
    if (format_ == TableFormat::jsonl && !is_blank(*line))
      ahead_.push_back(detail::json_row(*line, name(), lines_.line_number()));
    return true;
  }

  bool has_row(bool wait) {
    const bool skips = format_ != TableFormat::jsonl && (!layout_ || layout_->width() > 1);
    do {
      while (skips && !ahead_.empty() && ahead_.front().is_empty()) ahead_.pop_front();
    } while (ahead_.empty() && read_row(wait));
    return !ahead_.empty();
  }

  std::vector<detail::Cells> take_row() {
    Row row = std::move(ahead_.front());
    ahead_.pop_front();
    line_number_ = row.line;
    return layout_->chosen_cells(std::move(row));
  }

  LineReader lines_;
  TableFormat format_ = TableFormat::csv;
  char delimiter_ = ',';
  detail::TsvSplitter tsv_;
  std::optional<detail::JsonListReader> list_;
  std::size_t titles_ = 0;
  std::deque<Row> ahead_;  ///< Read, but not yet returned.
  std::optional<detail::TableLayout> layout_;
  std::int64_t line_number_ = 0;
  std::string note_;
};

}  // namespace maskattn

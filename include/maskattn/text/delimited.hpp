// The rows of a CSV or TSV file, as cells.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/text/lines.hpp"

namespace maskattn {

enum class TableFormat { tsv, csv, jsonl };

constexpr auto names(TableFormat /*tag*/) { return std::to_array<std::string_view>({"tsv", "csv", "jsonl"}); }

/// A table with more columns is refused.
inline constexpr std::size_t max_columns = 16384;

namespace detail {

using Cells = std::vector<std::string>;

inline constexpr std::string_view usual_delimiters = "\t,;|";

/// A row of any kind of table.
struct Row {
  std::int64_t line = 0;
  Cells cells{};
  std::vector<Cells> lists{};  ///< The members of a JSON object that are lists. They count as further cells.
  Cells keys{};                ///< Of a JSON object: one for each cell, and then one for each list.
  std::string fault{};         ///< If it is malformed, the message.

  bool is_empty() const { return fault.empty() && keys.empty() && std::ranges::all_of(cells, is_blank); }
};

/// One row by the rules of RFC 4180: a cell in quotes may hold delimiters, line ends, and quotes that are doubled.
class QuotedRow {
 public:
  enum class State { complete, open, malformed };

  explicit QuotedRow(char delimiter) : delimiter_(delimiter) {}

  /// While the row is open, it needs the next line too.
  State add(std::string_view line) {
    if (open_) cells.back() += '\n';
    while (cells.size() <= max_columns) {
      if (!open_) start_cell(line);
      if (open_ && !close_quote(line)) return State::open;
      if (quoted_) line = without_padding(line);
      const std::size_t end = std::min(line.find(delimiter_), line.size());
      if (quoted_ && end > 0) return State::malformed;
      cells.back() += without_padding(line.substr(0, end));
      if (end == line.size()) break;
      line.remove_prefix(end + 1);
    }
    return State::complete;
  }

  Cells cells;
  bool all_quoted = true;

 private:
  void start_cell(std::string_view& line) {
    cells.emplace_back();
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    open_ = quoted_ = line.starts_with('"');
    all_quoted = all_quoted && quoted_;
    if (quoted_) line.remove_prefix(1);
  }

  bool close_quote(std::string_view& line) {
    for (std::size_t quote = line.find('"'); quote != std::string_view::npos; quote = line.find('"')) {
      open_ = line.substr(quote).starts_with("\"\"");
      cells.back() += line.substr(0, open_ ? quote + 1 : quote);
      line.remove_prefix(open_ ? quote + 2 : quote + 1);
      if (!open_) return true;
    }
    cells.back() += line;
    return false;
  }

  char delimiter_;
  bool quoted_ = false;
  bool open_ = false;
};

/// The row that starts with `line`. A fault after its first line is thrown, as a stray quote may have swallowed rows.
inline Row read_csv_row(LineReader& lines, std::string line, char delimiter) {
  const std::int64_t first = lines.line_number();
  QuotedRow row(delimiter);
  for (std::size_t bytes = line.size();; bytes += line.size() + 1) {
    const QuotedRow::State state = row.add(line);
    if (state == QuotedRow::State::complete) return {first, std::move(row.cells)};
    if (state == QuotedRow::State::malformed) {
      const std::string fault = concat(lines.name(), ':', first, ": text follows the quote that closes cell ",
                                       row.cells.size(), ". Within a quoted cell, a quote is written twice");
      require(lines.line_number() == first, fault);
      return {.line = first, .fault = fault};
    }
    std::optional<std::string> more = bytes <= max_line_bytes ? lines.next() : std::nullopt;
    require(more.has_value(), lines.name(), ':', first, ": the quote that opens cell ", row.cells.size(),
            " is not closed");
    line = std::move(*more);
  }
}

/// The number of cells that all these rows have under a delimiter, or 0.
inline std::size_t common_width(const std::vector<std::string>& lines, char delimiter) {
  std::size_t width = 0;
  QuotedRow row(delimiter);
  for (const std::string& line : lines) {
    if (is_blank(line)) continue;
    const QuotedRow::State state = row.add(line);
    if (state == QuotedRow::State::open) continue;
    if (state == QuotedRow::State::malformed || (width > 0 && row.cells.size() != width)) return 0;
    width = std::exchange(row, QuotedRow(delimiter)).cells.size();
  }
  return width;
}

/// Uses Excel's "sep=;" line if there is one. Otherwise picks the delimiter that gives the most leading rows one width.
inline char find_delimiter(LineReader& lines) {
  std::vector<std::string> sample = lines.peek(100);
  if (!sample.empty() && sample.front().size() == 5 && sample.front().starts_with("sep=")) return lines.next()->back();
  for (; !sample.empty(); sample.resize(sample.size() / 2)) {
    std::string fitting(usual_delimiters);
    std::erase_if(fitting, [&](char delimiter) { return common_width(sample, delimiter) < 2; });
    if (fitting.empty()) continue;
    require(fitting.size() == 1 || fitting[0] == '\t', lines.name(), ": its cells could end at '", fitting[0],
            "' or at '", fitting.back(), "'. Choose with --delimiter");
    return fitting[0];
  }
  return ',';
}

/// In most TSV files quotes are part of the text, but spreadsheets quote cells as in CSV. So quotes are removed only
/// around a tab or doubled quotes, or everywhere if every cell of the first row is quoted.
class TsvSplitter {
 public:
  Cells split(std::string_view line) {
    QuotedRow whole('\t');
    const bool parses = line.find('"') != std::string_view::npos && whole.add(line) == QuotedRow::State::complete;
    const std::vector<std::string_view> raw = tab_separated(line, max_columns + 1);
    if (width_ == 0) {
      quotes_all_ = parses && whole.all_quoted && whole.cells.size() > 1;
      width_ = quotes_all_ ? whole.cells.size() : raw.size();
    }
    if (parses && whole.cells.size() == width_ && (quotes_all_ || raw.size() > width_)) return std::move(whole.cells);

    Cells cells(raw.begin(), raw.end());
    for (std::string& cell : cells) {
      if (!cell.starts_with('"') || cell.find("\"\"") == std::string::npos) continue;
      if (QuotedRow one('\t'); one.add(cell) == QuotedRow::State::complete) cell = one.cells.front();
    }
    return cells;
  }

 private:
  std::size_t width_ = 0;
  bool quotes_all_ = false;
};

}  // namespace detail
}  // namespace maskattn

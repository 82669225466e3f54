// What a table's first rows say about the rest: its width, its header, and where the chosen columns are.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/text/columns.hpp"

namespace maskattn::detail {

class TableLayout {
 public:
  /// `sample` starts with the table's first row.
  TableLayout(std::string file, TableFormat format, const std::deque<Row>& sample, const Cells& columns,
              std::optional<bool> header, bool labelled)
      : file_(std::move(file)), format_(format), first_line_(sample.front().line) {
    // The first row may be the malformed one, so one of the commonest width stands for all.
    const Row& usual = *std::ranges::max_element(sample, {}, [&](const Row& row) {
      const auto is_as_wide = [&](const Row& other) {
        return !other.is_empty() && other.cells.size() == row.cells.size();
      };
      return row.is_empty() || !row.fault.empty() ? 0 : std::ranges::count_if(sample, is_as_wide);
    });
    const bool keyed = !usual.keys.empty();
    const bool by_name = std::ranges::any_of(
        columns, [](const std::string& column) { return !column.empty() && !whole_number(column); });
    has_header_ = !keyed && (header ? *header : by_name || guess_header(sample, usual, labelled));
    const Row& model = has_header_ ? sample.front() : usual;
    check_sound(model);

    width_ = least_width_ = model.cells.size();
    while (least_width_ > columns.size() && model.cells[least_width_ - 1].empty()) --least_width_;
    const bool chosen = std::ranges::count(columns, "") == 0;
    Cells names = has_header_ ? model.cells : Cells(width_);
    if (!chosen) names.resize(least_width_);
    const ColumnChoice choice(keyed ? model.keys : names, concat(file_, ':', model.line));
    places_ = choice.places(labelled ? choice.with_text_and_label(columns) : columns, keyed);
    for (const std::size_t place : places_) {
      if (keyed) keys_.push_back(model.keys[place]);
    }
    if (chosen) return;
    note_.insert(0, places_.size() == 1 ? "; the text is column " + choice.label(places_[0])
                                        : concat("; the sources are column ", choice.label(places_[0]),
                                                 ", the targets ", choice.label(places_[1])));
  }

  bool has_header() const { return has_header_; }
  std::size_t width() const { return width_; }

  /// What was decided without being asked for, if anything.
  std::string note(bool below_title) const {
    const std::string parts = note_ + (below_title ? "; the lines above are taken for a title" : "");
    return parts.empty() ? "" : concat(file_, ':', first_line_, ':', parts.substr(1));
  }

  /// The texts of each chosen cell: one, or those of a JSON list. Throws if the row is malformed.
  std::vector<Cells> chosen_cells(Row row) const {
    check_sound(row);
    if (keys_.empty()) check_width(row);
    std::vector<Cells> chosen;
    for (std::size_t i = 0; i < places_.size(); ++i) {
      const std::size_t place = keys_.empty() ? places_[i] : place_of(keys_[i], row);
      Cells& texts =
          chosen.emplace_back(place < row.cells.size() ? Cells{row.cells[place]} : row.lists[place - row.cells.size()]);
      if (texts.empty()) texts.emplace_back();
      for (const std::string& text : texts) check(text.find('\0') == std::string::npos, row, "holds a NUL");
    }
    return chosen;
  }

 private:
  /// Asks if the first row has no usual names, and yet is more like names than most of the rows below it.
  bool guess_header(const std::deque<Row>& sample, const Row& usual, bool labelled) {
    const Row& first = sample.front();
    if (looks_like_header(first.cells) ||
        (labelled && could_be_header(first.cells) && std::ranges::any_of(first.cells, is_label_name))) {
      note_ = "; this row is taken for a header. If it is data, pass --no-header";
      return true;
    }
    if (!first.fault.empty() || first.cells.size() != usual.cells.size() || !could_be_header(first.cells)) return false;
    const auto alike = std::ranges::count_if(sample, could_be_header, &Row::cells);
    check(2 * (alike - 1) >= std::ssize(sample) - 1, first,
          "does this row name the columns? Pass --header or --no-header");
    note_ = "; this row is taken for data. If it names the columns, pass --header";
    return false;
  }

  void check(bool condition, const Row& row, const auto&... cause) const {
    require(condition, file_, ':', row.line, ": ", cause...);
  }

  void check_sound(const Row& row) const {
    require(row.fault.empty(), row.fault);
    check(row.cells.size() <= max_columns, row, "has more than ", max_columns, " cells");
  }

  /// Empty cells at the end of a row do not count, nor do those that the first row left empty there.
  void check_width(Row& row) const {
    check(row.keys.empty(), row, "is a JSON object, but the other rows are lists");
    while (row.cells.size() > width_ && row.cells.back().empty()) row.cells.pop_back();
    const std::size_t count = row.cells.size();
    const char* advice = format_ == TableFormat::tsv
                             ? ". If quoted cells span lines, pass --delimiter tab"
                             : ". If the cells were split at the wrong character, pass --delimiter";
    if (count > width_) advice = ". A cell that holds the delimiter needs quotes round it";
    check(std::ranges::max(places_) < count && count >= least_width_ && count <= width_, row, "has ", count,
          count == 1 ? " cell" : " cells", ", but the table has ", width_, format_ == TableFormat::jsonl ? "" : advice);
  }

  std::size_t place_of(const std::string& key, const Row& row) const {
    const auto found = std::ranges::find(row.keys, key);
    check(found != row.keys.end(), row, "has no text under the key \"", key, '"');
    return found - row.keys.begin();
  }

  std::string file_;
  TableFormat format_;
  std::int64_t first_line_;
  bool has_header_ = false;
  std::size_t width_ = 0;
  std::size_t least_width_ = 0;
  std::vector<std::size_t> places_;
  Cells keys_;        ///< Of the chosen columns, if the rows are JSON objects.
  std::string note_;  ///< Each of its parts starts with "; ".
};

}  // namespace maskattn::detail

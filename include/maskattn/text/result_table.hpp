// Tables of results, as text that reads well in a terminal and is Markdown too.
#pragma once

#include <algorithm>
#include <iomanip>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn::detail {

struct ResultTable {
  std::size_t text_columns = 1;                  ///< How many columns hold text. The rest hold numbers, aligned right.
  std::vector<std::vector<std::string>> rows{};  ///< The first is the header.
};

inline std::string fixed(double number, int decimals) {
  return concat(std::fixed, std::setprecision(decimals), number);
}

/// About how many columns of a terminal the text takes: East Asian scripts and emoji take two for each character.
inline std::size_t columns_of(std::string_view text) {
  std::size_t columns = 0;
  for (std::size_t position = 0; position < text.size();) columns += next_character(text, position) < 0x2E80 ? 1 : 2;
  return columns;
}

inline std::vector<std::size_t> column_widths(const ResultTable& table) {
  std::vector<std::size_t> widths(table.rows.front().size(), 2);
  for (const auto& row : table.rows) {
    for (std::size_t c = 0; c < row.size(); ++c) widths[c] = std::max(widths[c], columns_of(row[c]));
  }
  return widths;
}

inline std::string markdown_escaped(std::string_view text) {
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool markup = std::string_view("\\|<&[*`~").find(text[i]) != std::string_view::npos ||
                        (text[i] == '_' && (i == 0 || text[i - 1] == ' '));
    if (markup) escaped += '\\';
    escaped += static_cast<unsigned char>(text[i]) < ' ' ? ' ' : text[i];
  }
  return escaped;
}

inline std::string markdown(ResultTable table) {
  for (auto& row : table.rows) {
    for (std::size_t c = 0; c < table.text_columns; ++c) row[c] = markdown_escaped(row[c]);
  }
  const std::vector<std::size_t> widths = column_widths(table);
  auto& rule = *table.rows.emplace(table.rows.begin() + 1);
  for (const std::size_t width : widths) {
    rule.push_back(std::string(width - 1, '-') + (rule.size() < table.text_columns ? '-' : ':'));
  }
  std::string text;
  for (const auto& row : table.rows) {
    for (std::size_t c = 0; c < row.size(); ++c) {
      const std::string padding(widths[c] - columns_of(row[c]), ' ');
      text += concat("| ", c < table.text_columns ? row[c] + padding : padding + row[c], ' ');
    }
    text += "|\n";
  }
  return text;
}

}  // namespace maskattn::detail

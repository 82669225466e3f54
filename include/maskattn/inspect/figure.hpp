// A piece of SVG with its size, and the XML escaping that all text in a picture or a page goes through.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/text/result_table.hpp"

namespace maskattn::detail {

/// For the content of an element or an attribute. XML cannot hold control characters, so they get their symbols.
inline std::string xml_escaped(std::string_view text) {
  std::string escaped;
  for (std::size_t position = 0; position < text.size();) {
    const char32_t c = next_character(text, position);
    if (c == '<' || c == '>' || c == '&' || c == '"' || c == '\'') {
      escaped += concat("&#", static_cast<int>(c), ';');
    } else {
      const bool invalid = c == invalid_character || c == 0xFFFE || c == 0xFFFF;
      append_utf8(escaped, c < ' ' && c != '\t' ? 0x2400 + c : invalid ? 0xFFFD : c);
    }
  }
  return escaped;
}

/// The start of the text, with an ellipsis if it takes more than `most` columns.
inline std::string shortened(std::string_view text, std::size_t most) {
  if (columns_of(text) <= most) return std::string(text);
  std::size_t end = 0;
  for (std::size_t next = 0; columns_of(text.substr(0, next)) < most; next_character(text, next)) end = next;
  return std::string(text.substr(0, end)) + "\xE2\x80\xA6";
}

/// All text is monospaced, so that its width is known without the font.
inline constexpr std::string_view figure_style =
    "svg text{font:10px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#333;white-space:pre}"
    "svg .end{text-anchor:end}svg .middle{text-anchor:middle}svg .bold{font-weight:700}"
    "svg .frame{fill:none;stroke:#bbb}svg .grid{stroke:#e8e8e8}svg .line{fill:none;stroke-width:1.5}";

inline constexpr double line_height = 15;

inline double text_width(std::string_view text) { return 6.1 * static_cast<double>(columns_of(text)); }

struct Figure {
  double width = 0;
  double height = 0;
  std::string body{};

  /// `y` is the baseline. `style` names classes of `figure_style`.
  void text(double x, double y, std::string_view words, std::string_view style = "") {
    body += concat("<text x='", rounded(x), "' y='", rounded(y), style.empty() ? "" : "' class='", style, "'>",
                   xml_escaped(words), "</text>");
  }

  void frame(double x, double y, double across, double down) {
    body += concat("<rect class='frame' x='", x, "' y='", y, "' width='", across, "' height='", down, "'/>");
  }

  /// Grows to hold the part.
  void place(double x, double y, const Figure& part) {
    body += concat("<g transform='translate(", rounded(x), ' ', rounded(y), ")'>", part.body, "</g>\n");
    width = std::max(width, x + part.width);
    height = std::max(height, y + part.height);
  }

  void append(const Figure& part, double gap = 0) { place(0, height + gap, part); }

  /// As an element, with a description for those who cannot see it.
  std::string element(std::string_view description) const {
    const std::string across = rounded(std::ceil(width));
    const std::string down = rounded(std::ceil(height));
    return concat("<svg xmlns='http://www.w3.org/2000/svg' role='img' aria-label='", xml_escaped(description),
                  "' width='", across, "' height='", down, "' viewBox='0 0 ", across, ' ', down, "'>", body,
                  "</svg>\n");
  }

  /// Formats a coordinate to a tenth of a pixel.
  static std::string rounded(double x) {
    const std::string text = fixed(x, 1);
    return text.ends_with(".0") ? text.substr(0, text.size() - 2) : text;
  }
};

/// Side by side, and in a new row whenever the next would pass `widest`.
inline Figure in_rows(const std::vector<Figure>& parts, double widest, double gap) {
  Figure all;
  double x = 0;
  double y = 0;
  for (const Figure& part : parts) {
    if (x > 0 && x + part.width > widest) {
      x = 0;
      y = all.height + gap;
    }
    all.place(x, y, part);
    x += part.width + gap;
  }
  return all;
}

/// Broken into lines between words. A word that is longer than a line is shortened.
inline Figure paragraph(std::string_view text, std::string_view style = "") {
  constexpr std::size_t columns = 160;
  std::vector<std::string> lines;
  for (const std::string_view word : split_words(text)) {
    if (lines.empty() || columns_of(lines.back()) + 1 + columns_of(word) > columns) lines.emplace_back();
    lines.back() += (lines.back().empty() ? "" : " ") + shortened(word, columns);
  }
  Figure figure;
  for (const std::string& line : lines) {
    figure.height += line_height;
    figure.text(0, figure.height - 4, line, style);
    figure.width = std::max(figure.width, text_width(line));
  }
  return figure;
}

inline Figure table_figure(const ResultTable& table) {
  Figure figure{0, line_height * static_cast<double>(table.rows.size())};
  for (std::size_t c = 0; const std::size_t columns : column_widths(table)) {
    const double left = figure.width;
    figure.width += text_width(std::string(columns + 3, ' '));
    const bool number = c >= table.text_columns;
    for (double y = line_height - 4; const auto& row : table.rows) {
      figure.text(number ? figure.width : left, y, row[c], concat(number ? "end" : "", y < line_height ? " bold" : ""));
      y += line_height;
    }
    ++c;
  }
  return figure;
}

}  // namespace maskattn::detail

// Draws an `AttentionMap`: for each head its mask, and below that its attention.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/analysis/results.hpp"
#include "maskattn/inspect/figure.hpp"

namespace maskattn::detail {

using HeatRows = std::vector<std::vector<double>>;

/// How numbers from 0 to 1 become shades of a colour.
struct HeatScale {
  static constexpr int shades = 20;
  static constexpr int nan_shade = shades + 1;  ///< For NaN.
  static constexpr double cell = 12;

  const char* name;
  const char* colour;
  double power;  ///< An exponent below 1 keeps thinly spread attention visible.

  int shade(double x) const {
    return std::isnan(x) ? nan_shade : static_cast<int>(std::lround(shades * std::pow(std::clamp(x, 0.0, 1.0), power)));
  }

  /// One path for each shade, with a stroke for each run of cells: a tenth of the size of a rectangle for each cell.
  Figure draw(const HeatRows& rows) const {
    std::array<std::string, nan_shade + 1> paths;
    std::size_t columns = 0;
    for (std::size_t t = 0; t < rows.size(); ++t) {
      columns = std::max(columns, rows[t].size());
      for (std::size_t s = 0, end = 0; s < rows[t].size(); s = end) {
        while (end < rows[t].size() && shade(rows[t][end]) == shade(rows[t][s])) ++end;
        paths.at(shade(rows[t][s])) +=
            'M' + std::to_string(s) + ' ' + std::to_string(t) + 'h' + std::to_string(end - s);
      }
    }
    Figure figure{
        cell * static_cast<double>(columns), cell * static_cast<double>(rows.size()),
        concat("<g transform='scale(", cell, ") translate(0 .5)' shape-rendering='crispEdges' stroke='", colour, "'>")};
    for (int i = 1; i <= nan_shade; ++i) {
      if (paths.at(i).empty()) continue;
      const std::string paint = i == nan_shade ? "stroke='#f0f'" : concat("stroke-opacity='", 1.0 * i / shades, '\'');
      figure.body += concat("<path ", paint, " d='", paths.at(i), "'/>");
    }
    figure.body += "</g>";
    figure.frame(0, 0, figure.width, figure.height);
    return figure;
  }

  Figure legend() const {
    const auto value = [&](int i) { return std::pow(1.0 * i / shades, 1 / power); };
    HeatRows ramp(1);
    for (int i = 0; i <= shades; ++i) ramp[0].push_back(value(i));
    Figure figure{0, cell + line_height};
    const double left = text_width(name) + 8;
    figure.text(0, cell - 1, name);
    figure.place(left, 1, draw(ramp));
    for (int i = 0; i <= shades; i += shades / 4) {
      figure.text(left + cell * (i + 0.5), cell + 12, concat(std::setprecision(2), value(i)), "middle");
    }
    figure.width += 1;
    return figure;
  }
};

inline constexpr HeatScale mask_scale{"mask", "#b3470b", 1};
inline constexpr HeatScale attention_scale{"attention", "#0b3c8c", 0.5};

inline Figure heat_legend() { return in_rows({mask_scale.legend(), attention_scale.legend()}, 1000, 30); }

/// One label for each row of cells, made of its tokens. They end at the right edge, or else start at the left one.
inline Figure token_labels(const std::vector<std::string>& tokens, std::size_t per_cell, bool to_the_right) {
  constexpr std::size_t longest = 20;
  std::vector<std::string> labels((tokens.size() + per_cell - 1) / per_cell);
  for (std::size_t t = 0; t < tokens.size(); ++t) labels[t / per_cell] += tokens[t];
  Figure figure;
  for (const std::string& label : labels) figure.width = std::max(figure.width, text_width(shortened(label, longest)));
  figure.width = std::ceil(figure.width) + 8;
  for (const std::string& label : labels) {
    figure.height += HeatScale::cell;
    figure.text(to_the_right ? figure.width - 4 : 4, figure.height - 3, shortened(label, longest),
                to_the_right ? "end" : "");
  }
  return figure;
}

inline bool is_all_ones(const AttentionMap::Numbers& numbers) {
  return std::ranges::all_of(numbers, [](const HeatRows& head) {
    return std::ranges::all_of(
        head, [](const auto& row) { return std::ranges::all_of(row, [](double x) { return x > 1 - 1e-6; }); });
  });
}

/// How many tokens share a row or a column. A page would otherwise grow with the square of a sentence's length.
inline std::size_t tokens_per_cell(const AttentionMap& map) {
  constexpr std::size_t most_cells = 128;
  return (std::max({map.queries.size(), map.keys.size(), most_cells}) + most_cells - 1) / most_cells;
}

/// The largest number in each square of `side` x `side`, so that a single sharp weight stays visible, or else NaN.
inline HeatRows max_pooled(const HeatRows& rows, std::size_t side) {
  HeatRows pooled((rows.size() + side - 1) / side);
  for (std::size_t t = 0; t < rows.size(); ++t) {
    std::vector<double>& row = pooled[t / side];
    for (std::size_t s = 0; s < rows[t].size(); ++s) {
      if (s / side == row.size()) row.push_back(0);
      if (rows[t][s] > row[s / side] || std::isnan(rows[t][s])) row[s / side] = rows[t][s];
    }
  }
  return pooled;
}

inline std::string map_caption(const AttentionMap& map) {
  const std::size_t side = tokens_per_cell(map);
  return concat(map.sublayer, ": ", map.kind, is_all_ones(map.mask) ? ", whose mask is 1 everywhere" : "",
                map.kind.ends_with("ccan") ? ", which blends full attention with that under this window" : "",
                map.cut ? " (only the first tokens)" : "",
                side > 1 ? concat(". A cell shows the largest of ", side, " x ", side, " weights") : "");
}

/// Rows are queries and columns are keys. Heads that would pass `widest` start a new row.
inline Figure heat_maps(const AttentionMap& map, double widest) {
  constexpr double gap = 12;
  const bool has_mask = !is_all_ones(map.mask);
  const std::size_t side = tokens_per_cell(map);
  const Figure queries = token_labels(map.queries, side, true);
  const Figure upright = token_labels(map.keys, side, false);
  const Figure keys{upright.height, upright.width,
                    concat("<g transform='translate(0 ", upright.width, ") rotate(-90)'>", upright.body, "</g>")};
  const double top = line_height + keys.height;

  Figure all;
  for (std::size_t h = 0; h < map.attention.size();) {
    Figure row;
    row.place(0, top, queries);
    if (has_mask) row.append(queries, gap);
    for (bool first = true; h < map.attention.size() && (first || row.width + gap + keys.width <= widest); ++h) {
      Figure head = paragraph(concat("head ", h), "bold");
      head.append(keys);
      if (has_mask) head.append(mask_scale.draw(max_pooled(map.mask.at(h), side)));
      head.append(attention_scale.draw(max_pooled(map.attention[h], side)), has_mask ? gap : 0);
      row.place(row.width + (std::exchange(first, false) ? 0 : gap), 0, head);
    }
    all.append(row, all.body.empty() ? 0 : gap);
  }
  return {all.width + 1, all.height + 2, all.body};  // with a margin for the frames
}

}  // namespace maskattn::detail

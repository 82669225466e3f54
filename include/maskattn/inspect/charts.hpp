// Line charts: DMAN's distance curves, and the course of a training run.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/analysis/results.hpp"
#include "maskattn/inspect/figure.hpp"
#include "maskattn/pipeline/training_log.hpp"

namespace maskattn::detail {

struct Series {
  std::string name{};
  std::vector<std::pair<double, double>> points{};

  /// Leaves out what cannot be drawn, NaN included.
  void add(double x, double y) {
    if (std::abs(y) < 1e30) points.emplace_back(x, y);
  }
};

/// Grows to hold the values that it is shown.
struct ChartAxis {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void cover(double x) {
    low = std::min(low, x);
    high = std::max(high, x);
  }

  /// Widens the axis to a few multiples of 1, 2 or 5 times a power of ten, and returns them.
  std::vector<double> round_out() {
    if (low > high) cover(0);
    const double size = std::max(std::abs(low), std::abs(high));
    if (high - low <= 1e-4 * size || size < 1e-30) high = low + (size < 1e-30 ? 1 : size / 10);
    const double power = std::pow(10, std::floor(std::log10((high - low) / 5)));
    const double ratio = (high - low) / 5 / power;
    const double step = power * (ratio < 1.5 ? 1 : ratio < 3.5 ? 2 : ratio < 7.5 ? 5 : 10);
    std::vector<double> ticks;
    for (auto i = std::llround(std::floor(low / step)); i <= std::llround(std::ceil(high / step)); ++i) {
      ticks.push_back(static_cast<double>(i) * step);
    }
    low = ticks.front();
    high = ticks.back();
    return ticks;
  }

  double fraction(double x) const { return (x - low) / (high - low); }
};

struct Chart {
  std::string title{};
  std::string x_name{};
  std::vector<Series> series{};
  ChartAxis x{};
  ChartAxis y{};

  Figure draw() && {
    for (const Series& line : series) {
      for (const auto& point : line.points) {
        x.cover(point.first);
        y.cover(point.second);
      }
    }
    Figure figure{left + plot_width + 24, top + plot_height + 2 * line_height};
    draw_axes(figure);
    std::vector<Figure> legend;
    for (std::size_t i = 0; i < series.size(); ++i) {
      const char* colour = colours.at(i % colours.size());
      draw_line(figure, series[i], colour);
      legend.push_back({16, line_height, concat("<path class='line' stroke='", colour, "' d='M0 8h12'/>")});
      legend.back().place(16, 0, paragraph(series[i].name));
    }
    figure.place(left, 0, paragraph(title, "bold"));
    if (series.size() > 1) figure.place(left, figure.height, in_rows(legend, plot_width, 8));
    return figure;
  }

 private:
  static constexpr double left = 56;
  static constexpr double top = 22;
  static constexpr double plot_width = 290;
  static constexpr double plot_height = 150;

  /// The Okabe-Ito palette, whose colours colour-blind readers can tell apart.
  static constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000"};

  double to_x(double value) const { return left + plot_width * x.fraction(value); }
  double to_y(double value) const { return top + plot_height * (1 - y.fraction(value)); }

  void draw_axes(Figure& figure) {
    for (const double tick : x.round_out()) {
      figure.body += concat("<path class='grid' d='M", Figure::rounded(to_x(tick)), ' ', top, 'v', plot_height, "'/>");
      figure.text(to_x(tick), top + plot_height + 12, concat(tick), "middle");
    }
    for (const double tick : y.round_out()) {
      figure.body += concat("<path class='grid' d='M", left, ' ', Figure::rounded(to_y(tick)), 'h', plot_width, "'/>");
      figure.text(left - 4, to_y(tick) + 3, concat(tick), "end");
    }
    figure.frame(left, top, plot_width, plot_height);
    figure.text(left + plot_width / 2, top + plot_height + 25, x_name, "middle");
  }

  /// A line of few points gets dots, so that a single one shows too.
  void draw_line(Figure& figure, const Series& line, const char* colour) const {
    std::string path;
    for (const auto& point : line.points) {
      const std::string px = Figure::rounded(to_x(point.first));
      const std::string py = Figure::rounded(to_y(point.second));
      path += concat(path.empty() ? 'M' : 'L', px, ' ', py);
      if (line.points.size() > 12) continue;
      figure.body += concat("<circle r='2' fill='", colour, "' cx='", px, "' cy='", py, "'/>");
    }
    figure.body += concat("<path class='line' stroke='", colour, "' d='", path, "'/>");
  }
};

inline Figure curve_chart(const DistanceCurve& curve) {
  const Index reach = std::min<Index>(curve.reach(), 30);
  Chart chart{.title = curve.sublayer, .x_name = "the key's position less the query's", .y = {0, 1}};
  for (Index h = 0; h < std::ssize(curve.by_head); ++h) {
    Series& line = chart.series.emplace_back();
    line.name = concat("head ", h);
    for (Index d = -reach; d <= (curve.causal ? 0 : reach); ++d) line.add(static_cast<double>(d), curve.mask(h, -d));
  }
  return std::move(chart).draw();
}

inline std::vector<Figure> training_charts(const std::vector<LogEntry>& log) {
  const auto chart = [&](const char* title, const std::vector<std::pair<const char*, double LogEntry::*>>& figures,
                         bool from_zero) {
    Chart result{title, "step"};
    result.x.cover(0);
    if (from_zero) result.y.cover(0);
    for (const auto& [name, figure] : figures) {
      Series line{name};
      for (const LogEntry& entry : log) line.add(static_cast<double>(entry.step), entry.*figure);
      if (!line.points.empty()) result.series.push_back(std::move(line));
    }
    return std::move(result).draw();
  };
  return {chart("loss", {{"training", &LogEntry::loss}, {"validation", &LogEntry::validation_loss}}, false),
          chart("learning rate", {{"", &LogEntry::rate}}, true),
          chart("target tokens a second", {{"", &LogEntry::tokens_per_second}}, true)};
}

}  // namespace maskattn::detail

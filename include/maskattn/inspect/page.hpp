// An `Inspection` as one HTML page or one SVG picture. Neither has a script, or refers to another file.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/inspect/charts.hpp"
#include "maskattn/inspect/heat_maps.hpp"
#include "maskattn/inspect/inspection.hpp"

namespace maskattn {
namespace detail {

inline constexpr double page_width = 1160;

class HtmlPage {
 public:
  void heading(int level, std::string_view text) { body_ += tagged(concat('h', level), text); }
  void text(std::string_view words) { body_ += concat("<p dir='auto'>", xml_escaped(words), "</p>\n"); }

  void figures(const std::vector<Figure>& all, std::string_view description) {
    body_ += "<div class='figures'>";
    for (const Figure& figure : all) body_ += figure.element(description);
    body_ += "</div>\n";
  }

  void folded(std::string_view caption, const Figure& figure, bool open) {
    body_ += concat(open ? "<details open>" : "<details>", tagged("summary", caption));
    figures({figure}, caption);
    body_ += "</details>\n";
  }

  void tabulate(const ResultTable& table) {
    body_ += "<table>";
    for (const auto& row : table.rows) {
      const char* tag = &row == table.rows.data() ? "th" : "td";
      body_ += "<tr>";
      for (std::size_t c = 0; c < row.size(); ++c) {
        body_ +=
            concat('<', tag, c < table.text_columns ? ">" : " class='number'>", xml_escaped(row[c]), "</", tag, '>');
      }
      body_ += "</tr>\n";
    }
    body_ += "</table>\n";
  }

  std::string finish(std::string_view title) const {
    return concat(
        "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
        "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        "<meta name='viewport' content='width=device-width, initial-scale=1'>\n",
        tagged("title", title),
        "<style>body{font:15px/1.5 system-ui,sans-serif;color:#222;background:#fff;max-width:1180px;margin:2em auto;"
        "padding:0 1em;overflow-wrap:anywhere}h2{margin-top:1.6em;border-bottom:1px solid #ddd}p{margin:.4em 0}"
        ".figures{display:flex;flex-wrap:wrap;gap:16px;overflow-x:auto;margin:8px 0}.figures svg{flex:none}"
        "summary{cursor:pointer}table{border-collapse:collapse;font-variant-numeric:tabular-nums}"
        "th,td{padding:1px 14px;text-align:left;border-bottom:1px solid #eee}.number{text-align:right}",
        figure_style, "</style></head><body>\n", body_, "</body></html>\n");
  }

 private:
  static std::string tagged(std::string_view tag, std::string_view text) {
    return concat('<', tag, '>', xml_escaped(text), "</", tag, ">\n");
  }

  std::string body_;
};

class SvgPage {
 public:
  void heading(int /*level*/, std::string_view text) { add(paragraph(text, "bold"), 20); }
  void text(std::string_view words) { add(paragraph(words), 2); }
  void figures(const std::vector<Figure>& all, std::string_view /*description*/) {
    add(in_rows(all, page_width, 16), 8);
  }
  void tabulate(const ResultTable& table) { add(table_figure(table), 8); }

  void folded(std::string_view caption, const Figure& figure, bool /*open*/) {
    add(paragraph(caption, "bold"), 12);
    add(figure, 2);
  }

  std::string finish(std::string_view title) const {
    constexpr double margin = 12;
    Figure sheet{content_.width + 2 * margin, content_.height + 2 * margin,
                 concat("<style>", figure_style, "</style><rect width='100%' height='100%' fill='#fff'/>")};
    sheet.place(margin, margin, content_);
    return sheet.element(title);
  }

 private:
  void add(const Figure& part, double gap) { content_.append(part, content_.body.empty() ? 0 : gap); }

  Figure content_;
};

template <class Page>
void lay_out_sentence(Page& page, const InspectedSentence& sentence, bool open) {
  page.heading(2, concat("Sentence ", sentence.number));
  for (const std::string& side : {sentence.source, sentence.target}) {
    if (!side.empty()) page.text(side);
  }
  page.figures({heat_legend()}, "The scales of masks and of attention");
  for (const AttentionMap& map : sentence.maps) page.folded(map_caption(map), heat_maps(map, page_width), open);
}

template <class Page>
std::string laid_out(const Inspection& found) {
  Page page;
  if (!found.title.empty()) page.heading(1, found.title);
  if (!found.description.empty()) page.text(found.description);
  if (!found.localness.empty() || found.locality_entropy) page.heading(2, "Localness");
  if (!found.localness.empty()) {
    page.text(localness_caption(found));
    page.tabulate(localness_table(found.localness));
  }
  if (found.locality_entropy) page.text(entropy_caption(*found.locality_entropy));
  if (!found.curves.empty()) {
    page.heading(2, "Distance curves");
    page.text("DMAN's mask, sigmoid(x . w + P[t - s] + U[h]), for a query whose x . w is 0.");
    std::vector<Figure> charts(found.curves.size());
    std::ranges::transform(found.curves, charts.begin(), curve_chart);
    page.figures(charts, "The mask by distance");
  }
  if (!found.training.empty()) {
    page.heading(2, "Training");
    page.text("Only the training loss has dropout and label smoothing.");
    page.figures(training_charts(found.training), "A training curve");
  }
  for (const InspectedSentence& sentence : found.sentences) {
    lay_out_sentence(page, sentence, &sentence == found.sentences.data());
  }
  return page.finish(found.title.empty() ? "Masks and attention" : found.title);
}

}  // namespace detail

/// The maps of the first sentence are unfolded.
inline std::string html_page(const Inspection& found) { return detail::laid_out<detail::HtmlPage>(found); }

inline std::string svg_picture(const Inspection& found) { return detail::laid_out<detail::SvgPage>(found); }

}  // namespace maskattn

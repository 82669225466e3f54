// The result of an experiment, as one table or as JSON.
#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "maskattn/core/shape.hpp"
#include "maskattn/metrics/seeds.hpp"
#include "maskattn/text/json.hpp"
#include "maskattn/text/result_table.hpp"

namespace maskattn {

struct VariantResult {
  std::string name{};
  Index seeds = 0;  ///< That were asked for. `score` has those that have finished.
  Index parameters = 0;
  double seconds = 0;  ///< That a run's steps took, on average.
  SeededScore score{};
};

struct ExperimentReport {
  std::string metric{};
  std::string test_set{};
  Index sentences = 0;
  std::vector<VariantResult> variants{};
  std::optional<double> seed_deviation{};  ///< As in `SeededComparison`.
  std::vector<std::string> failures{};     ///< Each names a run and its error. The other runs went on.
  bool stopped = false;                    ///< On request, with runs left to do.
};

namespace detail {

inline std::string size_in_words(Index parameters) {
  return parameters < 100'000 ? concat(parameters) : fixed(static_cast<double>(parameters) / 1e6, 2) + 'M';
}

inline std::vector<std::string> cells_of(const VariantResult& variant) {
  const SeededScore& score = variant.score;
  const Index finished = std::ssize(score.scores);
  const std::string seeds = finished == variant.seeds ? concat(finished) : concat(finished, " of ", variant.seeds);
  if (finished == 0) return {variant.name, "", "", seeds, "", "", "", "", ""};
  std::string difference;
  std::string p;
  if (const auto& gap = score.difference) {
    difference = concat(gap->value < 0 ? "" : "+", fixed(gap->value, 2), " ± ", fixed(gap->margin, 2));
    p = gap->p_value < 0.001 ? "< 0.001" : fixed(gap->p_value, 3);
  }
  return {variant.name,
          size_in_words(variant.parameters),
          fixed(variant.seconds / 60, 1),
          seeds,
          fixed(score.mean, 2),
          score.seed_margin ? fixed(*score.seed_margin, 2) : "",
          fixed(score.sentence_margin, 2),
          difference,
          p};
}

inline Json or_null(const std::optional<double>& number) { return number ? Json(*number) : Json(); }

}  // namespace detail

/// A Markdown table, and how to read it.
inline std::ostream& operator<<(std::ostream& out, const ExperimentReport& report) {
  detail::ResultTable table{
      1, {{"Variant", "Parameters", "Minutes", "Seeds", report.metric, "± seeds", "± sentences", "Difference", "p"}}};
  for (const VariantResult& variant : report.variants) table.rows.push_back(detail::cells_of(variant));
  out << detail::markdown(table)
      << detail::concat("\nOn the ", report.sentences, " sentences of ", detail::markdown_escaped(report.test_set),
                        ". Each ± gives a 95% interval, and differences are from the first row.\n");
  if (!report.seed_deviation) {
    return out << "No variant has two seeds, so the differences allow for the choice of sentences alone.\n";
  }
  return out << "They allow for both sentences and seeds; a run's standard deviation over seeds is "
             << detail::fixed(*report.seed_deviation, 2) << ".\n";
}

/// One object, on one line. What is unknown is null.
inline std::string json_text(const ExperimentReport& report) {
  Json variants = Json::array();
  for (const VariantResult& variant : report.variants) {
    const SeededScore& score = variant.score;
    const auto if_run = [&](const Json& value) { return score.scores.empty() ? Json() : value; };
    const auto& gap = score.difference;
    variants.push_back(
        {{"name", variant.name},
         {"seeds", variant.seeds},
         {"parameters", if_run(variant.parameters)},
         {"seconds", if_run(variant.seconds)},
         {"scores", score.scores},
         {"mean", if_run(score.mean)},
         {"seed_margin", detail::or_null(score.seed_margin)},
         {"sentence_margin", if_run(score.sentence_margin)},
         {"difference",
          gap ? Json{{"value", gap->value}, {"margin", gap->margin}, {"p_value", gap->p_value}} : Json()}});
  }
  const Json all{{"metric", report.metric},       {"test_set", report.test_set},
                 {"sentences", report.sentences}, {"seed_deviation", detail::or_null(report.seed_deviation)},
                 {"variants", variants},          {"failures", report.failures}};
  return all.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace maskattn

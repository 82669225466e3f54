// What `maskattn score` prints, whichever the metric: the scores, their intervals, and the test against a baseline.
#pragma once

#include <iomanip>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/metrics/bleu.hpp"
#include "maskattn/metrics/bootstrap.hpp"
#include "maskattn/metrics/brackets.hpp"
#include "maskattn/metrics/chrf.hpp"
#include "maskattn/metrics/rouge.hpp"

namespace maskattn::detail::cli {

/// The result for one system, in both of the forms that can be printed.
struct ScoreReport {
  /// A score that can be resampled.
  struct Measure {
    std::string key;   ///< In the JSON object.
    std::string name;  ///< In the text.
    SegmentStatistics statistics;
  };

  std::string text;
  nlohmann::ordered_json json;
  std::string note;
  std::vector<Measure> measures;
};

inline ScoreReport report_of(const BleuScore& bleu) {
  return {.text = concat(bleu),
          .json = {{"score", bleu.score},
                   {"signature", bleu.signature},
                   {"precisions", bleu.precisions},
                   {"brevity_penalty", bleu.brevity_penalty},
                   {"hypothesis_length", bleu.hypothesis_length},
                   {"reference_length", bleu.reference_length}},
          .note = bleu.note,
          .measures = {{"score", "BLEU", bleu.statistics}}};
}

inline ScoreReport report_of(const ChrfScore& chrf) {
  return {.text = concat(chrf),
          .json = {{"score", chrf.score}, {"signature", chrf.signature}, {"name", chrf.name}},
          .note = "",
          .measures = {{"score", chrf.name, chrf.statistics}}};
}

inline ScoreReport report_of(const RougeScore& rouge) {
  ScoreReport report{
      .text = concat(rouge), .json = {{"signature", rouge.signature}}, .note = rouge.note, .measures = {}};
  const auto add = [&](const std::string& variant, const RougeMeasure& measure) {
    const std::string key = "rouge" + variant;
    report.json[key] = measure.f1;
    report.json["precision"][key] = measure.precision;
    report.json["recall"][key] = measure.recall;
    report.measures.push_back({key, "R-" + variant, measure.statistics});
  };
  add("1", rouge.rouge_1);
  add("2", rouge.rouge_2);
  add("L", rouge.rouge_l);
  add("Lsum", rouge.rouge_lsum);
  return report;
}

inline ScoreReport report_of(const BracketScore& brackets) {
  const auto object = [](const BracketMeasure& measure) {
    return nlohmann::ordered_json{{"score", measure.f1},
                                  {"precision", measure.precision},
                                  {"recall", measure.recall},
                                  {"exact_match", measure.exact_match},
                                  {"sentences", measure.sentences}};
  };
  ScoreReport report{.text = concat(brackets),
                     .json = object(brackets.all),
                     .note = brackets.note,
                     .measures = {{"score", "F1", brackets.statistics}}};
  report.json["signature"] = brackets.signature;
  report.json["mismatched"] = brackets.mismatched;
  report.json["up_to_40"] = object(brackets.up_to_40);
  return report;
}

inline nlohmann::ordered_json interval_json(const ConfidenceInterval& interval) {
  return {{"score", interval.score}, {"low", interval.low}, {"high", interval.high}};
}

inline std::string interval_text(const ConfidenceInterval& interval) {
  return concat(std::fixed, std::setprecision(2), interval.score, " (95%: ", interval.low, " to ", interval.high, ')');
}

inline void add_interval(ScoreReport& report, const ScoreReport::Measure& measure, const ConfidenceInterval& interval) {
  report.json["confidence"][measure.key] = interval_json(interval);
  report.text += concat('\n', measure.name, " = ", interval_text(interval));
}

inline void add_comparison(ScoreReport& report, const ScoreReport::Measure& measure, const SystemComparison& test) {
  add_interval(report, measure, test.system);
  auto& against = report.json["against"][measure.key] = interval_json(test.baseline);
  against["difference"] = test.difference();
  against["p_value"] = test.p_value;
  against["significant"] = test.significant();
  report.text += concat(" against ", interval_text(test.baseline), ": ", std::fixed, std::setprecision(2), std::showpos,
                        test.difference(), std::noshowpos, std::defaultfloat, ", p = ", test.p_value,
                        test.significant() ? ", significant" : ", not significant");
}

}  // namespace maskattn::detail::cli

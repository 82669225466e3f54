// Scores a model's outputs for the validation sources, as `generate` and `score` would.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/corpus/labelled_text.hpp"
#include "maskattn/corpus/text_codec.hpp"
#include "maskattn/metrics/bleu.hpp"
#include "maskattn/metrics/chrf.hpp"
#include "maskattn/pipeline/any_model.hpp"
#include "maskattn/pipeline/recipe.hpp"

namespace maskattn::detail {

class ValidationScore {
 public:
  ValidationScore(ValidationMetric metric, ParallelText pairs)
      : metric_(metric), queries_(queries_of(pairs)), references_(std::move(pairs.targets)) {}

  std::string_view name() const { return names(metric_).at(static_cast<std::size_t>(metric_)); }

  double of(const AnyModel& model) const {
    if (metric_ == ValidationMetric::accuracy) return accuracy(model);
    std::vector<std::string> outputs;
    for (auto& list : model.translate_n_best(queries_)) outputs.push_back(std::move(list.front().text));
    if (metric_ == ValidationMetric::bleu) return corpus_bleu(outputs, {references_}).score;
    return corpus_chrf(outputs, {references_}).score;
  }

 private:
  /// In per cent, of the rows that have a text and a label.
  double accuracy(const AnyModel& model) const {
    std::vector<std::string> texts;
    std::vector<std::string_view> labels;
    for (std::size_t i = 0; i < queries_.size(); ++i) {
      if (is_blank(queries_[i].text) || is_blank(references_[i])) continue;
      texts.push_back(queries_[i].text);
      labels.push_back(labels_in(references_[i], Objective::classifier).front());
    }
    const std::vector<Classification> found = model.classify(texts);
    double right = 0;
    for (std::size_t i = 0; i < found.size(); ++i) right += found[i].label == labels[i] ? 1 : 0;
    return 100 * right / static_cast<double>(found.size());
  }

  ValidationMetric metric_;
  std::vector<Query> queries_;
  std::vector<std::string> references_;
};

}  // namespace maskattn::detail

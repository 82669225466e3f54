// Scores a model's outputs for the validation sources, as `generate` and `score` would.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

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
    std::vector<std::string> outputs;
    for (auto& list : model.translate_n_best(queries_)) outputs.push_back(std::move(list.front().text));
    if (metric_ == ValidationMetric::bleu) return corpus_bleu(outputs, {references_}).score;
    return corpus_chrf(outputs, {references_}).score;
  }

 private:
  ValidationMetric metric_;
  std::vector<Query> queries_;
  std::vector<std::string> references_;
};

}  // namespace maskattn::detail

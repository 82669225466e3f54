// The keys of config.json that name a classifier's labels, and say how its logits become scores.
#pragma once

#include <string>

#include "maskattn/pretrained/family.hpp"

namespace maskattn::detail {

/// The scores are those of transformers' pipelines.
inline void read_labels(HeadConfig& head, const ConfigFields& c) {
  const Json named = c["id2label"];
  const Index count = named.is_null() ? c.get<Index>("num_labels", 2) : std::ssize(named);
  require(count > 0 && count <= 1'000'000, c.file(), ": has ", count, " labels");
  const ConfigFields by_id(named.is_null() ? Json::object() : named, c.file() + ": id2label");
  for (Index i = 0; i < count; ++i) {
    const std::string id = std::to_string(i);
    const bool is_number = by_id[id].is_number();
    head.labels.push_back(named.is_null() ? "LABEL_" + id : is_number ? by_id[id].dump() : by_id.get<std::string>(id));
  }
  if (head.poolings().empty()) return;
  const auto problem = c.get<std::string>("problem_type", "");
  if (problem == "regression") {
    head.label_scores = LabelScores::raw;
  } else if (problem == "multi_label_classification" || count == 1) {
    head.label_scores = LabelScores::sigmoid;
  }
}

inline Json label_keys(const HeadConfig& head) {
  Json json;
  for (std::size_t i = 0; i < head.labels.size(); ++i) {
    json["id2label"][std::to_string(i)] = head.labels[i];
    json["label2id"][head.labels[i]] = i;
  }
  if (head.label_scores == LabelScores::raw) json["problem_type"] = "regression";
  if (head.label_scores == LabelScores::sigmoid && head.labels.size() > 1) {
    json["problem_type"] = "multi_label_classification";
  }
  return json;
}

}  // namespace maskattn::detail

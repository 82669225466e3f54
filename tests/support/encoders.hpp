// The tiny encoders in tests/pipeline/pretrained, and what transformers computes from them.
#pragma once

#include "support/pretrained.hpp"

namespace support {

using Texts = std::vector<std::string>;
using Rows = std::vector<std::vector<float>>;

inline constexpr std::array tiny_encoders{"bert",    "bert-ner",    "bert-rerank", "distilbert",
                                          "roberta", "xlm-roberta", "mpnet",       "modernbert"};

template <class T>
T recorded(const std::string& encoder, const char* key) {
  return read_json(tiny_model(encoder) / "expected.json").at(key).get<T>();
}

inline std::vector<float> joined(const Rows& rows) {
  std::vector<float> all;
  for (const auto& row : rows) all.insert(all.end(), row.begin(), row.end());
  return all;
}

template <class Labelled>
Rows logits_in(const std::vector<Labelled>& results) {
  Rows rows(results.size());
  std::ranges::transform(results, rows.begin(), [](const Labelled& each) { return each.logits; });
  return rows;
}

/// A row for each text: its embedding, its logits, or those of all its tokens.
inline Rows outputs_of(const maskattn::AnyModel& model, const Texts& texts) {
  if (model.objective() == maskattn::Objective::embedder) return model.embed(texts);
  if (model.objective() == maskattn::Objective::classifier) return logits_in(model.classify(texts));
  Rows rows;
  for (const maskattn::TaggedText& each : model.tag(texts)) rows.push_back(joined(logits_in(each.tokens)));
  return rows;
}

inline const Texts some_texts{"Good night!", "Snow covers the roof of the barn."};

inline std::vector<float> some_outputs(const maskattn::AnyModel& model) {
  return joined(outputs_of(model, some_texts));
}

}  // namespace support

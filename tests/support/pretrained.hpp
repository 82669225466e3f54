// Tiny models of each pretrained family, as transformers saved them. tests/parity/tiny_models.py makes them.
#pragma once

#include <array>
#include <maskattn/translation.hpp>

#include "support/files.hpp"
#include "support/models.hpp"
#include "support/numbers.hpp"

namespace support {

/// t5 and marian are stored as F32, bart as F16, and flan as BF16 in shards, with only a tokenizer.json.
inline constexpr std::array families{"t5", "flan", "bart", "marian"};

inline std::filesystem::path tiny_model(const std::string& family) {
  return support::test_file("pipeline/pretrained/") + family;
}

inline Json read_json(const std::filesystem::path& file) { return Json::parse(read_file(file)); }

/// The pair on which transformers gave the logits in expected.safetensors.
inline ParallelText known_pair() {
  const Json pair = read_json(tiny_model("t5") / "expected.json").at("pair");
  return {"in.txt", "out.txt", {pair[0].get<std::string>()}, {pair[1].get<std::string>()}};
}

template <class Model>
std::vector<double> logits_of(const Translator<Model>& translator) {
  const Model& model = translator.model;
  const PairBatch batch(translator.examples(known_pair()));
  const auto input = batch.input.tokens(detail::markers_of(model.config()));
  return numbers(model.logits({}, model.decode({}, input, batch.input.sequences(), model.encode({}, batch.source))));
}

}  // namespace support

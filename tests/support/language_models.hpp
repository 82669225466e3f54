// Tiny pretrained language models, as transformers saved them. tests/parity/tiny_language_models.py makes them.
#pragma once

#include <maskattn/model.hpp>

#include "support/pretrained.hpp"

namespace support {

/// llama and mistral are stored as BF16, and have a start token. llama and qwen2 have ChatML templates.
inline constexpr std::array language_families{"gpt2", "llama", "mistral", "qwen2"};

inline Json recorded_for(const std::string& family) { return read_json(tiny_model(family) / "expected.json"); }

/// The tokens that a model reads of a query, less any marker that the search adds.
inline Tokens tokens_read(const AnyModel& model, const Query& query) {
  return detail::codec_of(detail::Access::state(model), model.vocabulary, model.text).request(query, 0).request.source;
}

inline Translation answer_to(const AnyModel& model, const Query& query) {
  return model.translate_n_best({&query, 1}).front().front();
}

}  // namespace support

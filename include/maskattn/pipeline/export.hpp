// `export_model`: a pretrained model, fine-tuned or not, as a folder for Hugging Face transformers.
#pragma once

#include <filesystem>

#include "maskattn/pipeline/any_model.hpp"

namespace maskattn {

/// Writes the weights, the tokenizer, the search, the tasks and the source prefix of a model that began as a pretrained
/// one, so that transformers 4 and 5 compute its logits, and sentence-transformers its embeddings. Throws, and writes
/// nothing, if the model or its search has no equal there, or if the folder holds more than hidden files and Markdown.
MASKATTN_API void export_model(const AnyModel& model, const std::filesystem::path& folder);

template <class Model>
struct Translator;

template <class Model>
void export_model(const Translator<Model>& translator, const std::filesystem::path& folder) {
  export_model(detail::Access::state(translator), folder);
}

}  // namespace maskattn

#if MASKATTN_DEFINES
#include "maskattn/pipeline/export_impl.hpp"
#endif

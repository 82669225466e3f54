// A saved or pretrained encoder as a part of a module of your own.
#pragma once

#include <filesystem>
#include <string>

#include "maskattn/models/text_encoder.hpp"
#include "maskattn/pipeline/graft.hpp"
#include "maskattn/pipeline/saved_model.hpp"

namespace maskattn {

/// The settings of an encoder's folder or hub name, to build a `TextEncoder` with.
inline ModelConfig encoder_config(const std::filesystem::path& model) {
  const detail::SavedModel saved(model);
  detail::require(detail::is_encoder(saved.kind()), saved.where(), ": this is ", detail::in_words(saved.kind()),
                  ", and no encoder of texts");
  return saved.model_config();
}

/// Gives a new `TextEncoder` that model's weights. It may have fewer blocks, or no head. Sublayers that are `Grafted`
/// onto the saved stack stay as they are.
template <Backend B>
void load_encoder(const detail::TextEncoderOn<B>& encoder, const std::filesystem::path& model) {
  const ModelConfig saved = encoder_config(model);
  detail::Names names;
  for (const Parameter<B>& parameter : encoder.parameters()) {
    const std::string own = parameter.name().substr(encoder.prefix().size());
    names.push_back(detail::name_before_graft(own, encoder.config(), saved).value_or(""));
  }
  detail::require(detail::before_graft(encoder.config().stack, saved.stack) == saved.stack, model.string(),
                  ": has the stack ", saved.stack.text(), ", but the encoder has ", encoder.config().stack.text());
  detail::SavedModel(model).open_weights().fill(encoder.parameters(), names);
}

}  // namespace maskattn

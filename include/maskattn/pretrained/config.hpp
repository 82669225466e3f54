// Reads the config.json of T5, BART or Marian as a `ModelConfig`, and refuses by name what that cannot express.
#pragma once

#include <initializer_list>
#include <string>

#include "maskattn/pretrained/bart.hpp"
#include "maskattn/pretrained/stack_config.hpp"
#include "maskattn/pretrained/t5.hpp"

namespace maskattn::detail {

/// A family of models that turn one text into another.
inline Subwords translator_family(const ConfigFields& c) {
  const auto type = c.get<std::string>("model_type");
  require(type == "t5" || type == "bart" || type == "marian", c.file(), ": the architecture ", shown(type),
          " is not supported. Those that are: t5 (with Flan-T5), bart, marian, ", names_of_stack_families());
  for (const std::string& name : architectures_of(c)) {
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    require(has("ConditionalGeneration") || !(has("For") || has("EncoderModel")), c.file(), ": the architecture ",
            shown(name), " is not supported, as it does not turn one text into another");
  }
  return setting_from_json<Subwords>(type, {}, c.file());
}

inline void resolve_aliases(ConfigFields& c, Subwords family) {
  const bool t5 = family == Subwords::t5;
  resolve_alias(c, "hidden_size", "d_model");
  resolve_alias(c, "num_attention_heads", t5 ? "num_heads" : "encoder_attention_heads");
  if (t5) resolve_alias(c, "head_dim", "d_kv");
  if (t5 || !written_before_5(c)) resolve_alias(c, "num_hidden_layers", t5 ? "num_layers" : "encoder_layers");
}

/// With tied tables, which the weights may yet overrule.
inline ModelConfig pretrained_model(ConfigFields c, Subwords family) {
  refuse_unsupported(c);
  for (const char* key : {"is_encoder_decoder", "is_causal"}) {
    require(c.get(key, true), c.file(), ": ", key, " is false, which is not supported");
  }
  resolve_aliases(c, family);
  ModelConfig model = family == Subwords::t5 ? t5_model(c) : bart_model(c, family == Subwords::marian);
  read_known_settings(model, settings_to_json(model), c.file());  // which checks their ranges
  return model;
}

/// The error for a run that would train this model, if a key that matters only to training is not supported.
inline std::string refusal_to_train(const ConfigFields& c, Subwords family) {
  for (const char* key : {"encoder_layerdrop", "decoder_layerdrop"}) {
    if (family == Subwords::t5 || !is_set(c[key])) continue;
    return concat(c.file(), ": ", key, " is ", shown(c[key]),
                  ", but training cannot skip layers at random. To train without that, set it to 0");
  }
  return {};
}

}  // namespace maskattn::detail

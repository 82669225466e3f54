// Spells out a model's stacks and its sublayers' settings, and checks that each sublayer gets what it needs.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/layers/config.hpp"
#include "maskattn/layers/sublayer_table.hpp"
#include "maskattn/models/objective.hpp"

namespace maskattn::detail {

/// The sublayers of a `Stack`. An `AnyStack` has none, and follows the config.
using StackInfo = std::span<const SublayerInfo>;

struct ResolvedConfig {
  ModelConfig config;
  bool needs_trees = false;
};

inline SublayerInfo info_of_stack(StackInfo type, const std::string& wanted, const SublayerTable& known) {
  if (type.empty()) return known.info_of_list(wanted);
  SublayerInfo all;
  Names names;
  for (const SublayerInfo& each : type) {
    all.include(each);
    names.push_back(each.name);
  }
  all.name = join_names(split_names(join_names(names)));
  return all;
}

inline std::string stacks_in_words(const std::string& first, const std::string& second) {
  return first + (second.empty() ? "" : " and ") + second;
}

inline std::string stacks_in_words(const ModelConfig& config) {
  return stacks_in_words(config.stack, config.decoder_stack);
}

/// Throws if the config names other stacks than the model has, as it can where a `Stack` has the say. A model with one
/// stack has an empty `decoder`.
inline void require_stacks(const ModelConfig& config, const std::string& stack, const std::string& decoder,
                           const SublayerTable& known) {
  const auto spelled = [](const std::string& list) { return join_names(split_stack(list)); };
  const std::string named = config.stack.given() ? config.stack.text() : stack;
  const bool names_decoder = !decoder.empty() && !config.decoder_stack.empty() && config.decoder_stack != decoder;
  const std::string named_decoder =
      names_decoder ? join_names(known.decoder_names(stack, config.decoder_stack)) : decoder;
  require((named == stack || spelled(named) == spelled(stack)) && named_decoder == decoder, "the stacks are ",
          stacks_in_words(named, named_decoder), ", but this model type has ", stacks_in_words(stack, decoder),
          ". Clear the settings stack and decoder_stack, or build the model of AnyStack");
}

/// Gives every setting of the sublayers in use a value. Those of other known sublayers are dropped.
inline ResolvedConfig with_own_settings(ModelConfig config, const SublayerInfo& used, const SublayerTable& known) {
  SublayerSettings values;
  for (const DeclaredSetting& each : used.settings) values[each.key] = each.value_in(config.sublayer_settings);
  const std::vector<DeclaredSetting> others = known.settings();
  for (const auto& given : config.sublayer_settings) {
    require(values.contains(given.first) || std::ranges::count(others, given.first, &DeclaredSetting::key) > 0,
            "there is no setting ", given.first, ": no known sublayer declares it");
  }
  config.sublayer_settings = std::move(values);
  return {std::move(config), used.needs.tree};
}

inline ResolvedConfig resolve_encoder(ModelConfig config, StackInfo stack, const SublayerTable& known) {
  const SublayerInfo used = info_of_stack(stack, config.stack, known);
  require_stacks(config, used.name, "", known);
  config.stack = used.name;
  return with_own_settings(std::move(config), used, known);
}

/// For the models that write `token::start` and `token::end` into their batches themselves.
inline void require_own_markers(const ModelConfig& config, Objective objective) {
  require(markers_of(config) == Markers{}, "settings start_token and end_token are ", config.start_token, " and ",
          config.end_token, ", as in a pretrained model, but ", in_words(objective), " needs ", token::start, " and ",
          token::end);
}

inline ResolvedConfig resolve_language_model(ModelConfig config, StackInfo stack, const SublayerTable& known) {
  const SublayerInfo used = info_of_stack(stack, config.stack, known);
  require_stacks(config, used.name, "", known);
  config.stack = used.name;
  config.decoder_stack.clear();
  config.decoder_layers = 0;
  const auto refuse = [&](bool has, const char* what) {
    require(!has, "the stack ", used.name, " has ", what,
            ", but a language model has no source, no tree and no length to go by");
  };
  refuse(has_cross(split_names(used.name)), "cross-attention");
  refuse(used.needs.whole_sentence, "a sublayer that reads the whole sentence");
  refuse(used.needs.tree, "a sublayer that reads a tree");
  return with_own_settings(std::move(config), used, known);
}

inline ResolvedConfig resolve_text_encoder(ModelConfig config, StackInfo stack, const SublayerTable& known) {
  config.decoder_stack.clear();
  config.decoder_layers = 0;
  ResolvedConfig resolved = resolve_encoder(std::move(config), stack, known);
  const std::string& used = resolved.config.stack;
  require(!has_cross(split_names(used)) && !resolved.needs_trees, "the stack ", used,
          " has cross-attention or a tree mask, but an encoder of texts has no second input and no tree");
  return resolved;
}

/// For a model that reads tokens. A language model and an encoder have only the `first` stack.
inline ResolvedConfig resolve_model(Objective objective, ModelConfig config, StackInfo first, StackInfo second,
                                    const SublayerTable& known) {
  if (is_encoder(objective)) return resolve_text_encoder(std::move(config), first, known);
  if (objective == Objective::cmlm) require_own_markers(config, objective);
  if (objective == Objective::lm) return resolve_language_model(std::move(config), first, known);

  SublayerInfo encoder = info_of_stack(first, config.stack, known);
  const std::string wanted = second.empty() ? join_names(known.decoder_names(encoder.name, config.decoder_stack)) : "";
  const SublayerInfo decoder = info_of_stack(second, wanted, known);
  require_stacks(config, encoder.name, decoder.name, known);
  config.stack = encoder.name;
  config.decoder_stack = decoder.name;
  if (config.decoder_layers == 0) config.decoder_layers = config.layers;

  require(!has_cross(split_names(encoder.name)), "the encoder's stack, ", encoder.name,
          ", has cross-attention, which belongs in the decoder");
  const auto expect = [&](bool holds, const char* fault) {
    require(holds, "the decoder's stack, ", decoder.name, ", has ", fault);
  };
  expect(has_cross(split_names(decoder.name)), "no Cross, so it could not see the source");
  expect(!decoder.needs.tree, "a tree mask, but only a source has a tree; it belongs in the encoder");
  expect(objective == Objective::cmlm || !decoder.needs.whole_sentence,
         "a sublayer that reads the whole sentence, which would reveal the future; it belongs in the encoder");
  encoder.include(decoder);
  return with_own_settings(std::move(config), encoder, known);
}

}  // namespace maskattn::detail

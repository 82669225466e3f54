// A pretrained family with one stack, which is an encoder or a language model, as tables that are read both ways.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "maskattn/pretrained/family.hpp"

namespace maskattn::detail {

/// Our name for each layer, and its place in a checkpoint. "#" stands for a block's number. An entry covers the
/// layer's weight and its bias, unless their name already ends in ".weight".
using LayerPlaces = std::vector<std::pair<std::string, TensorPlace>>;

/// What the family's class for texts, or for tokens, puts on the encoder.
struct FamilyHead {
  HeadConfig settings{.pooling = "none"};
  bool has_dense = false;  ///< As wide as the model.
  LayerPlaces layers{{"head.output", {"classifier"}}};
};

struct StackFamily {
  Subwords id;
  std::string classes;     ///< What the names of its classes in transformers begin with.
  std::string lm_class{};  ///< What follows that in the class that generates. Empty for an encoder.
  std::string root;        ///< What the names of its layers begin with, unless the model was saved without a head.

  ModelConfig model;            ///< As transformers makes it of an empty config.json.
  NamePairs keys;               ///< Our settings, and the keys of config.json that hold them.
  NamePairs aliases{};          ///< Other names for some of those keys, and the keys.
  Json fixed = Json::object();  ///< Keys that are supported with one value only.
  Names follows{};              ///< Keys that most families refuse, but that `read` looks at.

  /// For the settings that no single key holds.
  void (*read)(ModelConfig&, const ConfigFields&) = nullptr;
  Json (*write)(const ModelConfig&) = nullptr;

  LayerPlaces layers;  ///< Without the root. The first is the table of tokens.
  FamilyHead text_head{};
  FamilyHead token_head{};

  std::string name() const { return setting_to_json(id); }
  bool generates() const { return !lm_class.empty(); }
};

/// The keys that most families have for their sizes, followed by a family's `own`.
inline NamePairs with_usual_sizes(const NamePairs& own) {
  NamePairs keys{{"layers", "num_hidden_layers"},  {"dim", "hidden_size"},
                 {"heads", "num_attention_heads"}, {"ffn_dim", "intermediate_size"},
                 {"vocabulary", "vocab_size"},     {"max_positions", "max_position_embeddings"}};
  keys.insert(keys.end(), own.begin(), own.end());
  return keys;
}

/// The sublayer under which a query sees the keys within this distance, and the way back.
inline std::string band_named(Index radius) { return with_number("sman:N", radius); }
inline Index radius_of_band(const std::string& name) {
  return whole_number(name.substr(name.find(':') + 1)).value_or(0);
}

}  // namespace maskattn::detail

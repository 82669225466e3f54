// Which stored tensors transformers uses as the encoder's embeddings, the decoder's, and the output layer.
#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "maskattn/pretrained/family.hpp"

namespace maskattn::detail {

/// Their names for the tables. No layer computes with `shared`, but the others may be tied to it, and then not stored.
struct TableNames {
  std::string shared;
  std::string source;
  std::string target;
  std::string output = "lm_head.weight";

  /// `root` is what the names of all layers but the output begin with.
  explicit TableNames(const std::string& root)
      : shared(root + "shared.weight"),
        source(root + "encoder.embed_tokens.weight"),
        target(root + "decoder.embed_tokens.weight") {}

  std::array<std::string, 4> all() const { return {shared, source, target, output}; }
};

inline bool have_same_numbers(const StoredTensor& a, const StoredTensor& b) {
  return a.is(b) || (a.shape() == b.shape() && a.file->read<float>(a.name) == b.file->read<float>(b.name));
}

/// Gives each table its tensor, so that those which are tied have the same one.
///
/// transformers 4 ties what config.json says, and drops a tensor that is stored for a tied table. 5 keeps such a tensor
/// if it differs. It also ties every T5's output layer, and unties the embeddings along with any other's.
inline void tie_tables(WeightFiles& files, const TableNames& names, Subwords family, const ConfigFields& c) {
  const bool by_4 = written_before_5(c);
  const auto tie = [&](const std::string& name, const std::string& to, bool always) {
    if (!files.contains(to)) return;
    if (always || !files.contains(name) || have_same_numbers(files.at(name), files.at(to))) {
      files.set(name, files.at(to));
    }
  };
  const bool tied = c.get("tie_word_embeddings", true);
  const bool shares = family != Subwords::marian || c.get("share_encoder_decoder_embeddings", true);
  const auto fill_in = [&](const std::string& name, const std::string& from) {
    if (!files.contains(name)) tie(name, from, true);
  };
  if (shares) {
    for (const std::string& name : names.all()) fill_in(names.shared, name);
    const bool are_one = by_4 && (tied || family != Subwords::bart);
    tie(names.source, names.shared, are_one);
    tie(names.target, names.shared, are_one);
    tie(names.target, names.source, false);
  }
  const std::string& tied_to = shares ? names.shared : names.target;
  if (tied) {
    fill_in(tied_to, names.output);
    tie(names.output, tied_to, by_4);
  } else if (family == Subwords::t5 && !by_4) {
    fill_in(names.output, tied_to);
  }
}

/// Ties in our model what is one tensor in the files.
inline void follow_ties(ModelConfig& model, const WeightFiles& files, const TableNames& names) {
  const StoredTensor& source = files.at(names.source);
  model.tie_embeddings = source.is(files.at(names.target));
  model.tie_output = model.tie_embeddings && source.is(files.at(names.output));
}

inline void place_tables(TensorPlaces& places, const ModelConfig& model, const TableNames& names) {
  if (model.tie_embeddings) {
    places["embedding.weight"] = {names.source};
  } else {
    places["source_embedding.weight"] = {names.source};
    places["target_embedding.weight"] = {names.target};
  }
  if (!model.tie_embeddings || !model.tie_output) places["output.weight"] = {names.output};
}

}  // namespace maskattn::detail

// What the export of every family needs: its files, a check of its settings, and its tensors in their places.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <ostream>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/pretrained/family.hpp"

namespace maskattn::detail {

/// By their paths within the folder.
struct ExportedFolder {
  std::map<std::string, std::string> files{};
  std::map<std::string, SafetensorsWriter> weights{};

  void add(const std::string& name, const Json& json) { files[name] = json.dump(2) + '\n'; }

  void write(const std::filesystem::path& folder) const {
    const auto prepared = [&](const std::string& name) {
      create_folder((folder / name).parent_path());
      return folder / name;
    };
    for (const auto& [name, tensors] : weights) tensors.save(prepared(name));
    for (const auto& file : files)
      write_atomically(prepared(file.first), [&](std::ostream& out) { out << file.second; });
  }
};

/// Throws if `read_back`, which transformers would make of the exported config.json, computes something else than
/// `model`. Settings that matter only to training or to other stacks may always differ.
inline void require_same_settings(const ModelConfig& model, const ModelConfig& read_back, Subwords family,
                                  std::set<std::string> may_differ) {
  may_differ.insert({"dropout", "attention_dropout", "inner_dropout", "final_dropout", "reach", "ccan_window"});
  const auto key_heads = [](const ModelConfig& each) { return each.key_heads > 0 ? each.key_heads : each.heads; };
  if (key_heads(model) == key_heads(read_back)) may_differ.insert("key_heads");
  if (model.head_width() == read_back.head_width()) may_differ.insert("head_dim");

  const Json theirs = settings_to_json(read_back);
  const Json ours = settings_to_json(model);
  for (const auto& item : theirs.items()) {
    require(may_differ.contains(item.key()) || ours.at(item.key()) == item.value(), "setting ", item.key(), " is ",
            ours.at(item.key()), ", but every ", names(family).at(static_cast<std::size_t>(family)),
            " that transformers ", item.key() == "tie_embeddings" ? "4 " : "", "loads has ", item.value());
  }
}

/// Our parameters that make up one stored tensor, each with its place in that.
using TensorParts = std::vector<std::pair<std::string, TensorPlace>>;

/// Adds that tensor to `theirs` as F32, with zeros for the rows that no part fills. It copies only if it must.
inline void export_tensor(const SafetensorsWriter& ours, const TensorParts& parts, SafetensorsWriter& theirs,
                          double factor = 1) {
  const TensorPlace& whole = parts.front().second;
  const auto& first = Access::state(ours, parts.front().first);
  const Shape shape(std::vector<Index>(first.entry.shape.begin(), first.entry.shape.end()));
  const Shape stored = whole.stored_shape(shape);
  const std::vector<std::int64_t> sizes(stored.sizes().begin(), stored.sizes().end());
  const bool is_float = first.entry.dtype == "F32";
  if (is_float && factor == 1 && stored.size() == shape.size() && !whole.transposed) {
    const std::span<const float> values(reinterpret_cast<const float*>(first.bytes.data()), shape.size());
    theirs.add_shared(whole.name, sizes, values, first.owner);
    return;
  }
  std::vector<float> copy(stored.size());
  const Index width = shape.size() / shape[0];
  for (const auto& [name, place] : parts) {
    const auto* bytes = Access::state(ours, name).bytes.data();
    for (Index i = 0; i < shape.size(); ++i) {
      const double x = is_float ? reinterpret_cast<const float*>(bytes)[i] : reinterpret_cast<const double*>(bytes)[i];
      const Index row = place.start(shape[0]) + i / width;
      copy[place.transposed ? i % width * stored[1] + row : row * width + i % width] = static_cast<float>(factor * x);
    }
  }
  theirs.add(whole.name, sizes, std::move(copy));
}

inline void export_tensor(const SafetensorsWriter& ours, const std::string& name, SafetensorsWriter& theirs,
                          const TensorPlace& place, double factor = 1) {
  export_tensor(ours, {{name, place}}, theirs, factor);
}

}  // namespace maskattn::detail

// Merges a LoRA adapter (Hu et al. 2021) into a checkpoint as it is read: each matrix W becomes W + scale B A.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>
#include <numeric>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/pretrained/adapter_config.hpp"
#include "maskattn/pretrained/token_tables.hpp"

namespace maskattn::detail {

inline HostTensor transposed(const HostTensor& matrix) {
  const Index rows = matrix.shape[0];
  const Index cols = matrix.shape[1];
  HostTensor result{{cols, rows}, matrix.values};
  for (Index i = 0; i < rows * cols; ++i) result.values[i % cols * rows + i / cols] = matrix.values[i];
  return result;
}

/// sum += scale left right
inline void add_product(HostTensor& sum, double scale, const HostTensor& left, const HostTensor& right) {
  const Index inner = right.shape[0];
  const Index cols = right.shape[1];
  for (Index i = 0; i < left.shape.size(); ++i) {
    const double factor = scale * left.values[i];
    const auto to = std::span(sum.values).subspan(i / inner * cols, cols);
    const auto from = std::span(right.values).subspan(i % inner * cols, cols);
    for (Index col = 0; col < cols; ++col) to[col] += factor * from[col];
  }
}

/// DoRA (Liu et al. 2024) learns each row's length apart from its direction.
inline void set_row_lengths(HostTensor& matrix, const HostTensor& lengths) {
  for (Index i = 0; i < matrix.shape[0]; ++i) {
    const auto row = std::span(matrix.values).subspan(i * matrix.shape[1], matrix.shape[1]);
    const double factor = lengths.values[i] / std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
    for (double& value : row) value *= factor;
  }
}

/// The result computes what peft does with the adapter attached. So an update of a table unties it from the others.
class AdapterMerger {
 public:
  static void merge(const AdapterConfig& config, const std::filesystem::path& folder, WeightFiles& base,
                    const TableNames& tables) {
    require(file_exists(folder / file_name) || !file_exists(folder / "adapter_model.bin"), folder.string(),
            ": has its adapter only as adapter_model.bin, a Python pickle, and maskattn reads safetensors. In peft, "
            "save_pretrained writes an adapter that way");
    AdapterMerger merger(config, folder, base, tables);
    const Names names = merger.adapter_.names();
    for (const std::string& name : names) {
      if (name.find(".lora_") == std::string::npos) merger.replace(name);
    }
    for (const std::string& name : names) {
      if (name.ends_with(".lora_A.weight")) merger.update_linear(name.substr(0, name.rfind(".lora_")));
      if (name.ends_with(".lora_embedding_A")) merger.update_embedding(name.substr(0, name.rfind(".lora_")));
    }
    for (const std::string& name : names) {
      require(merger.used_.contains(name), merger.adapter_.name(), ": tensor '", name,
              "' has no place in the adapter that adapter_config.json describes");
    }
  }

 private:
  static constexpr const char* file_name = "adapter_model.safetensors";

  AdapterMerger(const AdapterConfig& config, const std::filesystem::path& folder, WeightFiles& base, TableNames tables)
      : config_(config), adapter_(folder, file_name), base_(base), tables_(std::move(tables)) {}

  /// The base model's name for what the adapter stores under this one.
  std::string in_base(const std::string& name) const {
    std::string own = replace_all(replace_all(name, "base_model.model.", ""), ".base_layer.", ".");
    if (own.starts_with("model.") && !tables_.shared.starts_with("model.")) own.erase(0, own.find('.') + 1);
    require(base_.contains(own), adapter_.name(), ": is for another model, as ", base_.name(), " has no tensor '", own,
            "'");
    require(!config_.ties_tables() || std::ranges::count(tables_.all(), own) == 0, config_.file(),
            ": ensure_weight_tying is true and the adapter changes '", own, "', which is not supported");
    return own;
  }

  /// A bias or a whole layer that was trained. Unless that is a copy, the tables that are tied to it change with it.
  void replace(const std::string& name) {
    const std::string own = in_base(name);
    const StoredTensor old = base_.at(own);
    base_.set(own, adapter_.at(name));
    used_.insert(name);
    if (config_.copies(own.substr(0, own.rfind('.')))) return;
    for (const std::string& table : tables_.all()) {
      if (base_.contains(table) && base_.at(table).is(old)) base_.set(table, adapter_.at(name));
    }
  }

  /// `layer` is a module's name as the adapter's tensors have it.
  void update_linear(const std::string& layer) {
    const auto [weight, module, shape, rank, scale] = target(layer);
    const StoredTensor a = take(layer + ".lora_A.weight", {rank, shape[1]});
    const StoredTensor b = take(layer + ".lora_B.weight", {shape[0], rank});
    base_.edit(weight, [a, b, by = scale](HostTensor& w) { add_product(w, by, b.read(), a.read()); });
    if (config_.uses_dora()) {
      const StoredTensor lengths = take(layer + ".lora_magnitude_vector", {shape[0]});
      base_.edit(weight, [lengths](HostTensor& w) { set_row_lengths(w, lengths.read()); });
    }
    if (config_.biases_updates()) {
      const std::string bias = replace_all(weight, ".weight", ".bias");
      require(base_.contains(bias) && base_.at(bias).shape() == Shape{shape[0]}, config_.file(),
              ": lora_bias is true, but ", module, " has no bias to add that to");
      const StoredTensor shift = take(layer + ".lora_B.bias", {shape[0]});
      base_.edit(bias, [shift, by = scale](HostTensor& sum) {
        add_product(sum, by, {{sum.shape[0], 1}, shift.read().values}, {{1, 1}, {1.0}});
      });
    }
  }

  /// A table is [tokens, dim], so it gets the transposed product.
  void update_embedding(const std::string& layer) {
    const auto [weight, module, shape, rank, scale] = target(layer);
    require(!config_.uses_dora(), config_.file(), ": use_dora is not supported on an embedding, such as ", module);
    const StoredTensor a = take(layer + ".lora_embedding_A", {rank, shape[0]});
    const StoredTensor b = take(layer + ".lora_embedding_B", {shape[1], rank});
    base_.edit(weight,
               [a, b, by = scale](HostTensor& w) { add_product(w, by, transposed(a.read()), transposed(b.read())); });
  }

  struct Target {
    std::string weight;
    std::string module;
    Shape shape;
    Index rank;
    double scale;
  };

  /// peft would drop an update that its config does not choose, which is never what its author meant.
  Target target(const std::string& layer) const {
    const std::string weight = in_base(layer + ".weight");
    const std::string module = replace_all(layer, "base_model.model.", "");
    const Shape shape = base_.at(weight).shape();
    require(shape.rank() == 2 && config_.targets(module), adapter_.name(), ": updates ", module,
            ", which is no matrix that target_modules, exclude_modules and layers_to_transform choose");
    require(config_.rank(module) > 0, config_.file(), ": r or rank_pattern gives ", module, " a rank below 1");
    return {weight, module, shape, config_.rank(module), config_.scale(module)};
  }

  StoredTensor take(const std::string& name, const Shape& wanted) {
    const StoredTensor& tensor = adapter_.at(name);
    require(tensor.shape() == wanted, adapter_.name(), ": tensor '", name, "' has shape ", tensor.shape(),
            ", but the base model, r and rank_pattern need ", wanted);
    used_.insert(name);
    return tensor;
  }

  const AdapterConfig& config_;
  WeightFiles adapter_;
  WeightFiles& base_;
  TableNames tables_;
  std::set<std::string> used_;
};

}  // namespace maskattn::detail

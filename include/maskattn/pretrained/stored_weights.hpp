// A model's weights on disk, in one safetensors file or in shards, by the names that our parameters have.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "maskattn/autodiff/parameter.hpp"
#include "maskattn/files/tensors.hpp"
#include "maskattn/layers/names.hpp"
#include "maskattn/text/settings.hpp"

namespace maskattn::detail {

inline constexpr const char* weights_file = "model.safetensors";

class WeightFiles {
 public:
  explicit WeightFiles(const std::filesystem::path& folder) {
    const auto has = [&](const std::string& file) {
      std::error_code ignored;
      return std::filesystem::exists(folder / file, ignored);
    };
    const std::string index = concat(weights_file, ".index.json");
    if (!has(weights_file) && has(index)) {
      open_shards(folder / index);
      return;
    }
    for (const char* other :
         {"pytorch_model.bin", "pytorch_model.bin.index.json", "tf_model.h5", "flax_model.msgpack"}) {
      require(has(weights_file) || !has(other), folder.string(), ": has its weights only as ", other,
              std::string_view(other).starts_with("pytorch") ? ", a Python pickle" : "",
              ", and maskattn reads safetensors. In transformers, save_pretrained writes a model that way");
    }
    open_single(std::make_shared<const TensorFile>(folder / weights_file));
  }

  explicit WeightFiles(const std::shared_ptr<const TensorFile>& file) { open_single(file); }

  /// Of the file, or of the shards' index.
  const std::string& name() const { return name_; }
  const Metadata& metadata() const { return metadata_; }

  Names names() const {
    Names all;
    for (const auto& entry : holders_) all.push_back(entry.first);
    return all;
  }

  double count_numbers() const {
    double total = 0;
    for (const auto& [tensor, file] : holders_) {
      total += std::accumulate(file->shape(tensor).begin(), file->shape(tensor).end(), 1.0, std::multiplies<>());
    }
    return total;
  }

  /// Null if there is no such tensor.
  const TensorFile* holder(const std::string& tensor) const {
    return holders_.contains(tensor) ? holders_.at(tensor).get() : nullptr;
  }

 private:
  using Files = std::map<std::string, std::shared_ptr<const TensorFile>>;

  void open_single(const std::shared_ptr<const TensorFile>& file) {
    name_ = file->name();
    metadata_ = file->metadata();
    for (const std::string& tensor : file->names()) holders_[tensor] = file;
  }

  void open_shards(const std::filesystem::path& index) {
    name_ = index.string();
    const Json map = read_json_object(index).value("weight_map", Json());
    require(map.is_object(), name_, ": has no weight_map");
    Files shards;
    for (const auto& item : map.items()) {
      const std::string shard = item.value().is_string() ? item.value().get<std::string>() : "";
      require(!shard.empty() && std::filesystem::path(shard).filename() == shard, name_, ": tensor '", item.key(),
              "' is in ", shown(item.value()), ", which is not the name of a file in this folder");
      if (!shards.contains(shard)) shards[shard] = std::make_shared<const TensorFile>(index.parent_path() / shard);
      holders_[item.key()] = shards[shard];
    }
  }

  std::string name_;
  Metadata metadata_;
  Files holders_;  ///< By tensor.
};

/// Where a tensor is stored.
struct TensorPlace {
  Names names{};              ///< The first that the files have.
  Index first_row = 0;        ///< Those before it are not ours.
  bool optional_row = false;  ///< A vector that is stored as [1, n], and is zero if absent.
};

using TensorPlaces = std::map<std::string, TensorPlace>;

class StoredWeights {
 public:
  StoredWeights(WeightFiles files, TensorPlaces places) : files_(std::move(files)), places_(std::move(places)) {}

  /// Of files that use our names.
  explicit StoredWeights(WeightFiles files) : files_(std::move(files)) {
    for (const std::string& name : files_.names()) places_[name] = {{name}};
  }

  const WeightFiles& files() const { return files_; }
  const TensorPlaces& places() const { return places_; }

  /// Gives each parameter the tensor whose name is at its place in `names`, or leaves it as it is for an empty name.
  /// The parameters take over the tensors' memory, so the model must be new.
  template <Backend B>
  void fill(const Parameters<B>& parameters, const Names& names) const {
    std::vector<TensorFile::Wanted> wanted;
    std::vector<std::size_t> owners;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (names[i].empty()) continue;
      if (const auto stored = find(names[i], parameters[i].shape())) {
        wanted.push_back(*stored);
        owners.push_back(i);
      } else {
        parameters[i].assign(0);
      }
    }
    TensorFile::read_tensors<B>(wanted, [&](std::size_t k, const Tensor<B>& stored) {
      const Parameter<B>& parameter = parameters[owners[k]];
      const Index first_row = place_of(names[owners[k]]).first_row;
      const Tensor<B> ours = first_row == 0 ? stored : stored.slice(0, first_row, parameter.shape()[0]);
      Access::state(parameter)->adopt(ours.reshape(parameter.shape()));
    });
  }

 private:
  TensorPlace place_of(const std::string& name) const {
    return places_.contains(name) ? places_.at(name) : TensorPlace{{name}};
  }

  /// The stored tensor that holds a parameter of this name and shape. Nothing for an optional one that is absent.
  std::optional<TensorFile::Wanted> find(const std::string& name, Shape shape) const {
    const TensorPlace place = place_of(name);
    if (place.optional_row) shape = {1, shape.size()};
    if (place.first_row > 0) shape = shape.with(0, place.first_row + shape[0]);
    for (const std::string& stored : place.names) {
      if (const TensorFile* file = files_.holder(stored)) return TensorFile::Wanted{file, stored, shape};
    }
    require(place.optional_row, files_.name(), ": has no tensor '", place.names.front(), "'");
    return std::nullopt;
  }

  WeightFiles files_;
  TensorPlaces places_;
};

}  // namespace maskattn::detail

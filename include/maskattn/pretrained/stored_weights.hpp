// A model's weights on disk, in one safetensors file or in shards, by the names that our parameters have.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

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
    const auto file = std::make_shared<const TensorFile>(folder / weights_file);
    name_ = file->name();
    metadata_ = file->metadata();
    for (const std::string& tensor : file->names()) holders_[tensor] = file;
  }

  /// Of the file, or of the shards' index.
  const std::string& name() const { return name_; }
  const std::map<std::string, std::string>& metadata() const { return metadata_; }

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
  std::map<std::string, std::string> metadata_;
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

  /// Mapped into memory if the backend can read it there as it is.
  template <Backend B>
  Tensor<B> tensor(const std::string& name, const Shape& shape) const {
    const TensorPlace place = places_.contains(name) ? places_.at(name) : TensorPlace{{name}};
    for (const std::string& stored : place.names) {
      const TensorFile* file = files_.holder(stored);
      if (file == nullptr) continue;
      if (place.optional_row) return file->mapped<B>(stored, {1, shape.size()}).reshape(shape);
      if (place.first_row == 0) return file->mapped<B>(stored, shape);
      return file->mapped<B>(stored, shape.with(0, place.first_row + shape[0])).slice(0, place.first_row, shape[0]);
    }
    require(place.optional_row, files_.name(), ": has no tensor '", place.names.front(), "'");
    return Tensor<B>::zeros(shape);
  }

 private:
  WeightFiles files_;
  TensorPlaces places_;
};

}  // namespace maskattn::detail

// The tensors of a checkpoint by their stored names, from one safetensors file or from shards.
#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/files/tensors.hpp"
#include "maskattn/layers/names.hpp"
#include "maskattn/text/json.hpp"

namespace maskattn::detail {

inline constexpr const char* weights_file = "model.safetensors";

/// Numbers in row-major order, on their way from a file to a parameter.
struct HostTensor {
  Shape shape{};
  std::vector<double> values{};
};

/// A tensor that has not been read yet.
struct StoredTensor {
  std::shared_ptr<const TensorFile> file{};               ///< Null if the edits make it from nothing.
  std::string name{};                                     ///< In that file.
  std::vector<std::function<void(HostTensor&)>> edits{};  ///< Applied in turn once it is read.

  /// Before the edits.
  Shape shape() const { return file ? file->shape_of(name) : Shape(); }

  /// Whether all its numbers are known to be bf16.
  bool in_bf16() const { return edits.empty() && file->in_bf16(name); }

  HostTensor read() const {
    HostTensor tensor{shape(), file ? file->read<double>(name) : std::vector<double>()};
    for (const auto& edit : edits) edit(tensor);
    return tensor;
  }

  /// Whether the two are one tensor of one file, unedited.
  bool is(const StoredTensor& other) const {
    return file == other.file && name == other.name && edits.empty() && other.edits.empty();
  }
};

class WeightFiles {
 public:
  /// model.safetensors, or else the shards that its index lists.
  explicit WeightFiles(const std::filesystem::path& folder) {
    const std::string found = main_file(folder);
    require(found.empty() || found.starts_with(weights_file), folder.string(), ": has its weights only as ", found,
            found.starts_with("pytorch") ? ", a Python pickle" : "",
            ", and maskattn reads safetensors. In transformers, save_pretrained writes a model that way");
    open(folder / (found.empty() ? weights_file : found));
  }

  /// A file of tensors, or an index of shards, by another name.
  WeightFiles(const std::filesystem::path& folder, const std::string& file) { open(folder / file); }

  explicit WeightFiles(const std::shared_ptr<const TensorFile>& file) { open_single(file); }

  /// The name of the file with a folder's weights, in any format. Empty if there is none.
  static std::string main_file(const std::filesystem::path& folder) {
    for (const char* file : {weights_file, "model.safetensors.index.json", "pytorch_model.bin",
                             "pytorch_model.bin.index.json", "tf_model.h5", "flax_model.msgpack"}) {
      if (file_exists(folder / file)) return file;
    }
    return {};
  }

  /// Of the file, or of the shards' index.
  const std::string& name() const { return name_; }
  const Metadata& metadata() const { return metadata_; }

  Names names() const {
    Names all;
    for (const auto& entry : tensors_) all.push_back(entry.first);
    return all;
  }

  double count_numbers() const {
    double total = 0;
    for (const auto& [key, tensor] : tensors_) {
      if (!tensor.file) continue;
      const auto& sizes = tensor.file->shape(tensor.name);
      total += std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies<>());
    }
    return total;
  }

  bool contains(const std::string& tensor) const { return tensors_.contains(tensor); }

  const StoredTensor& at(const std::string& tensor) const {
    require(contains(tensor), name_, ": has no tensor '", tensor, "'");
    return tensors_.at(tensor);
  }

  /// Adds or replaces a tensor. Neither this nor `edit` writes to the files.
  void set(const std::string& tensor, StoredTensor stored) { tensors_[tensor] = std::move(stored); }

  void edit(const std::string& tensor, std::function<void(HostTensor&)> change) {
    StoredTensor edited = at(tensor);
    edited.edits.push_back(std::move(change));
    set(tensor, std::move(edited));
  }

 private:
  void open(const std::filesystem::path& file) {
    if (file.extension() == ".json") {
      open_shards(file);
    } else {
      open_single(std::make_shared<const TensorFile>(file));
    }
  }

  void open_single(const std::shared_ptr<const TensorFile>& file) {
    name_ = file->name();
    metadata_ = file->metadata();
    for (const std::string& tensor : file->names()) set(tensor, {file, tensor});
  }

  void open_shards(const std::filesystem::path& index) {
    name_ = index.string();
    const Json map = read_json_object(index).value("weight_map", Json());
    require(map.is_object(), name_, ": has no weight_map");
    std::map<std::string, std::shared_ptr<const TensorFile>> shards;
    for (const auto& item : map.items()) {
      const std::string shard = item.value().is_string() ? item.value().get<std::string>() : "";
      require(!shard.empty() && std::filesystem::path(shard).filename() == shard, name_, ": tensor '", item.key(),
              "' is in ", shown(item.value()), ", which is not the name of a file in this folder");
      if (!shards.contains(shard)) shards[shard] = std::make_shared<const TensorFile>(index.parent_path() / shard);
      set(item.key(), {shards[shard], item.key()});
    }
  }

  std::string name_;
  Metadata metadata_;
  std::map<std::string, StoredTensor> tensors_;
};

}  // namespace maskattn::detail

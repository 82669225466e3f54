// A model of ours on disk: a folder with its settings, its weights and its vocabulary.
#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "maskattn/files/folder_writer.hpp"
#include "maskattn/models/objective.hpp"
#include "maskattn/pipeline/provenance.hpp"
#include "maskattn/pretrained/stored_weights.hpp"
#include "maskattn/tokenizers/vocabulary.hpp"

namespace maskattn::detail {

class ModelFolder {
 public:
  /// What config.json holds besides its version.
  struct Settings {
    Objective kind;
    Json others;
    std::map<std::string, std::string> tasks{};  ///< The settings of each, as JSON.
  };

  /// Rises whenever an older library would misread a folder.
  static constexpr int format_version = 1;

  explicit ModelFolder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path config() const { return path_ / "config.json"; }
  std::filesystem::path weights() const { return path_ / weights_file; }
  std::filesystem::path vocabulary() const { return path_ / own_vocabulary_file; }
  std::filesystem::path training_state() const { return path_ / "state.safetensors"; }
  std::filesystem::path pending_run() const { return path_ / "pending-run.json"; }
  std::filesystem::path log() const { return path_ / "log.jsonl"; }
  std::filesystem::path cache() const { return path_ / "cache"; }

  /// Whether a run has saved here.
  bool has_checkpoint() const {
    std::error_code ignored = finish_save(path_);
    return std::filesystem::exists(training_state(), ignored);
  }

  Json read_config() const {
    std::error_code ignored;
    require(std::filesystem::is_directory(path_, ignored), path_.string(),
            std::filesystem::exists(path_, ignored) ? ": is a file" : ": no such folder", ". A model is a folder");
    ignored =
        finish_save(path_);  // where it may not write, each file is still whole, and is checked against the others
    require(std::filesystem::exists(config(), ignored), path_.string(), ": not a model, as it has no config.json");
    return read_json_object(config());
  }

  Settings settings_of(const Json& json) const {
    require(json.contains("format_version"), config().string(),
            ": has no format_version, so maskattn did not write it, and no model_type, as a Hugging Face model has");
    const auto version = setting_from_json<Index>(json["format_version"], {"format_version", ""}, config().string());
    require(version <= format_version, config().string(), ": has format version ", version,
            ", but this maskattn reads up to ", format_version, ". Use a newer one");
    return {kind_of(json, config()), without_header(json), tasks_of(json)};
  }

  static Objective kind_of(const Json& json, const std::filesystem::path& file) {
    const Json kind = json.value("kind", Json());
    const auto known = std::ranges::find(kinds, kind.is_string() ? kind.get<std::string>() : "") - kinds.begin();
    require(known < std::ssize(kinds), file.string(), ": its kind is ", shown(kind),
            ", not seq2seq, cmlm, lm, embedder, classifier or tagger");
    return static_cast<Objective>(known);
  }

  /// Lets a saved config.json serve as a file of settings.
  static Json without_header(Json json) {
    json.erase("format_version");
    json.erase("kind");
    json.erase("tasks");
    return json;
  }

  /// This folder is one that a `FolderWriter` stages.
  void write(const Settings& settings, const ModelConfig& model, const Vocabulary& words,
             FunctionRef<void(SafetensorsWriter&)> add_weights) const {
    SafetensorsWriter file;
    for (const auto& [key, value] : provenance_of(model, words)) file.set_metadata(key, value);
    add_weights(file);
    Json json{{"format_version", format_version}, {"kind", kinds.at(static_cast<std::size_t>(settings.kind))}};
    json.update(settings.others);
    for (const auto& [name, own] : settings.tasks) json["tasks"][name] = parse_json(own, name);
    if (words.family()) json["subwords"] = setting_to_json(*words.family());

    file.save(weights());  // first, as it is the likeliest not to fit
    for (const auto& each : words.files())
      write_atomically(path_ / each.first, [&](std::ostream& out) { out << each.second; });
    write_atomically(config(), [&](std::ostream& out) { out << json.dump(2) << '\n'; });
  }

 private:
  std::map<std::string, std::string> tasks_of(const Json& json) const {
    const Json listed = json.value("tasks", Json::object());
    const bool well_formed = listed.is_object() && std::ranges::all_of(listed, std::mem_fn(&Json::is_object));
    require(well_formed, config().string(), ": tasks must hold an object of settings for each name");
    std::map<std::string, std::string> tasks;
    for (const auto& task : listed.items()) tasks[task.key()] = task.value().dump();
    return tasks;
  }

  /// By `Objective`.
  static constexpr auto kinds =
      std::to_array<std::string_view>({"seq2seq", "cmlm", "lm", "embedder", "classifier", "tagger"});

  std::filesystem::path path_;
};

}  // namespace maskattn::detail

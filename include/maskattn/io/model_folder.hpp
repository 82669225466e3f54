// A model on disk: a folder with its settings, its weights and its vocabulary.
#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "maskattn/autodiff/parameter.hpp"
#include "maskattn/io/settings.hpp"
#include "maskattn/io/tensors.hpp"
#include "maskattn/models/objective.hpp"
#include "maskattn/text/vocabulary.hpp"

namespace maskattn::detail {

class ModelFolder {
 public:
  /// What config.json holds besides its version.
  struct Settings {
    Objective kind;
    Json others;
  };

  /// Rises whenever an older library would misread a folder.
  static constexpr int format_version = 1;

  explicit ModelFolder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path config() const { return path_ / "config.json"; }
  std::filesystem::path weights() const { return path_ / "model.safetensors"; }
  std::filesystem::path vocabulary() const { return path_ / "vocabulary.model"; }
  std::filesystem::path training_state() const { return path_ / "state.safetensors"; }
  std::filesystem::path log() const { return path_ / "log.jsonl"; }

  void create() const {
    std::error_code error;
    std::filesystem::create_directories(path_, error);
    require(!error, path_.string(), ": cannot create the folder: ", error.message());
  }

  Settings read_settings() const {
    std::error_code ignored;
    require(std::filesystem::is_directory(path_, ignored), path_.string(), ": no such folder. A model is a folder");
    require(std::filesystem::exists(config(), ignored), path_.string(), ": not a model, as it has no config.json");
    const Json json = read_json_object(config());
    const Json version = json.value("format_version", Json());
    require(version.is_number_unsigned(), config().string(), ": has no format_version, so maskattn did not write it");
    require(version <= format_version, config().string(), ": has format version ", version,
            ", but this maskattn reads up to ", format_version, ". Use a newer one");
    return {kind_of(json, config()), without_header(json)};
  }

  static Objective kind_of(const Json& json, const std::filesystem::path& file) {
    const Json kind = json.value("kind", Json());
    const auto known = std::ranges::find(kinds, kind.is_string() ? kind.get<std::string>() : "") - kinds.begin();
    require(known < std::ssize(kinds), file.string(), ": its kind is ", shown(kind), ", not seq2seq, cmlm or lm");
    return static_cast<Objective>(known);
  }

  /// Lets a saved config.json serve as a file of settings.
  static Json without_header(Json json) {
    json.erase("format_version");
    json.erase("kind");
    return json;
  }

  enum class Match { all, common };

  /// With `Match::common`, only the tensors that both the file and the model have. Returns the names of the others.
  template <Backend B>
  std::vector<std::string> read_weights(const Parameters<B>& parameters, const Vocabulary& words,
                                        Match match = Match::all) const {
    const TensorFile file(weights());
    const auto stored = file.metadata().find(vocabulary_key);  // which a tool that rewrites the file may drop
    require(stored == file.metadata().end() || stored->second == words.fingerprint(), vocabulary().string(),
            ": not the vocabulary that ", file.name(), " was trained with");
    std::vector<std::string> unmatched;
    for (const std::string& name : file.names()) {
      if (std::ranges::count(parameters, name, &Parameter<B>::name) > 0) continue;
      require(match == Match::common, file.name(), ": tensor '", name,
              "' has no place in the model that config.json describes");
      unmatched.push_back(name);
    }
    for (const Parameter<B>& parameter : parameters) {
      if (match == Match::common && !file.contains(parameter.name())) {
        unmatched.push_back(parameter.name());
      } else {
        parameter.assign(file.tensor<B>(parameter.name(), parameter.shape()));
      }
    }
    return unmatched;
  }

  /// `values` are what to store for each of the parameters. Each file is replaced in one step.
  template <Backend B>
  void write(const Settings& settings, const Vocabulary& words, const Parameters<B>& parameters,
             std::span<const Tensor<B>> values) const {
    SafetensorsWriter file;
    file.set_metadata(vocabulary_key, words.fingerprint());
    for (std::size_t i = 0; i < parameters.size(); ++i) add_tensor(file, parameters[i].name(), values[i]);
    Json json{{"format_version", format_version}, {"kind", kinds.at(static_cast<std::size_t>(settings.kind))}};
    json.update(settings.others);

    create();
    file.save(weights());  // first, as it is the likeliest not to fit
    write_atomically(vocabulary(), [&](std::ostream& out) { out << words.bytes(); });
    write_atomically(config(), [&](std::ostream& out) { out << json.dump(2) << '\n'; });
  }

 private:
  static constexpr auto kinds = std::to_array<std::string_view>({"seq2seq", "cmlm", "lm"});  ///< By `Objective`.
  static constexpr const char* vocabulary_key = "vocabulary_fingerprint";

  std::filesystem::path path_;
};

}  // namespace maskattn::detail

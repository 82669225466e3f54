// A model to read, from a folder of ours or from one of Hugging Face's. Past this point both look the same.
#pragma once

#include <cmath>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "maskattn/pipeline/model_folder.hpp"
#include "maskattn/pipeline/recipe.hpp"
#include "maskattn/pipeline/token_model.hpp"
#include "maskattn/pretrained/folder.hpp"
#include "maskattn/pretrained/tokenizer_files.hpp"

namespace maskattn::detail {

struct WeightReading {
  bool all = true;                              ///< Otherwise only the tensors that both the files and the model have.
  const char* model = "config.json describes";  ///< For an error: "the model that ..."
  /// A parameter's name in the files, or nothing for one that is to stay as it is.
  std::function<std::optional<std::string>(const std::string&)> stored_name = [](const std::string& name) {
    return name;
  };
  std::optional<std::string> replaced{};  ///< Tensors whose names begin so are left unread.
  std::optional<Precision> panels{};      ///< As for `StoredWeights::fill`.
};

class SavedModel {
 public:
  /// `name` is a folder's path or a hub name. The weights are left to be read later.
  explicit SavedModel(const std::filesystem::path& name) : given_(find_model(name)), folder_(base_folder(given_)) {
    const Json json = folder_.read_config();
    if (json.contains("model_type") && !json.contains("format_version")) {
      pretrained_ = read_pretrained_folder(json, folder_.path(), given_);
      settings_ = {pretrained_->objective, pretrained_->settings, pretrained_->tasks};
    } else {
      settings_ = folder_.settings_of(json);
      Recipe all;
      read_settings(all, settings(), where());  // which names a key that is no setting
    }
  }

  /// What an error about the settings begins with.
  std::string where() const { return folder_.config().string(); }
  Objective kind() const { return settings_.kind; }
  const Json& settings() const { return settings_.others; }

  /// As `AnyModel::tasks`.
  const std::map<std::string, std::string>& tasks() const { return settings_.tasks; }

  /// Nothing for a folder of ours, even if its model began as a pretrained one.
  const std::optional<PretrainedFolder>& pretrained() const { return pretrained_; }

  ModelConfig model_config() const {
    ModelConfig config;
    read_known_settings(config, settings(), where());
    return config;
  }

  Vocabulary vocabulary() const {
    const auto kind = setting_from_json<Subwords>(settings().value("subwords", Json("bpe")), {"subwords", ""}, where());
    const ModelConfig config = model_config();
    if (is_pretrained(kind)) {
      const std::filesystem::path& folder = pretrained_ ? pretrained_->tokenizer : folder_.path();
      return Access::make<Vocabulary>(TokenizerReader::read(folder, kind, static_cast<int>(config.vocabulary)));
    }
    Vocabulary own = Vocabulary::load(folder_.vocabulary());
    require(own.size() == config.vocabulary, folder_.vocabulary().string(), ": has ", own.size(),
            " entries, but the model has ", config.vocabulary);
    return own;
  }

  /// Throws if the settings describe far more than the files hold, before memory is taken for it. The files are
  /// the weights, unless others are given.
  void check_size(const std::optional<WeightFiles>& others = std::nullopt) const {
    const ModelConfig config = model_config();
    try {
      config.check();
    } catch (const Error& error) {
      fail(where(), ": ", error.what());
    }
    constexpr double harmless = 1e8;
    if (config.rough_size() < harmless) return;
    const WeightFiles files = others ? *others : open_weights().files();
    require(config.rough_size() <= 8 * files.count_numbers(), where(), ": describes a model of about ",
            std::llround(config.rough_size()), " weights, but ", files.name(), " has ",
            std::llround(files.count_numbers()));
  }

  StoredWeights open_weights() const {
    return pretrained_ ? pretrained_->weights : StoredWeights(WeightFiles(folder_.path()));
  }

  /// Throws if `files` were trained with another vocabulary. Returns a warning for each setting of the model that has
  /// been edited since.
  Names check_provenance(const WeightFiles& files, const Vocabulary& words) const {
    check_vocabulary(files.metadata(), files.name(), words, folder_.path());
    Names edits = edited_settings(files.metadata(), files.name(), model_config());
    for (std::string& edit : edits) edit.insert(0, where() + ": ");
    return edits;
  }

 private:
  std::filesystem::path given_;
  ModelFolder folder_;  ///< The same, or the base model's if that holds an adapter alone.
  ModelFolder::Settings settings_{};
  std::optional<PretrainedFolder> pretrained_;
};

/// For a new model. Returns the names that only it or only the files have.
inline Names read_weights(TokenModel& model, const StoredWeights& weights, const WeightReading& how = {}) {
  const auto parameters = model.parameters();
  Names names;
  const auto is_replaced = [&](const std::string& name) { return how.replaced && name.starts_with(*how.replaced); };
  for (const auto& parameter : parameters) {
    names.push_back(is_replaced(parameter.name) ? "" : how.stored_name(parameter.name).value_or(""));
  }
  const std::set<std::string> wanted(names.begin(), names.end());
  Names unmatched;
  for (const auto& [name, place] : weights.places()) {
    if (wanted.contains(name) || is_replaced(name) || !weights.files().contains(place.name)) continue;
    require(!how.all, weights.files().name(), ": tensor '", place.name, "' has no place in the model that ", how.model);
    unmatched.push_back(name);
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (how.all || names[i].empty() || weights.places().contains(names[i])) continue;
    unmatched.push_back(parameters[i].name);
    names[i].clear();
  }
  model.read_weights(weights, names, how.panels);
  return unmatched;
}

}  // namespace maskattn::detail

// One run of an experiment: a model's folder that also says what was asked of it, and holds its outputs.
#pragma once

#include <cmath>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "maskattn/train/run.hpp"
#include "maskattn/train/training_log.hpp"

namespace maskattn::detail {

/// Whatever its type.
struct TrainedModel {
  Index parameters = 0;
  Translate translate{};
};

using TrainModel = std::function<TrainedModel(const TrainingRun&)>;

class Trial {
 public:
  struct Result {
    Index parameters = 0;
    double seconds = 0;
    std::vector<std::string> outputs{};
  };

  /// `data` and `test` are keys of the text. Throws if the folder holds a run of other settings or data.
  Trial(std::filesystem::path folder, Recipe recipe, const std::string& data, const std::string& test)
      : folder_(std::move(folder)), recipe_(std::move(recipe)), asked_(settings_to_json(recipe_)) {
    const Json search = settings_to_json(recipe_.search);
    outputs_ = folder_ / concat("output-", CacheKey().add(test, search.dump()).text(), ".txt");
    for (const auto& item : search.items()) asked_.erase(item.key());
    asked_.erase("log_every");
    asked_["data"] = data;
    check_against_record();
  }

  /// Nothing until it has finished.
  std::optional<Result> result() const {
    const Json record = read_record();
    const Json parameters = record.value("parameters", Json());
    const Json seconds = record.value("seconds", Json());
    if (!parameters.is_number() || !seconds.is_number() || !has(outputs_)) return std::nullopt;
    return Result{parameters.get<Index>(), seconds.get<double>(), read_lines(outputs_)};
  }

  const std::filesystem::path& outputs() const { return outputs_; }

  /// Goes on from wherever it is, unless `run` asks it to stop.
  void finish(TrainingRun run, const TrainModel& train, const std::vector<Query>& test) const {
    run.out = folder_;
    run.resume = has(ModelFolder(folder_).training_state());
    run.recipe = run.resume ? saved_recipe(folder_) : recipe_;
    run.recipe.search = recipe_.search;
    run.recipe.log_every = recipe_.log_every;
    create_folder(folder_);
    if (!has_begun()) write_record({{"asked", asked_}});
    const TrainedModel model = train(run);
    if (run.should_stop()) return;

    double seconds = 0;
    for (const LogEntry& entry : read_training_log(folder_, run.on_note)) {
      if (const double taken = entry.tokens / entry.tokens_per_second; std::isfinite(taken)) seconds += taken;
    }
    write_record({{"parameters", model.parameters}, {"seconds", seconds}, {"asked", asked_}});
    const auto translations = model.translate(test);
    write_atomically(outputs_, [&](std::ostream& out) {
      for (const auto& best : translations) out << best.front().text << '\n';
    });
  }

 private:
  static bool has(const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::exists(file, ignored);
  }

  std::filesystem::path record_file() const { return folder_ / "run.json"; }
  Json read_record() const { return has(record_file()) ? read_json_object(record_file()) : Json::object(); }
  void write_record(const Json& record) const {
    write_atomically(record_file(), [&](std::ostream& out) { out << record.dump(2) << '\n'; });
  }

  /// A run that failed before its first checkpoint has nothing to lose.
  bool has_begun() const { return has(ModelFolder(folder_).weights()) || read_record().contains("parameters"); }

  /// A setting that the record lacks is newer than the run, which therefore had its default.
  void check_against_record() const {
    if (!has_begun()) return;
    const Json before = read_record().value("asked", Json());
    const char* const advice = ". Rename the variant, remove this folder, or give the experiment another";
    require(before.is_object(), folder_.string(), ": holds a model that no experiment made", advice);
    require(before.value("data", Json()) == asked_.at("data"), folder_.string(),
            ": was trained with other text, or from another init", advice);
    const Json defaults = settings_to_json(Recipe());
    for (const auto& item : asked_.items()) {
      const Json was = before.value(item.key(), defaults.value(item.key(), Json()));
      require(was == item.value(), folder_.string(), ": was trained with ", item.key(), '=', shown(was), ", not ",
              shown(item.value()), advice);
    }
  }

  std::filesystem::path folder_;
  Recipe recipe_;
  Json asked_;  ///< All that the weights depend on. The search only names the outputs, so it may change.
  std::filesystem::path outputs_;
};

}  // namespace maskattn::detail

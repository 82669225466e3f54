// One run of an experiment: a model's folder that also says what was asked of it, and holds its outputs.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/corpus/cache_key.hpp"
#include "maskattn/corpus/text_codec.hpp"
#include "maskattn/pipeline/model_folder.hpp"
#include "maskattn/pipeline/run.hpp"
#include "maskattn/pipeline/training_log.hpp"
#include "maskattn/pretrained/folder.hpp"

namespace maskattn::detail {

/// Changes with any of the weights in a model's folder.
inline std::string key_of_weights(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files = files_in(folder);
  std::ranges::sort(files);
  CacheKey key;
  for (const std::filesystem::path& file : files) {
    if (file.extension() != ".safetensors" || file == ModelFolder(folder).training_state()) continue;
    std::ifstream in(file, std::ios::binary);
    for (std::string block(1U << 20U, '\0'); in.read(block.data(), std::ssize(block)).gcount() > 0;) {
      key.add(std::string_view(block).substr(0, in.gcount()));
    }
    require(in.eof(), file.string(), ": cannot read");
  }
  return key.text();
}

/// The same for a model to start from, whose weights an adapter's settings and its base model are a part of.
inline std::string key_of_init(const std::filesystem::path& folder) {
  const std::filesystem::path adapter = folder / adapter_config_file;
  if (!file_exists(adapter)) return key_of_weights(folder);
  return CacheKey().add(key_of_weights(folder), read_file(adapter), key_of_weights(base_folder(folder))).text();
}

/// The settings that a run's weights depend on.
inline Json settings_of_weights(Recipe recipe, bool has_validation) {
  recipe.training.keep = recipe.training.keep_for(has_validation);
  Json settings = settings_to_json(recipe);
  const Json search = settings_to_json(recipe.search);
  for (const auto& item : search.items()) settings.erase(item.key());
  for (const char* key : {"log_every", "valid_metric", "max_left_out"}) settings.erase(key);
  if (recipe.training.keep == Keep::last) settings.erase("save_every");
  if (recipe.training.warmup != TrainConfig::fitted) {  // Then nothing is fitted to the run's length.
    settings.erase("warmup_limit");
    settings["rate"] = recipe.training.peak_rate_for(0);
  }
  return settings;
}

class Trial {
 public:
  struct Result {
    Index parameters = 0;
    double seconds = 0;
    std::vector<std::string> outputs{};
  };

  /// `inputs` has the key of each thing that it learns from, by name. Throws if the folder holds another run.
  Trial(std::filesystem::path folder, Recipe recipe, Json inputs, bool has_validation, const ParallelText& test,
        const std::string& test_key)
      : folder_(std::move(folder)),
        recipe_(std::move(recipe)),
        asked_(settings_of_weights(recipe_, has_validation)),
        inputs_(std::move(inputs)),
        test_(&test),
        outputs_(folder_ /
                 concat("output-", CacheKey().add(test_key, settings_to_json(recipe_.search).dump()).text(), ".txt")) {
    check_against_record();
  }

  bool trained() const { return read_record().contains("weights"); }

  /// Nothing until it has finished.
  std::optional<Result> result() const {
    const Json record = read_record();
    const Json parameters = record.value("parameters", Json());
    const Json seconds = record.value("seconds", Json());
    if (!parameters.is_number() || !seconds.is_number() || !file_exists(outputs_)) return std::nullopt;
    Result found{parameters.get<Index>(), seconds.get<double>(), read_lines(outputs_)};
    require(found.outputs.size() == test_->targets.size(), outputs_.string(), ": has ", found.outputs.size(),
            " lines, but the test set has ", test_->targets.size(), ". Remove it to have it made again");
    const Json checksum = record.value(outputs_.filename().string(), Json());  // which an older record lacks
    require(checksum.is_null() || checksum == checksum_of(found.outputs), outputs_.string(),
            ": has been changed since it was written. Remove it to have it made again");
    return found;
  }

  const std::filesystem::path& outputs() const { return outputs_; }

  /// The names of those that it was trained or decoded in, as far as they are known.
  Names precisions() const {
    const Json record = read_record();
    Names used;
    for (const std::string_view name : names(Precision{})) {
      if (record.contains(precision_key(name))) used.emplace_back(name);
    }
    return used;
  }

  /// Goes on from wherever it is, unless `run` asks it to stop.
  void finish(const TrainingRun& run, const ProgramDevice& device) const {
    const AnyModel model = trained() ? load(device) : train(run, device);
    if (run.should_stop()) return;
    const auto translations = model.translate_n_best(queries_of(*test_));
    std::vector<std::int64_t> sources_cut;
    std::vector<std::int64_t> outputs_cut;
    std::vector<std::int64_t> not_whole;
    write_atomically(outputs_, [&](std::ostream& out) {
      for (std::size_t i = 0; i < translations.size(); ++i) {
        const Translation& best = translations[i].front();
        out << best.text << '\n';
        if (!best.error.empty()) not_whole.push_back(test_->source_line(i));
        if (best.dropped_tokens > 0) sources_cut.push_back(test_->source_line(i));
        if (best.hypothesis.truncated) outputs_cut.push_back(test_->source_line(i));
      }
    });
    Json record = with_precision(read_record(), device);
    record[outputs_.filename().string()] = checksum_of(read_lines(outputs_));  // as `result` will read them
    write_record(record);
    const std::string& name = test_->source_name;
    if (!sources_cut.empty()) run.on_note(concat(name, ": cut ", name_lines(sources_cut), " as the settings ask"));
    if (!not_whole.empty()) run.on_note(concat(name, ": the model cannot handle ", name_lines(not_whole), " whole"));
    if (!outputs_cut.empty())
      run.on_note(concat(name, ": the length limit ended the output of ", name_lines(outputs_cut)));
  }

 private:
  AnyModel load(const ProgramDevice& device) const {
    AnyModel model = load_on(device, folder_);
    model.search = recipe_.search;
    return model;
  }

  AnyModel train(TrainingRun run, const ProgramDevice& device) const {
    run.out = folder_;
    run.resume = file_exists(ModelFolder(folder_).training_state());
    run.recipe = recipe_;
    if (run.resume) run.recipe.inherit(saved_recipe(folder_));
    create_folder(folder_);
    Json record = with_precision(has_begun() ? read_record() : Json{{"asked", asked_}, {"inputs", inputs_}}, device);
    write_record(record);
    AnyModel model = train_on(device, run);
    if (run.should_stop()) return model;

    double seconds = 0;
    for (const LogEntry& entry : read_training_log(folder_, run.on_note)) {
      if (const double taken = entry.tokens / entry.tokens_per_second; std::isfinite(taken)) seconds += taken;
    }
    record.update({{"parameters", model.count_weights()}, {"seconds", seconds}, {"weights", key_of_weights(folder_)}});
    write_record(record);
    return model;
  }

  static std::string checksum_of(const Names& lines) {
    std::string text;
    for (const std::string& line : lines) text.append(line).push_back('\n');
    return Checksum::of(text);
  }

  static std::string precision_key(std::string_view name) { return concat("computed in ", name); }
  static Json with_precision(Json record, const ProgramDevice& device) {
    if (device.precision) record[precision_key(name_of(*device.precision))] = true;
    return record;
  }

  std::filesystem::path record_file() const { return folder_ / "run.json"; }
  Json read_record() const { return file_exists(record_file()) ? read_json_object(record_file()) : Json::object(); }
  void write_record(const Json& record) const {
    write_atomically(record_file(), [&](std::ostream& out) { out << record.dump(2) << '\n'; });
  }

  /// A run that failed before its first checkpoint has nothing to lose.
  bool has_begun() const { return file_exists(ModelFolder(folder_).weights()) || trained(); }

  /// A setting that the record lacks is newer than the run, which therefore had its default.
  void check_against_record() const {
    if (!has_begun()) return;
    const Json record = read_record();
    const Json before = record.value("asked", Json());
    const Json inputs = record.value("inputs", Json());
    const char* const advice = ". Rename the variant, remove this folder, or give the experiment another";
    require(before.is_object() && inputs.is_object(), folder_.string(), ": holds a model that no experiment made",
            advice);
    for (const auto& item : inputs_.items()) {
      require(inputs.value(item.key(), Json()) == item.value(), folder_.string(), ": was trained with other ",
              item.key(), advice);
    }
    const Json defaults = settings_to_json(Recipe());
    for (const auto& item : asked_.items()) {
      const Json was = before.value(item.key(), defaults.value(item.key(), Json()));
      require(was == item.value(), folder_.string(), ": was trained with ", item.key(), '=', shown(was), ", not ",
              shown(item.value()), advice);
    }
    for (const auto& item : before.items()) {
      require(!is_sublayer_setting(item.key()) || asked_.contains(item.key()), folder_.string(), ": was trained with ",
              item.key(), '=', shown(item.value()), ", which is not given now", advice);
    }
    require(result() || !trained() || record["weights"] == key_of_weights(folder_), folder_.string(),
            ": its weights have been changed or removed since it was trained", advice);
  }

  std::filesystem::path folder_;
  Recipe recipe_;
  Json asked_;  ///< Without the search, which only names the outputs, and so may change.
  Json inputs_;
  const ParallelText* test_;
  std::filesystem::path outputs_;
};

}  // namespace maskattn::detail

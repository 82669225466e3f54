// A whole training run on raw text: vocabulary, model, checkpoints and log.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "maskattn/corpus/corpus_files.hpp"
#include "maskattn/pipeline/any_model.hpp"
#include "maskattn/pipeline/progress.hpp"
#include "maskattn/pipeline/recipe.hpp"

namespace maskattn {

struct TrainingRun {
  Recipe recipe{};
  ParallelText training{};
  ParallelText validation{};     ///< Optional.
  std::filesystem::path out{};   ///< The model's folder. Without one, nothing is saved.
  bool resume = false;           ///< Go on with the last run in `out`. `recipe_to_resume` gives its settings.
  std::filesystem::path init{};  ///< A saved or pretrained model to start from. Sublayers that it lacks are grafted.

  // Of several ranks, only the first calls these two.
  std::function<void(const std::string&)> on_note = [](const std::string& /*fact or warning*/) {};
  std::function<void(const Progress&)> on_step = [](const Progress& /*progress*/) {};

  CorpusFiles training_files{};    ///< In place of `training`, for a corpus of any size.
  CorpusFiles validation_files{};  ///< In place of `validation`.
  std::filesystem::path cache{};   ///< Where the files' tokens are kept. By default the folder `cache` in `out`.
  bool overwrite = false;          ///< Replace a model in `out`, at the first checkpoint.
  Ranks* ranks = nullptr;          ///< The processes that all make this run. They must share `out` and `cache`.

  /// Asked once all is prepared, and then after each step. If any rank says so there, the run saves and returns.
  std::function<bool()> should_stop = [] { return false; };
};

/// The settings that a saved model was trained with. For a pretrained one, they are settings to fine-tune it with.
/// `task` names one of its tasks, whose source prefix and search they then have.
MASKATTN_API Recipe saved_recipe(const std::filesystem::path& model, const std::string& task = {});

/// The settings of the last run in a folder. If that has no checkpoint yet, they are those that it was started with,
/// and resuming starts it again. Nothing if the folder holds no run.
MASKATTN_API std::optional<Recipe> recipe_to_resume(const std::filesystem::path& folder);

namespace detail {

MASKATTN_API AnyModel train_on(const ProgramDevice& device, const TrainingRun& run);

}  // namespace detail
}  // namespace maskattn

#if MASKATTN_DEFINES
#include "maskattn/pipeline/run_impl.hpp"
#endif

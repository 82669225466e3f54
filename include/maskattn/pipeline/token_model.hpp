// A model on token ids and its trainer, without their types. All above this is plain code, for any kind and device.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "maskattn/analysis/results.hpp"
#include "maskattn/backend/precision.hpp"
#include "maskattn/corpus/encoder.hpp"
#include "maskattn/distributed/ranks.hpp"
#include "maskattn/models/encoder_text.hpp"
#include "maskattn/train/config.hpp"
#include "maskattn/train/example_source.hpp"
#include "maskattn/train/step_report.hpp"

namespace maskattn {

class SafetensorsWriter;

namespace detail {

class StoredWeights;

/// What a training state is valid for.
struct StateBasis {
  std::string data;                                 ///< The fingerprint of the training examples.
  std::string selection;                            ///< Whatever the choice of kept weights depends on.
  std::map<std::string, std::string> provenance{};  ///< More metadata for its file.
};

/// A `Trainer`.
class AnyTrainer {
 public:
  virtual ~AnyTrainer() = default;

  virtual Index steps_per_epoch() const = 0;
  virtual Index total_steps() const = 0;
  virtual Index checkpoint_period() const = 0;
  virtual Index steps_done() const = 0;
  bool done() const { return steps_done() >= total_steps(); }

  /// The validation loss of the weights that are kept as the best. Infinite if there are none.
  virtual double best_loss() const = 0;

  virtual StepReport step() = 0;
  virtual void run() = 0;

  virtual void add_chosen_weights(SafetensorsWriter& file) const = 0;
  virtual void save_state(const std::filesystem::path& path, const StateBasis& basis) = 0;
  /// Returns false if kept weights were dropped, because they were chosen by other rules.
  virtual bool load_state(const std::filesystem::path& path, const StateBasis& basis) = 0;
};

/// A `Seq2Seq`, a `Cmlm`, a `LanguageModel` or a `TextEncoder`. The functions that compute are the library's of the
/// same names.
class TokenModel {
 public:
  struct ParameterInfo {
    std::string name;
    Index size;
    bool frozen;
  };

  std::optional<Precision> precision;  ///< Without one it computes in that of its caller's scope.

  virtual ~TokenModel() = default;

  virtual Objective objective() const = 0;
  virtual const ModelConfig& config() const = 0;
  virtual bool needs_trees() const = 0;
  virtual ForEach for_each() const = 0;

  virtual std::vector<ParameterInfo> parameters() const = 0;
  virtual void set_frozen(std::size_t i, bool frozen) = 0;
  virtual void add_weights(SafetensorsWriter& file) const = 0;
  /// As `StoredWeights::fill`.
  virtual void read_weights(const StoredWeights& weights, const std::vector<std::string>& names,
                            std::optional<Precision> panels) = 0;

  virtual std::vector<std::vector<Hypothesis>> search_all(std::span<const Request> requests,
                                                          const SearchOptions& options) const = 0;
  virtual std::vector<std::vector<float>> encode(std::span<const EncoderText> texts) const = 0;
  virtual double evaluate(std::span<const Example> examples, Ranks* ranks) const = 0;
  virtual std::vector<PairScore> score_pairs(std::span<const Example> pairs, const SearchOptions& options) const = 0;
  virtual double locality_entropy(std::span<const Example> examples) const = 0;
  virtual std::vector<Localness> localness(std::span<const Example> examples) const = 0;
  virtual std::vector<DistanceCurve> distance_curves() const = 0;
  virtual std::vector<AttentionMap> attention_maps(const Example& example, const MapOptions& options,
                                                   const std::function<std::string(Token)>& spell) const = 0;

  /// It shares the model, and keeps the examples.
  virtual std::unique_ptr<AnyTrainer> trainer(const ExampleSource& training, const TrainConfig& config,
                                              std::span<const Example> validation, Ranks* ranks,
                                              Augmentation augment) = 0;
};

inline TextCodec codec_of(const TokenModel& model, const Vocabulary& vocabulary, const TextOptions& options) {
  return {vocabulary, options, model.config(), model.objective(), model.needs_trees()};
}

}  // namespace detail
}  // namespace maskattn

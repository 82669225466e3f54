// Where a typed model becomes a `TokenModel`: the one template between the models and the plain code above them.
#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/analysis/attention_maps.hpp"
#include "maskattn/analysis/distance_curves.hpp"
#include "maskattn/analysis/locality.hpp"
#include "maskattn/autodiff/precision_scope.hpp"
#include "maskattn/decode/generate.hpp"
#include "maskattn/models/text_encoder.hpp"
#include "maskattn/pipeline/state_file.hpp"
#include "maskattn/pipeline/token_model.hpp"
#include "maskattn/pretrained/stored_weights.hpp"

namespace maskattn::detail {

template <Backend B>
class TrainerOf final : public AnyTrainer {
 public:
  TrainerOf(std::shared_ptr<const void> model, TrainerOn<B> trainer, Parameters<B> parameters,
            std::optional<Precision> precision)
      : model_(std::move(model)),
        trainer_(std::move(trainer)),
        parameters_(std::move(parameters)),
        precision_(precision) {}

  Index steps_per_epoch() const override { return trainer_.steps_per_epoch(); }
  Index total_steps() const override { return trainer_.total_steps(); }
  Index checkpoint_period() const override { return trainer_.checkpoint_period(); }
  Index steps_done() const override { return trainer_.steps_done(); }
  double best_loss() const override { return trainer_.best_loss(); }

  StepReport step() override {
    const PrecisionScope<B> scope(precision_);
    return trainer_.step();
  }
  void run() override {
    const PrecisionScope<B> scope(precision_);
    trainer_.run();
  }

  void add_chosen_weights(SafetensorsWriter& file) const override {
    const std::vector<Tensor<B>> chosen = trainer_.chosen_weights();
    for (std::size_t i = 0; i < chosen.size(); ++i) add_tensor(file, parameters_[i].name(), chosen[i]);
  }
  void save_state(const std::filesystem::path& path, const StateBasis& basis) override {
    save_training_state(path, parameters_, trainer_, basis);
  }
  bool load_state(const std::filesystem::path& path, const StateBasis& basis) override {
    return load_training_state(path, parameters_, trainer_, basis);
  }

 private:
  std::shared_ptr<const void> model_;  ///< Which `trainer_` points to.
  TrainerOn<B> trainer_;
  Parameters<B> parameters_;
  std::optional<Precision> precision_;
};

template <class Model>
class TokenModelOf final : public TokenModel {
  using B = typename Model::backend_type;
  static constexpr bool encodes = std::derived_from<Model, TextEncoderOn<B>>;

 public:
  explicit TokenModelOf(std::shared_ptr<Model> model) : model_(std::move(model)) {}

  Model& model() const { return *model_; }

  Objective objective() const override { return encodes ? objective_of_head(config().head) : objective_of<Model>; }
  const ModelConfig& config() const override { return model_->config(); }
  bool needs_trees() const override { return model_->needs_trees(); }
  ForEach for_each() const override {
    return [](Index count, const FunctionRef<void(Index)>& job) { B::for_each(count, job); };
  }

  std::vector<ParameterInfo> parameters() const override {
    std::vector<ParameterInfo> all;
    for (const Parameter<B>& each : model_->parameters())
      all.push_back({each.name(), each.shape().size(), each.frozen()});
    return all;
  }
  void set_frozen(std::size_t i, bool frozen) override { Access::state(model_->parameters()[i])->frozen = frozen; }
  void add_weights(SafetensorsWriter& file) const override {
    for (const Parameter<B>& each : model_->parameters()) add_tensor(file, each.name(), each.value());
  }
  void read_weights(const StoredWeights& weights, const std::vector<std::string>& names,
                    std::optional<Precision> panels) override {
    weights.fill(model_->parameters(), names, panels);
  }

  std::vector<Hypotheses> search_all(std::span<const Request> requests, const SearchOptions& options) const override {
    if constexpr (encodes) {
      fail("this is ", in_words(objective()), ", which writes no text");
    } else {
      const PrecisionScope<B> scope(precision);
      return detail::search_all(*model_, requests, options);
    }
  }
  std::vector<std::vector<float>> encode(std::span<const EncoderText> texts) const override {
    if constexpr (encodes) {
      const PrecisionScope<B> scope(precision);
      return model_->encode(texts);
    } else {
      fail("this is ", in_words(objective()), ", and no encoder of texts");
    }
  }
  double evaluate(std::span<const Example> examples, Ranks* ranks) const override {
    const PrecisionScope<B> scope(precision);
    return mean_loss<B>(*model_, examples, ranks);
  }
  std::vector<PairScore> score_pairs(std::span<const Example> pairs, const SearchOptions& options) const override {
    const PrecisionScope<B> scope(precision);
    return pair_scores<B>(*model_, examples_to_score(*model_, pairs), pairs, options);
  }
  double locality_entropy(std::span<const Example> examples) const override {
    const PrecisionScope<B> scope(precision);
    return measure_entropy<B>(*model_, examples);
  }
  std::vector<Localness> localness(std::span<const Example> examples) const override {
    const PrecisionScope<B> scope(precision);
    return measure_localness<B>(*model_, examples);
  }
  std::vector<DistanceCurve> distance_curves() const override { return maskattn::distance_curves(*model_); }
  std::vector<AttentionMap> attention_maps(const Example& example, const MapOptions& options,
                                           const std::function<std::string(Token)>& spell) const override {
    const PrecisionScope<B> scope(precision);
    return maskattn::attention_maps(*model_, example, options, spell);
  }

  std::unique_ptr<AnyTrainer> trainer(const ExampleSource& training, const TrainConfig& config,
                                      std::span<const Example> validation, Ranks* ranks,
                                      Augmentation augment) override {
    TrainerOn<B> made(*model_, model_->parameters(), training, config, validation, ranks);
    made.set_augmentation(std::move(augment));
    return std::make_unique<TrainerOf<B>>(model_, std::move(made), model_->parameters(), precision);
  }

 private:
  std::shared_ptr<Model> model_;
};

/// This is what compiles search, training and the measures for a model.
template <class Model>
std::shared_ptr<TokenModel> token_model_of(std::shared_ptr<Model> model) {
  return std::make_shared<TokenModelOf<Model>>(std::move(model));
}

}  // namespace maskattn::detail

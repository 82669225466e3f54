// Trains a model on token ids: updates, validation, and the choice of final weights.
#pragma once

#include <array>
#include <chrono>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/core/watch.hpp"
#include "maskattn/ops/cross_entropy.hpp"
#include "maskattn/train/adamw.hpp"
#include "maskattn/train/evaluation.hpp"
#include "maskattn/train/selection.hpp"
#include "maskattn/train/step_report.hpp"

namespace maskattn {
namespace detail {

/// All of `Trainer` that does not depend on the model's type.
template <Backend B>
class TrainerOn {
 public:
  TrainerOn(ModelLoss<B> loss, Parameters<B> parameters, const ExampleSource& training, const TrainConfig& config,
            std::span<const Example> validation, Ranks* ranks, Watch model = {});

  /// For each training example of every later step, such as a `SubwordDropout`. Batches keep their examples.
  void set_augmentation(Augmentation augment) { augment_ = std::move(augment); }

  Index steps_per_epoch() const { return batcher_.steps_per_epoch(); }
  Index total_steps() const { return config_.steps > 0 ? config_.steps : config_.epochs * steps_per_epoch(); }
  Index checkpoint_period() const {
    return config_.save_every > 0 ? config_.save_every : round_up(100, steps_per_epoch());
  }
  Index steps_done() const { return state_.step; }
  bool done() const { return state_.step >= total_steps(); }

  /// Trains to the end, and leaves the chosen weights in the model.
  void run(const std::function<void(const StepReport&)>& observe = {}) {
    while (!done()) {
      const StepReport report = step();
      if (observe) observe(report);
    }
    const std::vector<Tensor<B>> chosen = chosen_weights();
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      if (!parameters_[i].frozen()) parameters_[i].assign(chosen[i]);  // an average would round it
    }
  }

  /// One update, and a checkpoint if one is due.
  StepReport step();

  /// What `TrainConfig::keep` would choose if the run ended now, for each of the model's parameters.
  std::vector<Tensor<B>> chosen_weights() const {
    return state_.selection.weights.empty() ? values_of(parameters_) : state_.selection.weights;
  }

  /// The validation loss of the weights that are kept as the best. Infinite if there are none.
  double best_loss() const { return state_.selection.best_loss; }

 private:
  friend Access;

  /// With the model's weights, all that a run needs to go on exactly as if it had not stopped.
  struct State {
    Index step = 0;
    AdamW<B> optimizer;
    Selection<B> selection{};
  };

  State& state() { return state_; }

  static TrainConfig checked(const TrainConfig& config) {
    config.check();
    return config;
  }

  StepReport update();

  void connect() {
    const Parameters<B> learned = not_frozen(parameters_);
    std::string plan = concat("step ", state_.step, " of ", total_steps(), ", ", training_.size(), " and ",
                              validation_.size(), " examples, ", count_weights(learned), " weights");
    TrainConfig::describe(config_, [&](const auto& value, const Setting& setting) {
      plan += concat(", ", setting.name, '=', static_cast<double>(value));
    });
    require_agreement(*ranks_, plan, parameters_);
    exchange_ = std::make_unique<GradientExchange<B>>(*ranks_, learned, gradients_.sets(), config_.bucket_size);
  }

  ModelLoss<B> loss_;
  Parameters<B> parameters_;
  ExampleSource training_;
  Augmentation augment_;
  std::vector<Example> validation_;
  TrainConfig config_;
  Batcher batcher_;
  ShardedGradients<B> gradients_;
  State state_;
  Ranks* ranks_;
  std::array<Watch, 2> watches_;  ///< Of the model and the ranks.
  std::unique_ptr<GradientExchange<B>> exchange_;
  SkippedSteps skipped_;
};

template <Backend B>
TrainerOn<B>::TrainerOn(ModelLoss<B> loss, Parameters<B> parameters, const ExampleSource& training,
                        const TrainConfig& config, std::span<const Example> validation, Ranks* ranks, Watch model)
    : loss_(loss),
      parameters_(std::move(parameters)),
      training_(training.owning()),
      validation_(validation.begin(), validation.end()),
      config_(in_grain<B>(checked(config))),
      batcher_(training_, config),
      gradients_(config_.parallel_shards),
      state_{.optimizer = AdamW<B>(
                 parameters_, {config.beta1, config.beta2, config.epsilon, config.weight_decay, config.clip_norm})},
      ranks_(ranks),
      watches_{std::move(model), Watch(ranks, "Trainer: its ranks have been destroyed")} {
  config_.keep = config.keep_for(!validation.empty());
  require(config.keep != Keep::best || !validation.empty(), "setting keep is best, which needs validation data");
}

template <Backend B>
StepReport TrainerOn<B>::step() {
  for (const Watch& watch : watches_) watch.check();
  const auto start = std::chrono::steady_clock::now();
  StepReport report = update();
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  skipped_.add(report.skipped());
  require(!skipped_.persist() && !(done() && skipped_.last_two()),
          "training diverged: the loss or its gradient was not finite in ", skipped_.count(),
          " recent steps, up to step ", report.step, against_divergence);

  const Index period = checkpoint_period();
  report.checkpoint = report.step % period == 0 || report.step == total_steps();
  if (report.checkpoint) {
    if (!validation_.empty()) report.validation_loss = mean_loss(loss_, validation_, ranks_);
    require(std::isfinite(report.validation_loss.value_or(0)),
            "training diverged: the validation loss is not finite after step ", report.step, against_divergence);
    const Index left = ceil_div(total_steps(), period) - ceil_div(report.step, period);
    state_.selection.offer(parameters_, config_, report.validation_loss, left);
  }
  return report;
}

template <Backend B>
StepReport TrainerOn<B>::update() {
  if (ranks_ != nullptr && !(exchange_ && exchange_->serves(parameters_))) connect();
  const Chosen batch = batcher_.at(state_.step);
  StepReport report{.step = state_.step + 1};
  const auto own = training_.fetch(share_of(training_, batch, place_of(ranks_)), augment_,
                                   Rng(config_.seed).fold("augmentation").fold(report.step));
  const Rng hiding = Rng(config_.seed).fold("hiding").fold(report.step);
  PoolVector<std::shared_ptr<const BatchLoss<B>>> shards;
  std::array<double, 2> counts{};
  auto& [predicted, tokens] = counts;
  for (const Chosen shard : split_into_shards(own.examples, own.chosen, config_)) {
    shards.push_back(loss_.on(own.examples, shard, hiding));
    predicted += static_cast<double>(shards.back()->predicted);
    tokens += static_cast<double>(shards.back()->tokens);
  }
  if (ranks_ != nullptr) ranks_->sum(counts);
  report.tokens = static_cast<Index>(tokens);

  auto losses = Tensor<B>::empty({std::ssize(shards)});
  const LossOptions options{.smoothing = config_.label_smoothing, .consistency = config_.consistency};
  const auto pass = [&, count = predicted](const Context<B>& context, Index i) {
    Var<B> share = (*shards[i])(context, options).total / count;
    losses.slice(0, i, 1).assign(share.value());
    return share;
  };
  const Rng dropout = Rng(config_.seed).fold("dropout").fold(report.step);
  const Gradients<B>& gradients = gradients_.compute(std::ssize(shards), dropout, pass, exchange_.get());
  Tensor<B> loss = sum(losses).value();
  if (exchange_) {
    const auto totals = exchange_->finish(loss.item());
    loss = Tensor<B>::full({}, totals.loss);
    report.waiting_seconds = totals.waiting_seconds;
  }
  report.rate = config_.rate_at(report.step, total_steps());
  report.gradient_norm = state_.optimizer.step_or_skip(gradients, report.rate, loss);
  report.loss = loss.item();
  state_.step = report.step;
  return report;
}

}  // namespace detail

/// It keeps its own copy of the examples; move a vector in to spare that. A step is an error once the model or the
/// ranks have been moved or destroyed. A seed gives the same bits on any number of threads.
///
/// With `ranks`, each process makes the same trainer, for the same examples and weights, and takes its share of every
/// batch. All get the same reports and weights: those of one process, up to rounding.
template <class Model>
class Trainer : public detail::TrainerOn<typename Model::backend_type> {
 public:
  Trainer(Model& model, const detail::ExampleSource& training, const TrainConfig& config = {},
          std::span<const Example> validation = {}, Ranks* ranks = nullptr)
      : detail::TrainerOn<typename Model::backend_type>(
            model, model.parameters(), training, config, validation, ranks,
            detail::Watch(&model, "Trainer: its model has been moved, replaced or destroyed")) {}
};

}  // namespace maskattn

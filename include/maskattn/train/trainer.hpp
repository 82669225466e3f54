// Trains a model on token ids: updates, validation, and the choice of final weights.
#pragma once

#include <chrono>
#include <cmath>
#include <functional>
#include <optional>
#include <ranges>
#include <span>
#include <vector>

#include "maskattn/autodiff/cross_entropy.hpp"
#include "maskattn/train/adamw.hpp"
#include "maskattn/train/evaluation.hpp"
#include "maskattn/train/selection.hpp"

namespace maskattn {

struct StepReport {
  Index step = 0;    ///< From 1.
  Index tokens = 0;  ///< Of the targets.
  double loss = 0;   ///< Smoothed, for each token that was predicted. A `Cmlm` predicts only those that it hides.
  double rate = 0;
  double seconds = 0;                       ///< Of the whole update, but not of a checkpoint.
  double gradient_norm = 0;                 ///< Before clipping. If it is not finite, the update was skipped.
  bool checkpoint = false;                  ///< The weights after this step were considered for keeping.
  std::optional<double> validation_loss{};  ///< At a checkpoint, if there is validation data.
};

namespace detail {

/// Examples that will be read later, and so must not be a temporary.
struct LastingExamples : std::span<const Example> {
  LastingExamples() = default;
  template <std::ranges::borrowed_range Range>
  LastingExamples(Range&& range) : std::span<const Example>(range) {}  // NOLINT(bugprone-forwarding-reference-overload)
};

}  // namespace detail

/// The model and the examples must outlive it. A seed gives the same bits on any number of threads.
template <class Model>
class Trainer {
 public:
  using B = typename Model::backend_type;

  Trainer(Model& model, detail::LastingExamples training, const TrainConfig& config = {},
          detail::LastingExamples validation = {})
      : model_(model),
        training_(training),
        validation_(validation),
        config_((config.check(), detail::in_grain<B>(config))),
        batcher_(training, config),
        gradients_(config_.parallel_shards),
        state_{.optimizer = AdamW<B>(model.parameters(), {config.beta1, config.beta2, config.epsilon,
                                                          config.weight_decay, config.clip_norm})} {
    detail::require(config.keep != Keep::best || !validation.empty(),
                    "setting keep is best, which needs validation data");
  }

  Index steps_per_epoch() const { return batcher_.steps_per_epoch(); }
  Index total_steps() const { return config_.steps > 0 ? config_.steps : config_.epochs * steps_per_epoch(); }
  Index checkpoint_period() const {
    return config_.save_every > 0 ? config_.save_every : detail::round_up(100, steps_per_epoch());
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
      if (!model_.parameters()[i].frozen()) model_.parameters()[i].assign(chosen[i]);  // an average would round it
    }
  }

  /// One update, and a checkpoint if one is due.
  StepReport step() {
    const auto start = std::chrono::steady_clock::now();
    StepReport report = update();
    report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    failures_ = std::isfinite(report.gradient_norm) ? 0 : failures_ + 1;
    detail::require(failures_ < 10, "training diverged: the gradient was not finite in the 10 steps up to ",
                    report.step, ". Lower the rate, or lengthen the warmup");

    const Index period = checkpoint_period();
    report.checkpoint = report.step % period == 0 || report.step == total_steps();
    if (report.checkpoint) {
      if (!validation_.empty()) report.validation_loss = evaluate(model_, validation_);
      const Index left = detail::ceil_div(total_steps(), period) - detail::ceil_div(report.step, period);
      state_.selection.offer(model_.parameters(), config_, report.validation_loss, left);
    }
    return report;
  }

  /// What `TrainConfig::keep` would choose if the run ended now, for each of the model's parameters.
  std::vector<Tensor<B>> chosen_weights() const {
    return state_.selection.weights.empty() ? detail::values_of(model_.parameters()) : state_.selection.weights;
  }

 private:
  friend detail::Access;

  /// With the model's weights, all that a run needs to go on exactly as if it had not stopped.
  struct State {
    Index step = 0;
    AdamW<B> optimizer;
    detail::Selection<B> selection{};
  };

  State& state() { return state_; }

  StepReport update() {
    const detail::Chosen batch = batcher_.at(state_.step);
    StepReport report{.step = state_.step + 1};
    const Rng hiding = Rng(config_.seed).fold("hiding").fold(report.step);
    detail::PoolVector<decltype(detail::batch_for<Model>(training_, batch))> shards;
    Index predicted = 0;
    for (const detail::Chosen shard : detail::split_into_shards(training_, batch, config_)) {
      shards.push_back(detail::batch_for<Model>(training_, shard, hiding));
      predicted += shards.back().predicted();
      report.tokens += std::ssize(shards.back().input.tokens());
    }

    auto losses = Tensor<B>::empty({std::ssize(shards)});
    const Rng dropout = Rng(config_.seed).fold("dropout").fold(report.step);
    const Gradients<B>& gradients = gradients_.compute(std::ssize(shards), dropout, [&](const auto& context, Index i) {
      Var<B> share = model_.loss(context, shards[i], {config_.label_smoothing}).total / predicted;
      losses.slice(0, i, 1).assign(share.value());
      return share;
    });
    report.rate = config_.rate_at(report.step, total_steps());
    report.gradient_norm = state_.optimizer.step(gradients, report.rate);
    report.loss = sum(losses).item();
    state_.step = report.step;
    return report;
  }

  Model& model_;
  std::span<const Example> training_;
  std::span<const Example> validation_;
  TrainConfig config_;
  detail::Batcher batcher_;
  detail::ShardedGradients<B> gradients_;
  State state_;
  int failures_ = 0;
};

}  // namespace maskattn

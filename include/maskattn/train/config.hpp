// The settings of training, and the learning rate that they give each step.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "maskattn/core/settings.hpp"
#include "maskattn/train/schedule.hpp"

namespace maskattn {

/// Which weights a run ends with. `automatic` is `best` if there is validation data, and otherwise `last`.
enum class Keep { last, best, average, automatic };

constexpr auto names(Keep /*tag*/) { return std::to_array<std::string_view>({"last", "best", "average", "auto"}); }

/// `describe` says what each member means.
struct TrainConfig {
  static constexpr Index fitted = -1;  ///< A `rate` or a `warmup` that follows from the run's length.

  Index epochs = 30;
  Index steps = 0;
  double rate = fitted;
  Index warmup = fitted;
  Index warmup_limit = 1000;
  Schedule schedule = Schedule::linear;
  Index batch_tokens = 2048;
  Index accumulate = 1;
  bool sort_batches = true;
  double label_smoothing = 0.1;
  double consistency = 0;
  double clip_norm = 1;
  double beta1 = 0.9;
  double beta2 = 0.98;
  double epsilon = 1e-8;
  double weight_decay = 0;
  Keep keep = Keep::automatic;
  Index average_last = 5;
  Index save_every = 0;
  Index seed = 1;
  Index shard_tokens = 1280;
  Index parallel_shards = 8;
  Index bucket_size = 500'000;

  static void describe(auto& self, auto&& visit) {
    using detail::below_one;
    visit(self.epochs, Setting{"epochs", "passes over the training data", 1, 1e6});
    visit(self.steps, Setting{"steps", "updates in all; 0 follows epochs"});
    visit(self.rate,
          Setting{"rate", "the learning rate at its peak; -1 is 5e-3, or less if a warmup of -1 is cut short", fitted,
                  10});
    visit(self.warmup,
          Setting{"warmup", "steps over which the rate rises; -1 is half of the run, up to warmup_limit", fitted});
    visit(self.warmup_limit, Setting{"warmup_limit", "the most steps that a warmup of -1 takes"});
    visit(self.schedule, Setting{"schedule", "how it falls afterwards; linear and cosine reach 0 at the end"});
    visit(self.batch_tokens, Setting{"batch_tokens", "target tokens in a batch", 1});
    visit(self.accumulate, Setting{"accumulate", "batches whose gradients make one update", 1, 1e6});
    visit(self.sort_batches, Setting{"sort_batches", "fill each batch with targets of like length"});
    visit(self.label_smoothing,
          Setting{"label_smoothing", "share of each target spread over all tokens", 0, below_one});
    visit(self.consistency,
          Setting{"consistency", "weight of the divergence between two dropout passes; 0 makes one pass", 0, 100});
    visit(self.clip_norm, Setting{"clip_norm", "the gradient's greatest norm; 0 is no limit"});
    visit(self.beta1, Setting{"beta1", "AdamW's decay of the mean gradient", 0, below_one});
    visit(self.beta2, Setting{"beta2", "and of its square", 0, below_one});
    visit(self.epsilon, Setting{"epsilon", "added to AdamW's denominator", 1e-30, 1});
    visit(self.weight_decay, Setting{"weight_decay", "decoupled, on matrices only", 0, 10});
    visit(self.keep,
          Setting{"keep", "the weights to end with; best is by validation loss, and auto is best if it can be"});
    visit(self.average_last, Setting{"average_last", "checkpoints in the average", 1});
    visit(self.save_every, Setting{"save_every", "steps between checkpoints; 0 is whole epochs of 100 steps or more"});
    visit(self.seed, Setting{"seed", "of the initial weights, the batches and dropout", 0, 9e15});
    visit(self.shard_tokens,
          Setting{"shard_tokens",
                  "source and target tokens that one thread takes at once; a GPU takes 16 times as many", 1});
    visit(self.parallel_shards,
          Setting{"parallel_shards", "shards at work at once, each with its own gradients", 1, 1024});
    visit(self.bucket_size, Setting{"bucket_size", "gradients that ranks exchange at once", 1});
  }

  void check() const {
    detail::check_ranges(*this);
    detail::require(rate >= 0 || rate == fitted, "setting rate is ", rate, ", but must be -1 or from 0 to 10");
  }

  /// `keep`, with `automatic` resolved.
  Keep keep_for(bool has_validation) const {
    if (keep != Keep::automatic) return keep;
    return has_validation ? Keep::best : Keep::last;
  }

  /// The steps of warm-up in a run of `total`.
  Index warmup_for(Index total) const { return warmup == fitted ? std::min(total / 2, warmup_limit) : warmup; }

  /// The highest rate in a run of `total`. A short warm-up to the full rate learns worse, so a fitted rate falls with
  /// the square root of a fitted warm-up.
  double peak_rate_for(Index total) const {
    if (rate != fitted) return rate;
    constexpr double full = 5e-3;
    const Index rise = std::max<Index>(warmup_for(total), 1);
    if (warmup != fitted || rise >= warmup_limit) return full;
    return full * std::sqrt(static_cast<double>(rise) / static_cast<double>(warmup_limit));
  }

  /// The rate of update `step`, counted from 1, in a run of `total`.
  double rate_at(Index step, Index total) const {
    const LearningRate rates{
        .peak = peak_rate_for(total), .warmup = warmup_for(total), .schedule = schedule, .steps = total};
    return rates(step - 1);
  }
};

}  // namespace maskattn

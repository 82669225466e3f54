// Every setting of a run in one struct, and the named presets.
#pragma once

#include <array>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/decode/search.hpp"
#include "maskattn/models/presets.hpp"
#include "maskattn/train/config.hpp"

namespace maskattn {

enum class Subwords { bpe, unigram };

constexpr auto names(Subwords /*tag*/) { return std::to_array<std::string_view>({"bpe", "unigram"}); }

/// The default is the `tiny` preset.
struct Recipe {
  ModelConfig model = presets::tiny();
  TrainConfig training{};
  SearchOptions search{};
  Subwords subwords = Subwords::bpe;
  Index log_every = 100;

  static constexpr auto preset_names = std::to_array<std::string_view>(
      {"tiny", "small", "base", "big", "transformer-tiny", "transformer-small", "transformer-base", "transformer-big"});

  static Recipe preset(std::string_view name);

  static void describe(auto& self, auto&& visit) {
    ModelConfig::describe(self.model, visit);
    visit(self.subwords, Setting{"subwords", "how SentencePiece learns the vocabulary"});
    TrainConfig::describe(self.training, visit);
    visit(self.log_every, Setting{"log_every", "steps between reports", 1});
    SearchOptions::describe(self.search, visit);
  }

  void check() const {
    detail::check_ranges(*this);
    model.check();
    search.check();
  }
};

namespace detail {

/// Updates of `batches` x 4096 target tokens, at a rate that falls with the inverse square root.
inline Recipe paper_recipe(ModelConfig model, double rate, Index warmup, Index batches, Index steps,
                           SearchOptions search) {
  const Index parallel_shards = model.dim > 512 ? 2 : 4;  // each holds a gradient as large as the model
  return {std::move(model),
          {.steps = steps,
           .rate = rate,
           .warmup = warmup,
           .schedule = Schedule::inverse_sqrt,
           .batch_tokens = 4096,
           .accumulate = batches,
           .clip_norm = 0,
           .keep = Keep::average,
           .save_every = 1000,
           .parallel_shards = parallel_shards},
          search};
}

/// Vaswani et al. (2017): the peak rate is 1 / sqrt(dim warmup).
inline Recipe transformer_recipe(const ModelConfig& model, Index batches, Index steps, SearchOptions search) {
  constexpr Index warmup = 4000;
  Recipe recipe =
      paper_recipe(model, 1 / std::sqrt(static_cast<double>(model.dim * warmup)), warmup, batches, steps, search);
  recipe.training.epsilon = 1e-9;
  return recipe;
}

}  // namespace detail

inline Recipe Recipe::preset(std::string_view name) {
  const SearchOptions power{.beam = 4, .length_exponent = 0.6};
  const SearchOptions gnmt{.beam = 4, .length_exponent = 0.6, .length_penalty = LengthPenalty::gnmt};
  if (name == "tiny") return {};
  if (name == "small") return detail::paper_recipe(presets::small(), 7e-3, 16000, 4, 50'000, {});
  if (name == "base") return detail::paper_recipe(presets::base(), 1e-2, 8000, 72, 30'000, power);
  if (name == "big") return detail::paper_recipe(presets::big(), 1.5e-2, 8000, 128, 30'000, power);
  if (name == "transformer-tiny") return {presets::transformer_tiny()};
  if (name == "transformer-small") return detail::transformer_recipe(presets::transformer_small(), 1, 50'000, {});
  if (name == "transformer-base") return detail::transformer_recipe(presets::transformer_base(), 6, 100'000, gnmt);
  if (name == "transformer-big") return detail::transformer_recipe(presets::transformer_big(), 6, 300'000, gnmt);
  detail::fail("there is no preset '", name, "'; use tiny, small, base or big, with or without transformer- in front");
}

}  // namespace maskattn

// Every setting of a run in one struct, and the named presets.
#pragma once

#include <array>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/corpus/query.hpp"
#include "maskattn/decode/options.hpp"
#include "maskattn/layers/sublayer_table.hpp"
#include "maskattn/models/presets.hpp"
#include "maskattn/tokenizers/subwords.hpp"
#include "maskattn/train/config.hpp"

namespace maskattn {

/// What validation reports besides the loss.
enum class ValidationMetric { none, bleu, chrf, accuracy };

constexpr auto names(ValidationMetric /*tag*/) {
  return std::to_array<std::string_view>({"none", "bleu", "chrf", "accuracy"});
}

namespace detail {

/// Only targets that translate are smoothed. An encoder's batches are not sorted, as length may go with the label.
inline void suit_training(TrainConfig& training, Objective before, Objective wanted) {
  if (has_two_sides(before) != has_two_sides(wanted)) {
    training.label_smoothing = has_two_sides(wanted) ? TrainConfig().label_smoothing : 0;
  }
  if (is_encoder(before) != is_encoder(wanted)) training.sort_batches = !is_encoder(wanted);
}

}  // namespace detail

/// The default is the `tiny` preset.
struct Recipe {
  ModelConfig model = presets::tiny();
  TrainConfig training{};
  SearchOptions search{};
  Subwords subwords = Subwords::bpe;
  Index log_every = 100;
  Objective objective = Objective::autoregressive;
  TextOptions text{};
  bool freeze = false;
  double subword_dropout = 0;
  double max_left_out = 0.01;
  ValidationMetric valid_metric = ValidationMetric::none;

  static constexpr auto preset_names =
      std::to_array<std::string_view>({"tiny", "small", "base", "big", "summary", "headline", "parser",
                                       "transformer-tiny", "transformer-small", "transformer-base", "transformer-big"});

  static Recipe preset(std::string_view name);

  /// Changes the objective, along with the settings that suit it: a language model samples, and has no smoothing.
  void set_objective(Objective wanted) {
    if (wanted == objective) return;
    if (objective == Objective::lm) search = {};
    detail::suit_training(training, objective, wanted);
    search = detail::only_for(search, wanted);
    search.sample = search.sample || wanted == Objective::lm;
    objective = wanted;
  }

  /// Puts a sublayer, such as "ccan", in the place of the decoder's cross-attention.
  void set_cross(const std::string& name) {
    detail::require(detail::has_two_sides(objective), objective == Objective::lm ? "a language model" : "an encoder",
                    " has no cross-attention");
    std::string& decoder = model.decoder_stack;
    const bool follows = decoder.empty() || detail::pending_cross(decoder);
    decoder = follows ? '=' + name : detail::replace_cross(detail::with_cross(detail::split_stack(decoder)), name);
  }

  /// For the library: completes `set_cross`, so that the stack reads as a saved model has it.
  void spell_out_cross(const SublayerTable& known) {
    if (!detail::pending_cross(model.decoder_stack)) return;
    model.decoder_stack = detail::join_names(known.decoder_names(model.stack, model.decoder_stack));
  }

  /// Takes over what a saved model's weights were trained for, to start from them.
  void inherit(const Recipe& saved) {
    model = saved.model;
    const TextOptions own = std::exchange(text, saved.text);
    if (own.max_source_length > 0) text.max_source_length = own.max_source_length;
    text.truncate = text.truncate || own.truncate;
    text.split = own.split;  // These two depend on the new data.
    text.carry = own.carry;
    set_objective(saved.objective);
    subwords = saved.subwords;
    search.first_token = saved.search.first_token;
  }

  static void describe(auto& self, auto&& visit) {
    visit(self.objective, Setting{"objective", "what the model learns to predict"});
    ModelConfig::describe(self.model, visit);
    TextOptions::describe(self.text, visit);
    visit(self.subwords, Setting{"subwords", "how SentencePiece learns the vocabulary, or whose it is"});
    visit(self.subword_dropout,
          Setting{"subword_dropout", "chance that a token is split in two, afresh in each epoch", 0, 1});
    visit(self.max_left_out, Setting{"max_left_out", "share of the pairs that may be left out for their length", 0, 1});
    visit(self.freeze, Setting{"freeze", "train the grafted sublayers alone"});
    TrainConfig::describe(self.training, visit);
    visit(self.valid_metric, Setting{"valid_metric", "a score of the outputs that validation reports too"});
    visit(self.log_every, Setting{"log_every", "steps between reports", 1});
    SearchOptions::describe(self.search, visit);
  }

  void check() const {
    detail::check_ranges(*this);
    detail::require(!detail::is_pretrained(subwords) || objective != Objective::cmlm,
                    "a pretrained model cannot start ", detail::in_words(objective));
    detail::require(valid_metric == ValidationMetric::none || objective != Objective::lm,
                    "setting valid_metric needs targets, which a language model's text lacks");
    detail::require(valid_metric == ValidationMetric::none || objective != Objective::tagger,
                    "setting valid_metric is not for a tagger");
    detail::require(valid_metric == ValidationMetric::none ||
                        (valid_metric == ValidationMetric::accuracy) == detail::is_encoder(objective),
                    "setting valid_metric is accuracy for a classifier, and bleu or chrf for a model that writes");
    detail::require(subword_dropout == 0 || !detail::is_encoder(objective), "setting subword_dropout is not for ",
                    detail::in_words(objective));
    detail::require(objective != Objective::embedder,
                    "there is no loss for embeddings. An encoder learns as a classifier or a tagger");
    detail::require(objective != Objective::tagger || detail::is_pretrained(subwords),
                    "a tagger needs a pretrained encoder as its init");
    model.check();
    training.check();
    detail::check_for(search, objective);
    text.check(model);
  }
};

namespace detail {

/// For a pretrained model, which needs small steps, and whose gradients are large to hold.
inline TrainConfig fine_tuning(Subwords family, Objective objective, bool grafts_alone = false) {
  const double rate = family == Subwords::t5 ? 3e-4 : 3e-5;
  TrainConfig training{
      .epochs = 3, .rate = grafts_alone ? 1e-3 : rate, .warmup_limit = 50, .batch_tokens = 512, .parallel_shards = 4};
  suit_training(training, Objective::autoregressive, objective);
  return training;
}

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
          std::move(search)};
}

/// For a machine of a few cores, which the products of two shards can keep busy.
inline Recipe small_recipe() {
  Recipe recipe = paper_recipe(presets::small(), 7e-3, 16000, 4, 50'000, {});
  recipe.training.parallel_shards = 2;
  return recipe;
}

/// Vaswani et al. (2017): the peak rate is 1 / sqrt(dim warmup).
inline Recipe transformer_recipe(const ModelConfig& model, Index batches, Index steps, SearchOptions search) {
  constexpr Index warmup = 4000;
  Recipe recipe = paper_recipe(model, 1 / std::sqrt(static_cast<double>(model.dim * warmup)), warmup, batches, steps,
                               std::move(search));
  recipe.training.epsilon = 1e-9;
  return recipe;
}

/// Fan et al. (2021) for summaries.
inline Recipe summary_recipe(double length_exponent, Index min_length, Index max_length) {
  Recipe recipe = paper_recipe(
      presets::summary(), 1e-3, 8000, 16, 30'000,
      {.length_exponent = length_exponent, .max_length = max_length, .min_length = min_length, .no_repeat = 3});
  recipe.text.max_source_length = 512;
  return recipe;
}

/// Vaswani et al. (2017) for the Wall Street Journal's trees.
inline Recipe parser_recipe() {
  ModelConfig model = presets::transformer_big();
  model.layers = 4;
  model.vocabulary = 16000;
  Recipe recipe =
      transformer_recipe(model, 1, 50'000, {.beam = 21, .length_exponent = 0.3, .length_penalty = LengthPenalty::gnmt});
  recipe.text.tags = false;
  return recipe;
}

inline std::string listed_presets() {
  std::string list;
  for (const std::string_view name : Recipe::preset_names) list.append(list.empty() ? "" : ", ").append(name);
  return list;
}

}  // namespace detail

inline Recipe Recipe::preset(std::string_view name) {
  const SearchOptions power{.beam = 4, .length_exponent = 0.6};
  const SearchOptions gnmt{.beam = 4, .length_exponent = 0.6, .length_penalty = LengthPenalty::gnmt};
  if (name == "tiny") return {};
  if (name == "small") return detail::small_recipe();
  if (name == "base") return detail::paper_recipe(presets::base(), 1e-2, 8000, 72, 30'000, power);
  if (name == "big") return detail::paper_recipe(presets::big(), 1.5e-2, 8000, 128, 30'000, power);
  if (name == "summary") return detail::summary_recipe(2, 50, 140);
  if (name == "headline") return detail::summary_recipe(1, 1, 0);
  if (name == "parser") return detail::parser_recipe();
  if (name == "transformer-tiny") return {presets::transformer_tiny()};
  if (name == "transformer-small") return detail::transformer_recipe(presets::transformer_small(), 1, 50'000, {});
  if (name == "transformer-base") return detail::transformer_recipe(presets::transformer_base(), 6, 100'000, gnmt);
  if (name == "transformer-big") return detail::transformer_recipe(presets::transformer_big(), 6, 300'000, gnmt);
  detail::fail("there is no preset '", name, "'; there are ", detail::listed_presets());
}

}  // namespace maskattn

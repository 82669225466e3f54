// Whole training steps of a preset on the GPU: the batch going in, both passes, AdamW, and the loss coming out.
#include <algorithm>
#include <array>
#include <concepts>
#include <map>
#include <maskattn/pipeline/recipe.hpp>
#include <span>
#include <string>
#include <vector>

#include "commands.hpp"
#include "corpus.hpp"
#include "output.hpp"
#include "timing.hpp"

using namespace maskattn;

namespace bench {
namespace {

constexpr Index warmup_steps = 10;
constexpr Index steps_per_epoch = 240;
constexpr Index checked_examples = 8;

/// The preset with each step in one piece, as suits a GPU, and at a rate that shows progress within a hundred steps.
Recipe short_recipe(const std::string& preset, Index tokens) {
  Recipe recipe = Recipe::preset(preset);
  TrainConfig& config = recipe.training;
  config.batch_tokens = tokens > 0 ? tokens : config.batch_tokens * config.accumulate;
  config.accumulate = config.parallel_shards = 1;
  config.shard_tokens = 1 << 17;
  config.rate = 5e-4;
  config.warmup = warmup_steps;
  config.schedule = Schedule::constant;
  config.steps = config.save_every = 100'000'000;  // so no step takes a checkpoint
  return recipe;
}

/// All that the presets use. The standard list would compile every mask's kernels.
SublayerRegistry<Gpu> sublayers() {
  SublayerRegistry<Gpu> known;
  known.add<DMAN, SAN, Cross, FFN>();
  return known;
}

class Training {
 public:
  explicit Training(const Recipe& recipe)
      : config_(recipe.training),
        corpus_(invent_corpus(steps_per_epoch * config_.batch_tokens, recipe.model.vocabulary)),
        model_(recipe.model, Rng(1), sublayers()),
        trainer_(model_, corpus_, config_) {}

  /// A step ends by reading its loss, so the host's clock is right for it.
  std::vector<StepReport> run(Index steps) {
    std::vector<StepReport> reports(steps);
    for (StepReport& report : reports) report = trainer_.step();
    return reports;
  }

  /// What a peer needs to build the same model, and the loss by which it can tell that it has.
  void describe(JsonObject& result) const {
    JsonObject settings;
    const auto add = [&]<class T>(const T& value, const Setting& setting) {
      // The sublayers that the peers implement have no settings of their own.
      if constexpr (!std::same_as<T, SublayerSettings>) settings.add(setting.name, value);
    };
    ModelConfig::describe(model_.config(), add);
    TrainConfig::describe(config_, add);
    const CudaScope exact({.precision = Precision::fp32});
    const auto checked = std::span(corpus_).first(std::min(checked_examples, std::ssize(corpus_)));
    result.add("config", settings).add("checked_examples", checked.size()).add("loss", evaluate(model_, checked));
  }

  /// The weights, and as "corpus" every source and target in turn, each closed by the end token.
  void save_to(const std::string& file) const {
    std::vector<float> ids;
    for (const Example& example : corpus_) {
      for (const Tokens* side : {&example.source, &example.target}) {
        ids.insert(ids.end(), side->begin(), side->end());
        ids.push_back(token::end);
      }
    }
    std::map<std::string, Tensor<Gpu>> tensors{{"corpus", Tensor<Gpu>({std::ssize(ids)}, ids)}};
    for (const Parameter<Gpu>& parameter : model_.parameters()) tensors[parameter.name()] = parameter.value();
    save(tensors, file);
  }

 private:
  TrainConfig config_;
  std::vector<Example> corpus_;
  AnySeq2Seq<Gpu> model_;
  Trainer<AnySeq2Seq<Gpu>> trainer_;
};

double tokens_per_second(const std::vector<StepReport>& steps) {
  double tokens = 0;
  double seconds = 0;
  for (const StepReport& step : steps) {
    tokens += step.tokens;
    seconds += step.seconds;
  }
  return tokens / seconds;
}

void add_timing(JsonObject& result, const std::vector<StepReport>& steps) {
  std::vector<double> milliseconds(steps.size());
  std::ranges::transform(steps, milliseconds.begin(), [](const StepReport& step) { return 1e3 * step.seconds; });
  const Spread spread(milliseconds);
  result.add("last_loss", steps.back().loss).add("steps", steps.back().step);
  result.add("tokens_per_second", tokens_per_second(steps));
  result.add("ms", spread.median).add("ms_quartiles", std::array{spread.low, spread.high});
}

}  // namespace

void train_command(Words words) {
  const Flags flags(
      words,
      {{"--preset", "small"}, {"--precision", "bf16"}, {"--tokens", "0"}, {"--steps", "100"}, {"--run", "time"}});
  const std::string preset = flags.choice("--preset", Recipe::preset_names);
  const std::string run = flags.choice("--run", {"time", "once", "serve"});
  const Index steps = flags.number("--steps", 1, 1'000'000);
  const Recipe recipe = short_recipe(preset, flags.number("--tokens", 0, 1'000'000));

  const CudaScope scope({.precision = flags.precision()});
  Training training(recipe);
  JsonObject result;
  result.add("case", preset + ' ' + flags.precision_name()).add("device", Gpu::device());
  result.add("tokens", recipe.training.batch_tokens);
  result.add("first_loss", training.run(run == "once" ? 1 : warmup_steps).front().loss);
  if (run == "time") add_timing(result, training.run(steps));
  if (run == "serve") training.describe(result);
  print(result);
  if (run == "serve") {
    serve([&](const std::string& file) { training.save_to(file); },
          [&](double count) { return tokens_per_second(training.run(static_cast<Index>(count))); });
  }
}

}  // namespace bench

// The run-time model: one call loads any folder, and gives what the typed model gives.
#include <maskattn/translation.hpp>

#include "support/own_masks.hpp"
#include "support/pretrained.hpp"

using namespace maskattn;

namespace {

TrainingRun short_run(Objective objective, const std::filesystem::path& out) {
  TrainingRun run{.recipe = {.model = support::small_config(), .training = {.steps = 3, .warmup = 1}}, .out = out};
  run.recipe.model.vocabulary = 40;
  run.recipe.model.dim = 32;
  run.recipe.set_objective(objective);
  run.recipe.search.max_length = 8;
  run.training.sources = {"owls hunt mice at night", "rain fell on the hills"};
  if (objective != Objective::lm) run.training.targets = {"eulen jagen nachts", "regen fiel"};
  return run;
}

template <class Model>
void check_loads_as_any() {
  const support::TempDir dir;
  const TrainingRun run = short_run(Model::objective, dir.path());
  const Translator<Model> typed = train_translator<Model>(run);
  const AnyModel any = load_model(dir.path());
  CHECK(any.objective() == Model::objective);
  CHECK((any.config() == typed.model.config()));
  CHECK(any.count_weights() == count_weights(typed.model.parameters()));
  CHECK(any("owls hunt") == typed("owls hunt"));

  const std::vector<Example> examples = any.examples(run.training);
  CHECK(any.evaluate(examples) == evaluate(typed.model, examples));
  if constexpr (Model::objective == Objective::cmlm) {
    CHECK_ERROR(any.score_pairs(examples), "gives a target no probability");
  } else {
    CHECK(any.score_pairs(examples).at(0).score == score_pairs(typed.model, examples, any.search).at(0).score);
  }
  if constexpr (Model::objective == Objective::lm) {
    CHECK_ERROR(any.locality_entropy(examples), "has no cross-attention");
  } else {
    CHECK(any.locality_entropy(examples) == locality_entropy(typed.model, examples));
  }
}

}  // namespace

TEST_CASE("load_model takes a folder of any kind, and agrees with the typed model") {
  check_loads_as_any<support::Man<>>();
  check_loads_as_any<Cmlm<Stack<SAN, FFN>, Stack<SAN, CCAN, FFN>>>();
  check_loads_as_any<LanguageModel<Stack<ALiBi, FFN>>>();
  for (const char* family : support::families) {
    const auto folder = support::tiny_model(family);
    CHECK(load_model(folder)("The ferry leaves.") == Translator<>::load(folder)("The ferry leaves."));
  }
}

TEST_CASE("a model keeps the precision that it was loaded with, and otherwise follows the scope") {
  if (!CpuScope::supports(Precision::int8)) {
    std::cout << "SKIPPED: this build has no instructions for int8\n";
    return;
  }
  const support::TempDir dir;
  const TrainingRun run = short_run(Objective::autoregressive, dir.path());
  const std::vector<Example> examples = train_translator(run).examples(run.training);
  const AnyModel free = load_model(dir.path());
  const double exact = free.evaluate(examples);
  const double rounded = load_model(dir.path(), {.precision = Precision::int8}).evaluate(examples);
  CHECK(std::abs(rounded - exact) > 0);
  CHECK(free.evaluate(examples) == exact);

  const CpuScope scope({.precision = Precision::int8});
  CHECK(free.evaluate(examples) == rounded);
  CHECK(load_model(dir.path(), {.precision = Precision::fp32}).evaluate(examples) == exact);
}

TEST_CASE("a translator can be assigned, and its model can be taken out of a temporary") {
  auto translator = Translator<>::load(support::tiny_model("t5"));
  translator = Translator<>::load(support::tiny_model("bart"));
  CHECK(translator("The ferry leaves.") == load_model(support::tiny_model("bart"))("The ferry leaves."));
  const auto& kept = Translator<>::load(support::tiny_model("t5")).model;
  CHECK(kept.config().stack == "t5,ffn");
}

TEST_CASE("set_cross waits for the sublayers to be known") {
  auto known = SublayerRegistry<>::standard();
  known.add<MaskAttention<support::Kin>>();
  Recipe recipe;
  recipe.model.stack = "kin,gaussian,ffn";
  recipe.set_cross("cross");
  recipe.set_cross("ccan");
  CHECK(AnyCmlm<>::resolved(recipe.model, known).decoder_stack == "alibi,san,cross:ccan,ffn");
}

TEST_CASE("a precision that the build lacks is named among the model's warnings") {
  const AnyModel model = load_model(support::tiny_model("t5"), {.precision = Precision::tf32});
  REQUIRE(!model.warnings.empty());
  support::check_holds(model.warnings.back(), "computing in fp32");
}

TEST_CASE("a user's mask gets its trees from the text, and its settings through config.json") {
  const support::TempDir dir;
  auto known = SublayerRegistry<>::standard();
  known.add<MaskAttention<support::Kin>>();
  TrainingRun run = short_run(Objective::autoregressive, dir.path());
  run.recipe.model.stack = "kin,ffn";
  for (const char* each : {"kin.start=.25", "kin.radius=1", "kin.frozen=false", "kin.fade=square"}) {
    set_setting(run.recipe, each);
  }
  run.out.clear();
  CHECK_ERROR(train_translator(run, known), "its sources must be CoNLL-U");

  const std::string trees = support::test_file("examples/two_readings.conllu");
  run.training = read_text(trees, {.conllu_sources = true});
  run.training.targets = run.training.sources;
  run.out = dir.path();
  const Translator<> trained = train_translator(run, known);
  const Json saved = support::read_json(dir / "config.json");
  CHECK(saved.at("decoder_stack") == "alibi,cross,ffn");
  CHECK((saved.at("kin.start") == 0.25 && saved.at("kin.radius").dump() == "1"));
  CHECK((saved.at("kin.frozen") == false && saved.at("kin.fade") == "square"));

  CHECK_ERROR(load_model(dir.path()), "there is no sublayer 'kin'");
  const AnyModel loaded = load_model(dir.path(), {.device = cpu_device(known)});
  CHECK(loaded.formats().conllu_sources);
  const std::vector<Example> examples = loaded.examples(run.training);
  CHECK(loaded.evaluate(examples) == evaluate(trained.model, examples));
}

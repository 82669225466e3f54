// Runs on raw text, model folders and settings, from C++.
#include <maskattn/translation.hpp>

#include "support/files.hpp"
#include "support/models.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::all_weights;
using support::distance;
using Typed = Seq2Seq<Stack<DMAN, FFN>, Stack<DMAN, Cross, FFN>>;

namespace {

TrainingRun small_run(const std::filesystem::path& out) {
  TrainingRun run{.training = {"in.txt", "out.txt"}, .out = out};
  for (int i = 0; i < 24; ++i) {
    run.training.sources.push_back(detail::concat("owl ", i, " hunts"));
    run.training.targets.push_back(detail::concat("eule ", i, " jagt"));
  }
  run.validation = run.training;
  run.recipe.model = support::small_config();
  run.recipe.model.vocabulary = 40;
  run.recipe.training = {.steps = 10, .warmup = 2, .batch_tokens = 60, .save_every = 1};
  return run;
}

Translator<Typed> train(const TrainingRun& run) { return train_translator<Typed>(run); }

}  // namespace

TEST_CASE("a saved model loads whole, as a Stack and as an AnyStack") {
  const support::TempDir dir;
  TrainingRun run = small_run(dir / "a");
  run.recipe.search.beam = 2;
  const Translator<Typed> trained = train(run);
  SublayerRegistry<> known;
  known.add<DMAN, Cross, FFN>();
  const auto named = Translator<>::load(dir / "a", known);
  named.save(dir / "b");
  const auto typed = Translator<Typed>::load(dir / "b");

  CHECK(distance(all_weights(typed.model), all_weights(trained.model)) == 0);
  CHECK((typed.model.config() == trained.model.config()));
  CHECK(typed.search.beam == 2);
  CHECK(named("owl 3 hunts") == trained("owl 3 hunts"));
  CHECK(saved_recipe(dir / "a").training.batch_tokens == 60);
  using Other = Seq2Seq<Stack<FFN, DMAN>, Stack<DMAN, Cross, FFN>>;
  CHECK_ERROR(Translator<Other>::load(dir / "a"),
              "the stacks are dman,ffn and dman,cross,ffn, but this model type has ffn,dman");
}

TEST_CASE("a training state keeps the steps that a frozen parameter missed") {
  const support::TempDir dir;
  const std::vector<Example> corpus = support::reversals(8);
  const TrainConfig config{.steps = 4, .warmup = 0};
  Typed model(support::small_config(), Rng(1));
  Trainer trainer(model, corpus, config);
  freeze(model.parameters("encoder"));
  trainer.step();
  trainer.step();
  detail::save_training_state(dir / "state", model.parameters(), trainer, {});
  unfreeze(model.parameters());
  trainer.step();

  Typed resumed(support::small_config(), Rng(2));
  Trainer second(resumed, corpus, config);
  detail::load_training_state(dir / "state", resumed.parameters(), second, {});
  second.step();
  CHECK(distance(all_weights(resumed), all_weights(model)) == 0);
}

TEST_CASE("a run that stops at any step resumes to the same bits") {
  for (const Keep keep : {Keep::last, Keep::best, Keep::average}) {
    TrainingRun run = small_run({});
    run.recipe.training.keep = keep;
    const auto unbroken = all_weights(train(run).model);
    for (const Index stop : {3, 4, 8, 10}) {
      const support::TempDir dir;
      TrainingRun broken = run;
      broken.out = dir.path();
      broken.on_step = [&](const Progress& progress) { detail::require(progress.step != stop, "power cut"); };
      CHECK_ERROR(train(broken), "power cut");
      CHECK_ERROR(train(broken), "holds a model already");
      broken.resume = true;
      CHECK(distance(all_weights(train(broken).model), unbroken) == 0);
      CHECK(distance(all_weights(Translator<Typed>::load(dir.path()).model), unbroken) == 0);
      broken.training.targets[0] = "eule";
      CHECK_ERROR(train(broken), "other examples");
    }
  }
}

TEST_CASE_TEMPLATE("subword dropout and consistency change a run, fit its positions, and resume to the same bits",
                   Model, Typed, Cmlm<Stack<DMAN, FFN>, Stack<DMAN, Cross, FFN>>, LanguageModel<Stack<DMAN, FFN>>) {
  const support::TempDir dir;
  TrainingRun run = small_run({});
  run.recipe.model.max_positions = 11;  // fewer than a sentence has characters
  run.recipe.text.context = 8;
  if (Model::objective == Objective::lm) run.training.targets = run.validation.targets = {};
  const auto weights = [&] { return all_weights(train_translator<Model>(run).model); };
  const auto plain = weights();
  run.recipe.subword_dropout = 0.8;
  const auto split = weights();
  run.recipe.training.consistency = 2;
  const auto unbroken = weights();
  CHECK(distance(split, plain) > 1e-4);
  CHECK(distance(unbroken, split) > 1e-4);

  run.out = dir.path();
  run.on_step = [&](const Progress& progress) { detail::require(progress.step != 3, "power cut"); };
  CHECK_ERROR(weights(), "power cut");
  run.resume = true;
  run.recipe = saved_recipe(dir.path());
  CHECK(distance(weights(), unbroken) == 0);
}

TEST_CASE("subword dropout says if a language model's blocks leave it no room, which they do without positions") {
  for (const Positions positions : {Positions::sinusoid, Positions::none}) {
    TrainingRun run = small_run({});
    run.training.targets = run.validation.targets = {};
    run.recipe.model.positions = positions;
    run.recipe.model.max_positions = run.recipe.text.context = 8;
    run.recipe.subword_dropout = 1;
    bool warned = false;
    run.on_note = [&](const std::string& note) { warned = warned || note.find("no room") != std::string::npos; };
    train_translator<LanguageModel<Stack<DMAN, FFN>>>(run);
    CHECK(warned == (positions != Positions::none));
  }
}

TEST_CASE_TEMPLATE("a masked model and a language model resume to the same bits", Model,
                   Cmlm<Stack<DMAN, FFN>, Stack<DMAN, Cross, FFN>>, LanguageModel<Stack<DMAN, FFN>>) {
  const support::TempDir dir;
  TrainingRun run = small_run({});
  run.recipe.text.context = 9;
  if (Model::objective == Objective::lm) run.training.targets = run.validation.targets = {};
  const auto unbroken = all_weights(train_translator<Model>(run).model);
  run.out = dir.path();
  run.on_step = [&](const Progress& progress) { detail::require(progress.step != 3, "power cut"); };
  CHECK_ERROR(train_translator<Model>(run), "power cut");
  run.resume = true;
  CHECK(distance(all_weights(train_translator<Model>(run).model), unbroken) == 0);
  CHECK(distance(all_weights(Translator<Model>::load(dir.path()).model), unbroken) == 0);
  CHECK_ERROR(Translator<Typed>::load(dir.path()), "but it is being loaded as an autoregressive model");
  CHECK_ERROR(train(run), Model::objective == Objective::lm ? "which cannot start an autoregressive model"
                                                            : "cannot resume if setting objective changes");
}

TEST_CASE("a run that is extended forgets the weights that it had chosen to end with") {
  for (const Keep keep : {Keep::last, Keep::average}) {
    const support::TempDir dir;
    TrainingRun run = small_run(dir.path());
    run.recipe.training.schedule = Schedule::constant;
    run.recipe.training.keep = Keep::average;
    train(run);
    run.recipe.training.keep = keep;
    run.recipe.training.steps = 20;
    TrainingRun unbroken = run;
    unbroken.out.clear();
    run.resume = true;
    CHECK(distance(all_weights(train(run).model), all_weights(train(unbroken).model)) == 0);
    run.recipe.model.activation = Activation::gelu;
    CHECK_ERROR(train(run), "cannot resume if setting activation changes");
  }
}

TEST_CASE("a run that is asked to stop saves, and its kept weights do not notice") {
  const support::TempDir dir;
  TrainingRun run = small_run({});
  run.recipe.training.keep = Keep::average;
  run.recipe.training.save_every = 4;
  const auto unbroken = all_weights(train(run).model);
  Progress last;
  run.out = dir.path();
  run.on_step = [&](const Progress& progress) { last = progress; };
  run.should_stop = [&] { return last.step == 5; };
  train(run);
  CHECK((last.stopped && last.step == 6));
  run.resume = true;
  CHECK(distance(all_weights(train(run).model), unbroken) == 0);
}

TEST_CASE("weights that make steps fail never replace a checkpoint") {
  const support::TempDir dir;
  TrainingRun run = small_run(dir / "first");
  run.validation = {};
  const auto first = train(run);
  for (const auto& parameter : first.model.parameters()) parameter.assign(1e30 * parameter.value());
  first.save(dir / "ruined");
  const auto kept = [&] {
    return support::read_file(dir / "first/state.safetensors") + support::read_file(dir / "first/log.jsonl");
  };
  const std::string good = kept();

  run.init = dir / "ruined";
  run.overwrite = true;
  run.should_stop = [asked = false]() mutable { return std::exchange(asked, true); };
  CHECK_ERROR(train(run), "training diverged");
  run.should_stop = [] { return false; };
  run.recipe.training.steps = 1;
  CHECK_ERROR(train(run), "training diverged");
  CHECK((kept() == good));

  run = small_run(dir / "second");
  run.validation = {};
  run.recipe.training = {
      .steps = 200, .rate = 10, .warmup = 0, .schedule = Schedule::constant, .weight_decay = 1, .save_every = 1};
  CHECK_ERROR(train(run), "training diverged");
  const auto last = Translator<Typed>::load(dir / "second");
  run.training.sources.resize(8);
  run.training.targets.resize(8);
  CHECK(std::isfinite(evaluate(last.model, last.examples(run.training))));

  run.out = dir / "third";
  run.init = dir / "ruined";
  run.recipe.log_every = 1;
  CHECK_ERROR(train(run), "training diverged");
  support::check_holds(support::read_file(dir / "third/log.jsonl"), "\"skipped\":1");
}

TEST_CASE("a run can start from a saved model") {
  const support::TempDir dir;
  const auto first = train(small_run(dir.path()));
  TrainingRun second = small_run({});
  second.init = dir.path();
  second.recipe.training.rate = 0;
  CHECK(distance(all_weights(train(second).model), all_weights(first.model)) == 0);
}

TEST_CASE("unusable pairs are counted before the first step") {
  TrainingRun run = small_run({});
  run.training.sources[2] = " ";
  run.training.targets[5].clear();
  for (int i = 0; i < 200; ++i) run.validation.targets[7] += " 1";
  run.validation.target_name = "valid.txt";
  std::string notes;
  run.on_note = [&](const std::string& note) { notes += note + '\n'; };
  run.on_step = [](const Progress& /*progress*/) { detail::fail("first step"); };
  CHECK_ERROR(train(run), "first step");
  support::check_holds(notes, "in.txt:3: left out a pair with an empty side (2 in all)");
  support::check_holds(notes, "valid.txt:8: left out a pair with a side of more than max_positions = 160 tokens");
  support::check_holds(notes, "22 pairs");
}

TEST_CASE("a damaged folder is refused, with the file and the cause") {
  const support::TempDir dir;
  const auto trained = train(small_run(dir.path()));
  const auto load = [&] { return Translator<Typed>::load(dir.path()); };
  const auto with_config = [&](const char* key, const Json& value) {
    Json config = Json::parse(support::read_file(dir / "config.json"));
    config[key] = value;
    support::write_file(dir / "config.json", config.dump());
    return support::error_of(load);
  };
  SUBCASE("newer") { support::check_holds(with_config("format_version", 2), "has format version 2"); }
  SUBCASE("another kind") { support::check_holds(with_config("kind", "cmlm"), "this is a mask-predict model"); }
  SUBCASE("no kind") { support::check_holds(with_config("kind", "painter"), "its kind is \"painter\""); }
  SUBCASE("wider") {
    support::check_holds(with_config("ffn_dim", 21), "has shape [20, 12], but the model's settings need [21, 12]");
  }
  SUBCASE("deeper") { support::check_holds(with_config("layers", 3), "has no tensor 'encoder.layers.2."); }
  SUBCASE("shallower") { support::check_holds(with_config("layers", 1), "has no place in the model"); }
  SUBCASE("mistyped") { support::check_holds(with_config("dim", "12"), "config.json: setting dim is \"12\""); }
  SUBCASE("cut short") {
    support::write_file(dir / "config.json", "{\n\"dim\": ");
    CHECK_ERROR(load(), "config.json: not valid JSON: parse error at line 2");
  }
  SUBCASE("two entries of the vocabulary swapped") {
    std::string bytes = trained.vocabulary.bytes();
    const auto piece = [&](char c) { return bytes.find(std::string{'\n', '\1', c}) + 2; };
    std::swap(bytes.at(piece('w')), bytes.at(piece('j')));
    support::write_file(dir / "vocabulary.model", bytes);
    CHECK_ERROR(load(), "not the vocabulary that");
  }
  SUBCASE("a NaN never replaces good weights") {
    trained.model.parameters().back().assign(std::nan(""));
    CHECK_ERROR(trained.save(dir.path()), "not finite");
    CHECK_NOTHROW(load());
  }
}

TEST_CASE("every preset is valid, and survives JSON") {
  for (const std::string_view name : Recipe::preset_names) {
    const Recipe recipe = Recipe::preset(name);
    CHECK_NOTHROW(recipe.check());
    Recipe copy;
    read_settings(copy, Json::parse(settings_to_json(recipe).dump()), "test");
    CHECK((copy.model == recipe.model));
    CHECK(list_settings(copy) == list_settings(recipe));
  }
  CHECK_ERROR(Recipe::preset("huge"), "no preset 'huge'");
}

TEST_CASE("settings are parsed by their type") {
  Recipe recipe;
  for (const char* text :
       {"dim=64", "steps=1e3", "dropout=.25", "norm=post", "tie_embeddings=false", "stack=san,ffn"}) {
    set_setting(recipe, text);
  }
  CHECK(recipe.model.dim == 64);
  CHECK(recipe.training.steps == 1000);
  CHECK(recipe.model.dropout == 0.25);
  CHECK((recipe.model.norm == Norm::post));
  CHECK_FALSE(recipe.model.tie_embeddings);
  CHECK(recipe.model.stack == "san,ffn");
  CHECK_ERROR(set_setting(recipe, "dim"), "key=value");
  CHECK_ERROR(set_setting(recipe, "dims=3"), "no setting \"dims\"");
  CHECK_ERROR(set_setting(recipe, "dim=2.5"), "a whole number");
  CHECK_ERROR(set_setting(recipe, "dim=0"), "from 1 to 65536");
  CHECK_ERROR(set_setting(recipe, "rate=nan"), "a number");
  CHECK_ERROR(set_setting(recipe, "norm=middle"), "pre|post");
}

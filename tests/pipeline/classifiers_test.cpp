// Training classifiers and taggers, grafts onto encoders, and an encoder within a module of one's own.
#include "support/encoders.hpp"

using namespace maskattn;
using support::distance;
using support::some_outputs;
using support::Texts;
using support::tiny_model;

namespace {

ParallelText weather_or_travel() {
  return {"texts",
          "labels",
          {"Snow covers the roof.", "The flood came in May.", "The ferry leaves.", "The bridge was repaired."},
          {"weather", "weather", "travel", "travel"}};
}

TrainingRun labelling(const std::string& init, ParallelText corpus = weather_or_travel()) {
  TrainingRun run{.recipe = saved_recipe(tiny_model(init)), .training = std::move(corpus), .init = tiny_model(init)};
  run.recipe.set_objective(Objective::classifier);
  run.recipe.model.dropout = run.recipe.model.attention_dropout = 0;
  run.recipe.training.steps = 40;
  run.recipe.training.rate = 1e-2;
  return run;
}

Texts labels_for(const AnyModel& model, const Texts& texts) {
  Texts labels;
  for (const Classification& each : model.classify(texts)) labels.push_back(each.label);
  return labels;
}

}  // namespace

TEST_CASE("each family learns new labels, and can then be exported") {
  for (const std::string name : support::tiny_encoders) {
    CAPTURE(name);
    const TrainingRun run = labelling(name);
    const AnyModel model = train_model(run);
    CHECK(model.config().head.labels == Texts{"travel", "weather"});
    CHECK(labels_for(model, run.training.sources) == run.training.targets);
    const support::TempDir folder;
    export_model(model, folder / "theirs");
    const AnyModel exported = load_model(folder / "theirs");
    CHECK(some_outputs(exported) == some_outputs(model));
    CHECK(exported.text.window == model.text.window);
  }
}

TEST_CASE("a classifier is learned from nothing, with a vocabulary of its own") {
  TrainingRun run{.training = weather_or_travel()};
  run.recipe.set_objective(Objective::classifier);
  run.recipe.model = {.layers = 1, .dim = 16, .heads = 2, .ffn_dim = 16, .vocabulary = 300, .dropout = 0};
  run.recipe.training.steps = 40;
  run.recipe.training.rate = 1e-2;
  CHECK(labels_for(train_model(run), run.training.sources) == run.training.targets);
}

TEST_CASE("a classifier keeps its head for labels that it has, and a graft starts as the identity") {
  for (const std::string name : {"distilbert", "modernbert"}) {
    CAPTURE(name);
    const AnyModel before = load_model(tiny_model(name));
    const Texts& labels = before.config().head.labels;
    TrainingRun run = labelling(name, {"texts", "labels", support::some_texts, {labels[1], labels[0]}});
    run.recipe.model.stack = "dman,san,ffn";
    run.recipe.training = {.steps = 1, .rate = 0};
    const AnyModel after = train_model(run);
    CHECK(after.config().stack == "+dman," + before.config().stack);
    CHECK(some_outputs(after) == some_outputs(before));
    const support::TempDir folder;
    CHECK_ERROR(export_model(after, folder / "theirs"), "setting stack");
  }
}

TEST_CASE("with freeze only the grafts and the head learn, and the run resumes to the same bits") {
  const support::TempDir folder;
  TrainingRun run = labelling("mpnet");
  run.recipe.model.stack = "dman,san,ffn";
  run.recipe.model.dropout = 0.1;
  run.recipe.freeze = true;
  run.recipe.training.steps = 6;
  const AnyModel whole = train_model(run);
  whole.save(folder / "whole");
  load_model(run.init).save(folder / "before");
  const SafetensorsReader after(folder / "whole" / "model.safetensors");
  const SafetensorsReader before(folder / "before" / "model.safetensors");
  CHECK(after.read<float>("embedding.weight") == before.read<float>("embedding.weight"));
  CHECK(std::ranges::max(after.read<float>("encoder.layers.0.0.output.weight")) > 0);
  CHECK(std::ranges::max(after.read<float>("head.output.bias")) > 0);

  run.out = folder / "parts";
  Index steps = 0;
  run.on_step = [&](const Progress& progress) { steps = progress.step; };
  run.should_stop = [&] { return steps == 2; };
  train_model(run);
  REQUIRE(steps < 6);
  run.should_stop = [] { return false; };
  run.resume = true;
  CHECK(some_outputs(train_model(run)) == some_outputs(whole));
}

TEST_CASE("a tagger learns a label for each word") {
  const ParallelText corpus{
      "texts", "labels", {"Snow covers the old barn", "the flood in May"}, {"B-WET O O B-AT I-AT", "O B-WET O O"}};
  TrainingRun run = labelling("modernbert", corpus);
  run.recipe.set_objective(Objective::tagger);
  run.recipe.training.steps = 80;
  const std::vector<LabelledSpan> spans = train_model(run).tag(corpus.sources[0]).spans;
  REQUIRE(spans.size() == 2);
  CHECK(spans[0].label + ':' + spans[0].text + ',' + spans[1].label + ':' + spans[1].text == "WET:Snow,AT:old barn");
  run.training.targets[1] = "O O O";
  CHECK_ERROR(train_model(run), "labels:2: has 3 labels for the 4 words of texts:2");
}

TEST_CASE("validation reports the accuracy, and labels that cannot be learned are errors") {
  TrainingRun run = labelling("roberta");
  run.validation = run.training;
  run.validation.targets[0] = "travel";
  run.recipe.training.keep = Keep::last;
  Progress last;
  run.on_step = [&](const Progress& progress) { last = progress; };
  train_model(run);
  CHECK(last.metric == "accuracy");
  CHECK(last.validation_score == 75);

  run.validation.targets[1] = "sport";
  CHECK_ERROR(train_model(run), "labels:2: the label 'sport'");
  run.training.targets.assign(4, "weather");
  CHECK_ERROR(train_model(run), "labels: has one label");
  run.training.sources.assign(40, "weather");
  run.training.targets.resize(40);
  for (int i = 0; i < 40; ++i) run.training.targets[i] = "Text " + std::to_string(i);
  CHECK_ERROR(train_model(run), "40 different labels in 40 rows");
}

TEST_CASE("a pretrained encoder is a part of a module of one's own, with a graft") {
  struct Scorer : Module<> {
    TextEncoder<Stack<Grafted<DMAN>, EveryNth<3, SAN, SMAN<4>>, FFN>> text;
    Linear<> output;

    Scorer(Rng rng, const ModelConfig& config)
        : Module(rng), text(part("text"), config), output(part("output"), config.dim, 1) {}
  };
  const std::filesystem::path folder = tiny_model("modernbert");
  ModelConfig config = encoder_config(folder);
  config.stack.clear();
  config.head = {};
  const Scorer scorer(Rng(1), config);
  load_encoder(scorer.text, folder);

  const Tokenizer tokenizer = load_tokenizer(folder);
  std::vector<EncoderText> texts;
  for (const std::string& text : support::recorded<Texts>("modernbert", "texts"))
    texts.push_back({tokenizer.ids(text)});
  const EncoderBatch batch(texts);
  const auto expected = support::joined(support::recorded<support::Rows>("modernbert", "embeddings"));
  CHECK(distance(scorer.text({}, batch), expected) < 1e-5);

  Tape tape;
  Gradients gradients;
  const Context<> context{.tape = &tape, .gradients = &gradients};
  tape.backward(sum(scorer.output(context, scorer.text(context, batch))));
  CHECK(std::ranges::all_of(scorer.parameters(), [&](const Parameter<>& each) { return gradients.has(each); }));

  CHECK_ERROR(load_encoder(TextEncoder<Stack<SAN, FFN>>(config, uninitialized), folder),
              "has the stack san%3/sman:4,ffn");
  CHECK_ERROR(encoder_config(tiny_model("t5")), "no encoder of texts");
}

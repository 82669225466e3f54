// Fine-tuning of pretrained models, and sublayers grafted onto them.
#include <maskattn/pipeline/graft.hpp>

#include "support/pretrained.hpp"

using namespace maskattn;
using support::all_weights;
using support::distance;
using support::logits_of;
using support::tiny_model;

namespace {

TrainingRun tuning_of(const std::filesystem::path& init, const std::string& stack = "") {
  TrainingRun run{.recipe = saved_recipe(init), .training = support::known_pair(), .init = init};
  run.recipe.training = {.steps = 6, .rate = 3e-3, .warmup = 1, .save_every = 1};
  if (!stack.empty()) {
    run.recipe.model.stack = stack;
    run.recipe.model.decoder_stack.clear();
  }
  return run;
}

Translator<> tune(const TrainingRun& run) { return train_translator(run); }

double loss_of(const Translator<>& it) { return evaluate(it.model, it.examples(support::known_pair())); }

}  // namespace

TEST_CASE("each family can be fine-tuned") {
  for (const std::string family : support::families) {
    CAPTURE(family);
    CHECK(loss_of(tune(tuning_of(tiny_model(family)))) < loss_of(Translator<>::load(tiny_model(family))) - 0.1);
  }
}

TEST_CASE("a graft starts as the identity wherever it goes, with the norm before or after") {
  for (const std::string family : support::families) {
    for (const std::string stack : {"dman,san,ffn", "san,dman,ffn", "ffn,san,san,ffn", "san,ffn,dman"}) {
      INFO(family, " as ", stack);
      TrainingRun run = tuning_of(tiny_model(family), stack);
      run.recipe.training.rate = 0;
      const Translator<> grafted = tune(run);
      CHECK(grafted.model.config().stack.find('+') != std::string::npos);
      CHECK(distance(logits_of(grafted), logits_of(Translator<>::load(tiny_model(family)))) == 0);
    }
  }
}

TEST_CASE("with freeze only the grafts learn, and the run resumes to the same bits") {
  for (const std::string family : {"t5", "bart"}) {
    CAPTURE(family);
    const Translator<> before = Translator<>::load(tiny_model(family));
    TrainingRun run = tuning_of(tiny_model(family), "dman,san,ffn");
    run.recipe.freeze = true;
    const Translator<> after = tune(run);
    CHECK(loss_of(after) < loss_of(before) - 0.02);

    auto old = before.model.parameters().begin();
    for (const auto& parameter : after.model.parameters()) {
      if (!detail::in_grafted_sublayer(parameter.name(), after.model.config())) {
        CHECK(distance(parameter.value(), (old++)->value()) == 0);
      }
    }
    CHECK((old == before.model.parameters().end()));

    const support::TempDir dir;
    run.out = dir.path();
    run.on_step = [](const Progress& progress) { detail::require(progress.step != 3, "power cut"); };
    CHECK_ERROR(tune(run), "power cut");
    run.resume = true;
    CHECK(distance(all_weights(tune(run).model), all_weights(after.model)) == 0);
    CHECK(distance(logits_of(Translator<>::load(dir.path())), logits_of(after)) == 0);

    TrainingRun again = tuning_of(dir.path(), "dman,san,dman,ffn");
    again.recipe.training.rate = 0;
    CHECK(distance(logits_of(tune(again)), logits_of(after)) == 0);
  }
}

TEST_CASE("a start that cannot work is refused") {
  TrainingRun run = tuning_of(tiny_model("t5"));
  run.recipe.freeze = true;
  CHECK_ERROR(tune(run), "setting freeze leaves nothing to train");
  CHECK_ERROR(tune(tuning_of(tiny_model("t5"), "dman,ffn")),
              "stacks are t5,ffn and t5,cross,ffn, and the run's are dman");
  CHECK_ERROR(tune(tuning_of(tiny_model("bart"), "+san,ffn")), "a graft must be added to all the saved sublayers");

  const support::TempDir dir;
  support::write_file(dir / "added_tokens.json", "{}");
  TrainingRun beside = tuning_of(tiny_model("bart"));
  beside.out = dir.path();
  CHECK_ERROR(tune(beside), "added_tokens.json: belongs to another tokenizer");
  CHECK_ERROR(Translator<>::load(tiny_model("bart")).save(dir.path()), "belongs to another tokenizer");
  run.recipe = {};
  CHECK_ERROR(tune(run), "has other start and end tokens than the recipe");
}

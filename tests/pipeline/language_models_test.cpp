// Pretrained language models against what transformers computed with them: search, streaming, tuning and export.
#include "support/language_models.hpp"

#include <future>
#include <maskattn/inspect/inspect.hpp>
#include <numeric>

using namespace maskattn;
using support::answer_to;
using support::recorded_for;
using support::tiny_model;

namespace {

/// A copy of a tiny model with further generation keys.
AnyModel with_generation_keys(const std::string& family, const Json& keys) {
  const support::TinyCopy copy(family);
  copy.edit("generation_config.json", [&](Json& json) { json.update(keys); });
  return load_model(copy.path());
}

void check_recorded_outputs(const AnyModel& model, const Json& prompts, const Json& outputs) {
  const auto lines = prompts.get<std::vector<std::string>>();
  const std::vector<Translation> found = model.translate(lines);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    CAPTURE(lines[i]);
    CHECK(found[i].hypothesis.tokens == outputs[i].at("ids").get<Tokens>());
    const std::string text = outputs[i].at("text");
    if (text.find("\uFFFD") == std::string::npos) CHECK(found[i].text == lines[i] + text);
    if (outputs[i].contains("score"))
      CHECK(std::abs(found[i].hypothesis.score - outputs[i].value("score", 0.0)) < 1e-4);
  }
}

std::vector<std::string> streamed_pieces(const AnyModel& model, Query query) {
  std::vector<std::string> pieces;
  query.on_text = [&](std::string_view piece) {
    CHECK(detail::valid_utf8_size(piece) == piece.size());
    pieces.emplace_back(piece);
    return true;
  };
  const std::string whole = answer_to(model, query).text;
  CHECK(std::accumulate(pieces.begin(), pieces.end(), std::string()) == whole);
  return pieces;
}

TrainingRun tuning_run(const std::string& family, ParallelText text) {
  TrainingRun run{.recipe = saved_recipe(tiny_model(family)), .training = std::move(text), .init = tiny_model(family)};
  run.recipe.text.context = 32;
  run.recipe.model.dropout = run.recipe.model.attention_dropout = 0;
  run.recipe.training = {.steps = 60, .rate = 0.01, .warmup = 3, .label_smoothing = 0};
  return run;
}

AnyModel tuned_by(TrainingRun run) {
  const support::TempDir dir;
  run.out = dir.path();
  train_translator<AnyLanguageModel<>>(run);
  return load_model(dir.path());
}

}  // namespace

TEST_CASE("each family of language models has the logits of transformers") {
  for (const std::string family : support::language_families) {
    CAPTURE(family);
    const Json recorded = recorded_for(family);
    const Tokens ids = support::tokens_read(load_model(tiny_model(family)), {recorded.at("text")});
    REQUIRE(ids == recorded.at("ids").get<Tokens>());
    const auto loaded = Translator<AnyLanguageModel<>>::load(tiny_model(family));
    const Var<> last_states = loaded.model.decode({}, ids).slice(0, std::ssize(ids) - 4, 4);
    CHECK(support::distance(support::numbers(loaded.model.logits({}, last_states)), support::expected_logits(family)) <
          1e-4);
  }
}

TEST_CASE("a language model follows its generation keys as transformers does, and so does its export") {
  for (const std::string family : support::language_families) {
    const Json recorded = recorded_for(family);
    for (const Json& search : recorded.at("searches")) {
      CAPTURE(family + ' ' + search.at("settings").dump());
      const AnyModel model = with_generation_keys(family, search.at("settings"));
      check_recorded_outputs(model, recorded.at("prompts"), search.at("outputs"));
      const support::TempDir exported;
      export_model(model, exported.path());
      const AnyModel again = load_model(exported.path());
      CHECK(settings_to_json(again.search) == settings_to_json(model.search));
      check_recorded_outputs(again, recorded.at("prompts"), search.at("outputs"));
    }
  }
  CHECK_ERROR(with_generation_keys("gpt2", {{"forced_bos_token_id", 5}}), "not supported: forced_bos_token_id");
}

TEST_CASE("a prompt that leaves no room is reported, or cut after its start token") {
  AnyModel model = with_generation_keys("llama", {{"max_length", 5}});
  CHECK_ERROR(model("Two boys are building a raft."), "leave no room within setting max_total");
  model.search.max_length = 3;
  CHECK(answer_to(model, {"Two boys are building a raft."}).hypothesis.tokens.size() == 2);

  const Query endless{std::string(300, '~') + " Good"};
  support::check_holds(answer_to(model, endless).error, "but the model takes 255 tokens");
  model.text.truncate = true;
  const Tokens read = support::tokens_read(model, endless);
  CHECK(read.size() == 192);
  CHECK(read.front() == model.config().start_token);
  CHECK(read.back() == model.vocabulary.encode(endless.text).back());
}

TEST_CASE("an output is streamed in whole characters, which add up to its text") {
  for (const std::string family : support::language_families) {
    CAPTURE(family);
    AnyModel model = load_model(tiny_model(family));
    model.search.max_length = 40;
    const std::vector<std::string> pieces = streamed_pieces(model, {"Good night!\n"});
    CHECK(pieces.front() == "Good night!\n");
    CHECK(pieces.back() == "\u2603");  // which has three tokens
    CHECK(pieces.size() > 4);
    CHECK(streamed_pieces(model, {.text = "Good", .prefix = "night!"}).front() == "Good night!");

    model.search.sample = true;
    model.search.temperature = 20;  // so that it writes stray bytes
    for (std::uint64_t id = 0; id < 5; ++id) streamed_pieces(model, {.text = "The", .id = id});

    model.search = {.beam = 2, .max_length = 9};
    model.text.echo = false;
    CHECK(streamed_pieces(model, {"The"}).size() == 1);
  }
  CHECK(streamed_pieces(load_model(tiny_model("marian")), {"Good night!"}).size() == 1);
}

TEST_CASE("a callback ends its own output, while other threads share the model") {
  const AnyModel model = load_model(tiny_model("llama"));
  const std::string whole = model("The");
  const auto first_pieces = [&](int count) {
    std::string seen;
    const std::string text = model("The", [&](std::string_view piece) {
      seen += piece;
      return --count > 0;
    });
    return std::pair(seen, text);
  };
  auto other = std::async(std::launch::async, first_pieces, 1000);
  const auto [seen, text] = first_pieces(3);
  CHECK(seen == text);
  CHECK((text.size() > 4 && text.size() < whole.size() && whole.starts_with(text)));
  CHECK(other.get().first == whole);
}

TEST_CASE("a pretrained language model learns a text, or the answers to prompts") {
  for (const std::string family : {"gpt2", "mistral"}) {
    CAPTURE(family);
    const ParallelText text{.sources = std::vector<std::string>(6, "Owls hunt mice")};
    const AnyModel of_text = tuned_by(tuning_run(family, text));
    CHECK(of_text("") == "Owls hunt mice");
    CHECK(of_text.evaluate(of_text.examples(text)) < 0.5);

    const ParallelText pairs{.sources = {"Owls:", "Rain:\n"}, .targets = {"hunt\nmice", "fell"}};
    const AnyModel of_pairs = tuned_by(tuning_run(family, pairs));
    CHECK(of_pairs("Owls:") == "Owls: hunt\nmice");
    const Translation rain = answer_to(of_pairs, {"Rain:\n"});
    CHECK(rain.text == "Rain:\nfell");
    CHECK(std::abs(of_pairs.score_pairs(of_pairs.examples(pairs))[1].log_probability -
                   rain.hypothesis.log_probability) < 1e-4);
  }
  TrainingRun chats = tuning_run("qwen2", {.sources = {"Owls", "Rain"}, .targets = {"hunt", "fell"}});
  chats.recipe.text.chat = true;
  chats.recipe.training.steps = 150;
  CHECK(tuned_by(chats)("Rain") == "fell");
}

TEST_CASE("a model with a start token reads it in each block of a text, and is never asked to predict it") {
  AnyModel model = load_model(tiny_model("mistral"));
  const Tokens line = model.vocabulary.encode("Owls hunt");
  model.text.context = std::ssize(line);
  const std::vector<Example> blocks = model.examples({.sources = {"Owls hunt", "", "Owls hunt"}});
  const auto [start, end] = detail::markers_of(model.config());
  REQUIRE(blocks.size() == 4);
  CHECK(blocks[2].source == Tokens{start});
  CHECK(blocks[2].target == line);
  CHECK((blocks[3].source == Tokens{start, line.back()}));
  CHECK(blocks[3].target == Tokens{end});
}

TEST_CASE("a graft leaves a language model's outputs as they were, until it learns") {
  for (const std::string family : support::language_families) {
    CAPTURE(family);
    const ParallelText text{.sources = {"Owls hunt mice"}};
    TrainingRun run = tuning_run(family, text);
    run.recipe.model.stack = "dman,san,ffn";
    run.recipe.freeze = true;
    run.recipe.search.max_length = 51;
    run.recipe.training.steps = 10;
    const AnyModel learned = tuned_by(run);
    run.recipe.training.rate = 0;
    const AnyModel same = tuned_by(run);
    const Json recorded = recorded_for(family);
    check_recorded_outputs(same, recorded.at("prompts"), recorded.at("searches")[0].at("outputs"));
    CHECK(learned.evaluate(learned.examples(text)) < same.evaluate(same.examples(text)) - 0.1);
  }
}

TEST_CASE("inspect shows just the tokens that a pretrained language model reads") {
  const auto first_key = [](const char* family) {
    const AnyModel model = load_model(tiny_model(family));
    const AttentionMap map = inspect(model, {.sources = {"The ferry"}}).sentences.front().maps.front();
    CHECK(map.keys.size() == support::tokens_read(model, {"The ferry"}).size());
    return map.keys.front();
  };
  CHECK(first_key("gpt2").starts_with('T'));
  CHECK(first_key("mistral") == "<s>");
}

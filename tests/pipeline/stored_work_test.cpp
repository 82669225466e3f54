// Weights, folders and caches that are damaged or replaced, and runs that end before their first checkpoint.
#include <maskattn/storage.hpp>
#include <maskattn/translation.hpp>

#include "support/damage.hpp"
#include "support/models.hpp"
#include "support/numbers.hpp"
#include "support/pretrained.hpp"

using namespace maskattn;
using support::all_weights;
using support::distance;

namespace {

/// A run on files, in the folder `m`.
struct StoredRun : support::TempDir {
  using Model = Seq2Seq<Stack<DMAN, FFN>, Stack<DMAN, Cross, FFN>>;

  TrainingRun run{.out = *this / "m", .training_files = {*this / "en", *this / "de"}};
  std::string notes;

  StoredRun() {
    support::write_file(*this / "en", "owls hunt mice\nrain fell today\na red kite flies\n");
    support::write_file(*this / "de", "eulen jagen\nheute fiel regen\nein rotmilan fliegt\n");
    run.recipe.model = support::small_config();
    run.recipe.model.vocabulary = 40;
    run.recipe.training = {.steps = 4, .save_every = 2};
    run.on_note = [this](const std::string& note) { notes += note + '\n'; };
  }

  std::vector<double> train() const { return all_weights(train_translator<Model>(run).model); }
  Translator<Model> load() const { return Translator<Model>::load(run.out); }

  void cut_power_after(Index step) const {
    TrainingRun broken = run;
    broken.on_step = [&](const Progress& progress) { detail::require(progress.step != step, "power cut"); };
    CHECK_ERROR(train_translator<Model>(broken), "power cut");
  }

  std::filesystem::path cached(std::string_view kind) const {
    const auto files = detail::files_in(run.out / "cache");
    const auto found =
        std::ranges::find_if(files, [&](const auto& f) { return f.filename().string().starts_with(kind); });
    REQUIRE((found != files.end()));
    return *found;
  }
};

}  // namespace

TEST_CASE("weights of many pieces are read whole, and damage in any piece is refused") {
  const support::TempDir dir;
  const Parameters<> saved{{"a", Tensor<>::normal({3}, Rng(1))}, {"b", Tensor<>::normal({700, 1001}, Rng(2))}};
  save(saved, dir / "w");
  const auto read = [&] {
    const detail::TensorFile file(dir / "w");
    const std::vector<detail::TensorFile::Wanted> wanted{{&file, "b", {700, 1001}}, {&file, "a", {3}}};
    detail::TensorFile::read_tensors<Cpu<float>>(
        wanted, [&](std::size_t i, const Tensor<>& tensor) { CHECK(distance(tensor, saved[1 - i].value()) == 0); });
  };
  read();
  for (const std::size_t from_end : {4, 1'000'000, 2'802'800}) {
    support::flip_bit(dir / "w", from_end);
    CHECK_ERROR(read(), "is damaged: tensor 'b' does not match its checksum");
    CHECK_ERROR(load(saved, dir / "w"), "is damaged: tensor 'b' does not match its checksum");
    support::flip_bit(dir / "w", from_end);
  }
}

TEST_CASE("a model folder's damaged or edited files are named") {
  StoredRun stored;
  stored.train();
  stored.run.resume = true;
  CHECK(stored.load().warnings.empty());
  SUBCASE("the weights") {
    support::flip_bit(stored / "m/model.safetensors", 400);
    CHECK_ERROR(stored.load(), "model.safetensors: is damaged: tensor '");
    stored.run.resume = false;
    stored.run.init = std::exchange(stored.run.out, {});
    CHECK_ERROR(stored.train(), "model.safetensors: is damaged: tensor '");
  }
  SUBCASE("the state") {
    support::flip_bit(stored / "m/state.safetensors", 400);
    CHECK_ERROR(stored.train(), "state.safetensors: is damaged: tensor 'weights.");
  }
  SUBCASE("the vocabulary, outside its pieces") {
    support::replace_in_file(stored / "m/vocabulary.model", "identity", "identify");
    CHECK_ERROR(stored.load(), "vocabulary.model: not the vocabulary that");
    CHECK_ERROR(stored.train(), "vocabulary.model: not the vocabulary that");
  }
  SUBCASE("a key that is no setting") {
    support::replace_in_file(stored / "m/config.json", "\"beam\"", "\"baem\"");
    CHECK_ERROR(stored.load(), "config.json: there is no setting \"baem\"");
    CHECK_ERROR(saved_recipe(stored / "m"), "config.json: there is no setting \"baem\"");
  }
  SUBCASE("a setting that changes no shape") {
    support::replace_in_file(stored / "m/config.json", "\"relu\"", "\"gelu\"");
    support::check_holds(stored.load().warnings.at(0), "config.json: setting activation is \"gelu\", but ");
    stored.run.recipe = saved_recipe(stored / "m");
    CHECK_ERROR(stored.train(), "was trained with \"relu\", so the run cannot resume");
  }
}

TEST_CASE("a run with a whole state resumes without its weights, and writes them again") {
  StoredRun stored;
  stored.run.validation_files = stored.run.training_files;
  const auto unbroken = stored.train();
  stored.run.overwrite = true;
  SUBCASE("halfway") { stored.cut_power_after(2); }
  SUBCASE("with nothing left to do") {}
  stored.run.overwrite = false;
  stored.run.resume = true;
  support::flip_bit(stored / "m/model.safetensors", 400);
  CHECK(distance(stored.train(), unbroken) == 0);
  CHECK(distance(all_weights(stored.load().model), unbroken) == 0);
  support::check_holds(stored.notes, "has been written again from the training state");
  std::filesystem::remove(stored / "m/model.safetensors");
  stored.train();
  CHECK(distance(all_weights(stored.load().model), unbroken) == 0);
}

TEST_CASE("a loaded model keeps its weights when their file is written over or cut short") {
  StoredRun stored;
  SUBCASE("ours") { stored.train(); }
  SUBCASE("Hugging Face's") { std::filesystem::copy(support::tiny_model("t5"), stored / "m"); }
  const auto loaded = Translator<>::load(stored / "m");
  const auto before = all_weights(loaded.model);
  const auto file = stored / "m/model.safetensors";
  support::write_file(file, std::string(std::filesystem::file_size(file), '\0'));
  CHECK(distance(all_weights(loaded.model), before) == 0);
  std::filesystem::resize_file(file, 0);
  CHECK(distance(all_weights(loaded.model), before) == 0);
}

TEST_CASE("weights without checksums are refused if their file changes while they are read") {
  const support::TempDir dir;
  std::filesystem::copy(support::tiny_model("t5") / "model.safetensors", dir / "w");
  const detail::TensorFile file(dir / "w");
  const auto read = [&] { return file.tensor<Cpu<float>>("shared.weight", Shape(file.shape("shared.weight"))); };
  CHECK_NOTHROW(read());
  std::filesystem::last_write_time(dir / "w", std::filesystem::last_write_time(dir / "w") + std::chrono::seconds(2));
  CHECK_ERROR(read(), "changed while it was being read");
}

TEST_CASE("a damaged cache is made again") {
  StoredRun stored;
  const auto unbroken = stored.train();
  stored.run.overwrite = true;
  SUBCASE("a token") { support::flip_bit(stored.cached("tokens-"), 3 * 12 + 10); }
  SUBCASE("a length") { support::flip_bit(stored.cached("tokens-"), 12); }
  SUBCASE("a count of faults") { support::replace_in_file(stored.cached("tokens-"), "[[0", "[[1"); }
  SUBCASE("the vocabulary") { support::replace_in_file(stored.cached("vocabulary-"), "identity", "identify"); }
  CHECK(distance(stored.train(), unbroken) == 0);
  support::check_holds(std::exchange(stored.notes, {}), "is damaged, so it is made again");
  stored.train();
  CHECK(stored.notes.find("damaged") == std::string::npos);
}

TEST_CASE("a cache that changes under a run ends it with an error, and the run resumes to the same bits") {
  StoredRun stored;
  const auto unbroken = stored.train();
  const auto cache = stored.cached("tokens-");
  const auto train_with = [&](const auto& damage) {
    TrainingRun run = stored.run;
    run.overwrite = true;
    run.on_step = [&](const Progress& progress) {
      if (progress.step == 2) damage();
    };
    train_translator<StoredRun::Model>(run);
  };
  SUBCASE("written") {
    CHECK_ERROR(train_with([&] { support::flip_bit(cache, 3 * 12 + 10); }), "has changed since");
  }
  SUBCASE("cut short") {
    CHECK_ERROR(train_with([&] { std::filesystem::resize_file(cache, 0); }), "Resume the run");
  }
  stored.run.resume = true;
  CHECK(distance(stored.train(), unbroken) == 0);
}

TEST_CASE("a run without a checkpoint starts again as it was asked for, also over an older model") {
  StoredRun stored;
  stored.train();
  std::filesystem::copy(stored / "m", stored / "init");
  SUBCASE("in a new folder") { stored.run.out = stored / "new"; }
  SUBCASE("overwriting") { stored.run.overwrite = true; }
  stored.run.init = stored / "init";
  stored.run.recipe.training.rate = 0.02;
  TrainingRun in_memory = stored.run;
  in_memory.out.clear();
  const auto unbroken = all_weights(train_translator<StoredRun::Model>(in_memory).model);
  stored.cut_power_after(1);

  stored.run.overwrite = false;
  stored.run.resume = true;
  stored.run.init.clear();
  stored.run.recipe = recipe_to_resume(stored.run.out).value_or(Recipe());
  CHECK(distance(stored.train(), unbroken) == 0);
  support::check_holds(stored.notes, "has no checkpoint, so it starts again");
  CHECK_FALSE(std::filesystem::exists(stored.run.out / "pending-run.json"));

  support::write_file(stored.run.out / "pending-run.json", "");  // as a crash right after the first save leaves it
  CHECK(distance(stored.train(), unbroken) == 0);
  support::check_holds(stored.notes, "resuming after step 4");
}

TEST_CASE("a run that fails before it is ready does not take an older run's place") {
  StoredRun stored;
  stored.train();
  TrainingRun mistyped = stored.run;
  mistyped.overwrite = true;
  mistyped.training_files.source = stored / "absent";
  CHECK_ERROR(train_translator<StoredRun::Model>(mistyped), "absent");
  stored.run.resume = true;
  stored.train();
  support::check_holds(stored.notes, "resuming after step 4");
}

TEST_CASE("by default a run ends with its best weights, and a resumed one does not drop them unasked") {
  StoredRun stored;
  support::write_file(stored / "unlike", "kkkkkkkkkk\nwwwwwwwwww\nyyyyyyyyyy\n");  // its loss rises with training
  stored.run.validation_files = {stored / "en", stored / "unlike"};
  stored.run.recipe.training = {.steps = 12, .rate = 0.02, .save_every = 2};
  std::vector<double> losses;
  stored.run.on_step = [&](const Progress& progress) {
    if (progress.validation_loss) losses.push_back(*progress.validation_loss);
  };
  const auto trained = stored.train();
  REQUIRE(std::ranges::min(losses) < losses.back() - 0.01);
  const auto loaded = stored.load();
  CHECK(distance(all_weights(loaded.model), trained) == 0);
  CHECK(evaluate(loaded.model, loaded.examples(read_corpus(stored.run.validation_files))) ==
        doctest::Approx(std::ranges::min(losses)));
  support::check_holds(stored.notes, "keeping the weights of an earlier checkpoint");

  stored.run.resume = true;
  stored.run.validation_files = {};
  CHECK_ERROR(stored.train(), "keeps its best weights by validation data");
  stored.run.recipe.training.keep = Keep::last;
  CHECK(distance(stored.train(), trained) > 1e-3);
}

// Corpora that come as files, and the cache of their tokens.
#include <maskattn/files/folder_writer.hpp>
#include <maskattn/pipeline/training_text.hpp>
#include <maskattn/translation.hpp>

#include "support/files.hpp"
#include "support/models.hpp"
#include "support/numbers.hpp"

using namespace maskattn;

namespace {

/// More lines than one part holds, and a fault in each part.
struct LargeText : support::TempDir {
  CorpusFiles files{*this / "en", *this / "de"};
  Recipe recipe{.model = {.vocabulary = 200}};
  std::string notes;

  LargeText() {
    std::string en;
    std::string de;
    for (int i = 1; i <= 5000; ++i) {
      en += detail::concat("owl ", i, '\n');
      de += i % 2400 == 0 || i == 7 ? "\n" : detail::concat("eule ", 7 * i, '\n');
    }
    support::write_file(files.source, en);
    support::write_file(files.target, de);
  }

  detail::EncodedCorpus encode(bool from_files, detail::ForEach for_each = detail::run_serially) {
    const ParallelText text = from_files ? ParallelText() : read_corpus(files);
    notes.clear();
    detail::TrainingText source(text, from_files ? files : CorpusFiles(), *this / "cache",
                                [&](const std::string& note) { notes += note; });
    const Vocabulary words = source.vocabulary(recipe);
    return source.examples({words, recipe.text, recipe.model, recipe.objective, false}, recipe, for_each);
  }
};

void refuse_to_tokenise(Index /*count*/, const detail::FunctionRef<void(Index)>& /*job*/) { detail::fail("tokenised"); }

}  // namespace

TEST_CASE("files in parts give the examples and the warnings of the whole text") {
  LargeText text;
  SUBCASE("pairs") {
    CHECK(text.encode(true).examples.size() == 4997);
    support::check_holds(text.notes, "de:7: left out a pair with an empty side (3 in all)");
  }
  SUBCASE("a language model's blocks") {
    text.files.target.clear();
    text.recipe.set_objective(Objective::lm);
  }
  const detail::EncodedCorpus whole = text.encode(false);
  const std::string notes = text.notes;
  detail::Fingerprint read_back;
  for (const Example& example : text.encode(true).examples.unpacked()) read_back.add(example);
  CHECK(read_back.text() == whole.fingerprint);
  CHECK(text.notes == notes);
}

TEST_CASE("the cache serves the same text again, and no other") {
  LargeText text;
  const std::string fingerprint = text.encode(true).fingerprint;
  const auto from_cache = [&] { return text.encode(true, refuse_to_tokenise).fingerprint; };
  text.files.target = text / "moved";
  support::write_file(text.files.target, detail::replace_all(support::read_file(text / "de"), "\n", "\r\n"));
  CHECK(from_cache() == fingerprint);
  support::check_holds(text.notes, "moved:7: left out a pair with an empty side (3 in all)");

  SUBCASE("another line") { support::write_file(text.files.source, "x" + support::read_file(text.files.source)); }
  SUBCASE("another prefix") { text.recipe.text.source_prefix = "owl"; }
  SUBCASE("another limit") { text.recipe.model.max_positions = 5; }
  SUBCASE("another vocabulary") { text.recipe.model.vocabulary = 100; }
  SUBCASE("a damaged cache") {
    for (const auto& file : detail::files_in(text / "cache")) {
      if (file.extension() == ".safetensors") std::filesystem::resize_file(file, 2000);
    }
  }
  CHECK_ERROR(from_cache(), "tokenised");
  CHECK_NOTHROW(text.encode(true));
  CHECK_NOTHROW(from_cache());
}

TEST_CASE("unequal counts are found in any part") {
  LargeText text;
  support::write_file(text.files.target, std::string(4096, '\n'));
  CHECK_ERROR(text.encode(true), "en has 5000 lines but " + text.files.target.string() + " has 4096");
  std::swap(text.files.source, text.files.target);
  CHECK_ERROR(text.encode(true), "de has 4096 lines but " + text.files.target.string() + " has 5000");
}

TEST_CASE("packed examples come back whole, and train to the bits of plain ones") {
  const auto pack = [](const std::vector<Example>& all) {
    const auto encode = [&](detail::CorpusEncoder::Sink sink) {
      for (Example each : all) sink(std::move(each));
      return detail::CorpusProblems();
    };
    return detail::encode_in_memory(encode).examples;
  };
  const auto back = pack({{{0, 127, 128}, {16384, 9'999'999}, {{1, -1}, {0, 0, 1}, true}}, {}}).unpacked();
  REQUIRE(back.size() == 2);
  CHECK(back[0].source == Tokens{0, 127, 128});
  CHECK(back[0].target == Tokens{16384, 9'999'999});
  CHECK(back[0].tree.parents == std::vector<Index>{1, -1});
  CHECK(back[0].tree.words == std::vector<Index>{0, 0, 1});
  CHECK(back[0].tree.neighbours);
  CHECK((back[1].source.empty() && back[1].tree.parents.empty()));

  const auto plain = support::reversals(30);
  const detail::PackedExamples packed = pack(plain);
  const auto train = [](const detail::ExampleSource& corpus) {
    Cmlm<Stack<DMAN, FFN>, Stack<DMAN, Cross, FFN>> model(support::small_config(), Rng(1));
    Trainer(model, corpus, {.steps = 4, .warmup = 0, .batch_tokens = 50, .shard_tokens = 40}).run();
    return support::all_weights(model);
  };
  CHECK(support::distance(train(packed), train(plain)) == 0);
}

// Where fine-tuning starts: the dropout of transformers, a merged adapter, and rows for new tokens.
#include <maskattn/pipeline/starting_point.hpp>

#include "support/pretrained.hpp"

using namespace maskattn;
using support::tiny_model;

namespace {

/// The model that a run on this folder would begin with, if it had `extra` more tokens.
Translator<> start_of_tuning(const std::filesystem::path& folder, Index first_new_token = -1, Index extra = 0) {
  const detail::SavedModel from(folder);
  Recipe recipe = detail::recipe_of(from);
  recipe.model.vocabulary += extra;
  const auto device = detail::device_for<AnySeq2Seq<>>(AnySeq2Seq<>::default_sublayers());
  const auto start = detail::Access::make<AnyModel>(device.build(recipe.objective, recipe.model, Rng(1)),
                                                    from.vocabulary(), recipe.search, recipe.text);
  detail::take_weights(
      start, recipe, from, folder, [](const std::string& note) { FAIL_CHECK(note); }, first_new_token);
  return Translator<>::of(start);
}

/// Of a parameter with a row, or one number, for each token.
void check_new_rows(const Parameter<Cpu<float>>& saved, const Parameter<Cpu<float>>& grown, Index first_new,
                    Token unknown) {
  const std::vector<float> before = saved.value().to_vector();
  const std::vector<float> after = grown.value().to_vector();
  const Index width = saved.shape().size() / saved.shape()[0];
  CHECK(std::equal(before.begin(), before.begin() + first_new * width, after.begin()));
  if (width == 1 || std::ssize(after) == first_new * width) return;

  // The old rows' variance is half the mean squared difference between two of them.
  double variance = 0;
  for (Index i = width; i < first_new * width; ++i) variance += std::pow(before[i] - before[i - width], 2) / 2;
  variance /= static_cast<double>((first_new - 1) * width);
  double noise = 0;
  for (Index i = first_new * width; i < std::ssize(after); ++i)
    noise += std::pow(after[i] - before[unknown * width + i % width], 2);
  noise /= static_cast<double>(std::ssize(after) - first_new * width);
  CHECK((noise > variance / 8 && noise < variance / 2));
  CHECK_FALSE(std::equal(after.end() - width, after.end(), after.end() - 2 * width));
}

}  // namespace

TEST_CASE("in training, T5 alone drops a share of the states that leave each side") {
  for (const std::string family : support::families) {
    CAPTURE(family);
    const Translator<> loaded = Translator<>::load(tiny_model(family));
    const PairBatch batch(loaded.examples(support::known_pair()));
    const Context<Cpu<float>> training{.dropout = Rng(1)};
    const auto memory = loaded.model.encode(training, batch.source);
    const auto input = batch.input.tokens(detail::markers_of(loaded.model.config()));
    for (const auto& states : {memory.rows, loaded.model.decode(training, input, batch.input.sequences(), memory)}) {
      const std::vector<double> values = support::numbers(states);
      const double dropped = static_cast<double>(std::ranges::count(values, 0)) / static_cast<double>(values.size());
      CHECK(std::abs(dropped - (family == "t5" || family == "flan" ? 0.1 : 0)) < 0.05);
    }
  }
}

TEST_CASE("layerdrop keeps a model from training, but not from loading") {
  const support::TinyCopy copy("bart");
  copy.set("decoder_layerdrop", 0.1);
  CHECK_NOTHROW(copy.load());
  CHECK_ERROR(start_of_tuning(copy.path()), "config.json: decoder_layerdrop is 0.1");
}

TEST_CASE("fine-tuning starts from the merged adapter") {
  const support::TinyCopy copy("t5");
  copy.add_files_of("t5-lora");
  CHECK(support::distance(support::logits_of(start_of_tuning(copy.path())), support::expected_logits("t5-lora")) <
        1e-4);
}

TEST_CASE("new tokens start near the unknown one and apart, in spare rows and beyond them") {
  const support::TempDir own;
  Translator<>::load(tiny_model("marian")).save(own.path());
  for (const std::filesystem::path& folder : {tiny_model("t5"), tiny_model("flan"), tiny_model("bart"), own.path()}) {
    const Translator<> saved = Translator<>::load(folder);
    const Index size = saved.model.config().vocabulary;
    for (const Index extra : {0, 3}) {
      INFO(folder, " with ", extra, " more tokens");
      const auto before = saved.model.parameters();
      const auto after = start_of_tuning(folder, size - 2, extra).model.parameters();
      for (std::size_t i = 0; i < before.size(); ++i) {
        const Index rows = before[i].shape()[0];
        CHECK(after[i].shape()[0] == (rows == size ? size + extra : rows));
        check_new_rows(before[i], after[i], rows == size ? size - 2 : rows, saved.vocabulary.unknown());
      }
    }
  }
}

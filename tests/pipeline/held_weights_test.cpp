// Loaded matrices that are held as panels alone: from each kind of place in a file, and in every later use.
#include <maskattn/model.hpp>
#include <maskattn/pretrained/stored_weights.hpp>
#include <maskattn/storage.hpp>

#include "support/damage.hpp"
#include "support/pretrained.hpp"
#include "support/threads.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// One stored matrix "w" of several pieces, which three layers share.
struct SharedMatrix : support::TempDir {
  static constexpr Index in = 202;
  static constexpr Index out = 140;
  static constexpr Index skipped = 2;

  bool transposed;
  Tensor<> whole = Tensor<>::normal({skipped + 3 * out, in}, Rng(1));

  explicit SharedMatrix(bool as_columns) : transposed(as_columns) {
    save(Parameters<>{{"w", transposed ? whole.transposed() : whole}}, *this / "model.safetensors");
  }

  Tensor<> part(Index i) const { return whole.slice(0, skipped + i * out, out); }

  /// The last layer has the same part as the first.
  std::vector<Linear<>> load(std::optional<Precision> panels, bool edited = false) const {
    std::vector<Linear<>> layers;
    Parameters<> parameters;
    std::vector<std::string> names;
    detail::TensorPlaces places;
    for (Index i = 0; i < 4; ++i) {
      parameters.push_back(layers.emplace_back(uninitialized, in, out, init::xavier(), false).weight());
      places[names.emplace_back(std::to_string(i))] = {
          .name = "w", .first_row = skipped, .part = i % 3, .parts = 3, .transposed = transposed};
    }
    detail::WeightFiles files(path());
    if (edited) files.edit("w", [](detail::HostTensor& /*tensor*/) {});
    detail::StoredWeights(files, places).fill(parameters, names, panels);
    return layers;
  }
};

bool has_tensor(const Parameter<>& parameter) { return detail::Access::state(parameter)->has_tensor(); }

Tensor<> product_with(const Tensor<>& x, const Tensor<>& weight) {
  return linear(x, Context<>{}(Parameter<>("plain", weight))).value();
}

}  // namespace

TEST_CASE("each part of a stored matrix reaches its parameter, as a tensor or as panels") {
  const auto x = Tensor<>::normal({3, SharedMatrix::in}, Rng(2));
  for (const bool transposed : {false, true}) {
    const SharedMatrix stored(transposed);
    for (const std::optional<Precision> panels : {std::optional<Precision>(), {Precision::fp32}, {Precision::int8}}) {
      const CpuScope scope({panels.value_or(Precision::fp32)});
      for (const bool edited : {false, true}) {
        const auto layers = stored.load(panels, edited);
        for (Index i = 0; i < 4; ++i) {
          CHECK(distance(layers[i]({}, x), product_with(x, stored.part(i % 3))) == 0);
          CHECK(has_tensor(layers[i].weight()) == !panels);
          if (panels != Precision::int8) CHECK(distance(layers[i].weight().value(), stored.part(i % 3)) == 0);
        }
        layers[0].weight().assign(0);
        CHECK(distance(layers[3]({}, x), product_with(x, stored.part(0))) == 0);
      }
    }
  }
}

TEST_CASE("damage in any piece of a matrix that is read into panels is refused") {
  const SharedMatrix stored(false);
  for (const std::size_t from_end : {4, 300'000}) {
    support::flip_bit(stored / "model.safetensors", from_end);
    CHECK_ERROR(stored.load(Precision::fp32), "is damaged: tensor 'w' does not match its checksum");
    support::flip_bit(stored / "model.safetensors", from_end);
  }
}

TEST_CASE("a held matrix is looked up, differentiated and updated like any other") {
  const SharedMatrix stored(false);
  const Parameter<> held = stored.load(Precision::fp32)[1].weight();
  const Parameter<> plain("plain", stored.part(1));
  const std::vector<Token> ids{139, 0, 77};
  const auto tied = [&](const Context<>& context, const Parameter<>& table) {
    return linear(embedding(context(table), ids, 0.3), context(table));
  };
  CHECK(distance(tied({}, held), tied({}, plain)) == 0);
  CHECK(!has_tensor(held));

  for (const Parameter<>& table : {held, plain}) {
    Tape tape;
    Gradients<> gradients;
    tape.backward(sum(tanh(tied({.tape = &tape, .gradients = &gradients}, table))));
    table.update([&](Tensor<>& w) { w -= gradients[table]; });
  }
  CHECK(distance(held.value(), stored.part(1)) > 0);
  CHECK(distance(tied({}, held), tied({}, plain)) == 0);
}

TEST_CASE("a memo runs a layer again once its held weight is written to") {
  const SharedMatrix stored(false);
  const Linear<> layer = stored.load(Precision::fp32)[0];
  const Var<> x = Tensor<>::normal({3, SharedMatrix::in}, Rng(2));
  Memo<> memo;
  const Var<> first = memo.once(layer, Context<>{}, x);
  CHECK(detail::same_elements(memo.once(layer, Context<>{}, x).value(), first.value()));
  CHECK(!has_tensor(layer.weight()));
  layer.weight().assign(stored.part(1));
  CHECK(distance(memo.once(layer, Context<>{}, x), product_with(x.value(), stored.part(1))) == 0);
}

TEST_CASE("many tasks may be the first to ask for a held matrix's value, or for another precision") {
  const SharedMatrix stored(false);
  const Linear<> layer = stored.load(Precision::fp32)[2];
  const auto x = Tensor<>::normal({3, SharedMatrix::in}, Rng(2));
  std::vector<double> errors(16, 1);
  support::on_threads(4, [&] {
    Cpu<float>::for_each(16, [&](Index i) {
      const CpuScope scope({i % 4 == 0 ? Precision::fp32 : Precision::int8});
      errors[i] = i % 2 == 0 ? distance(layer({}, x), product_with(x, stored.part(2)))
                             : distance(layer.weight().value(), stored.part(2));
    });
  });
  CHECK(std::ranges::count(errors, 0) == 16);
}

TEST_CASE("a loaded model answers without tensors for its matrices, and without its files") {
  for (const char* family : support::families) {
    CAPTURE(std::string(family));
    const support::TinyCopy folder(family);
    const Translator<> translator = folder.load();
    for (const auto& file : std::filesystem::directory_iterator(folder.path())) support::write_file(file.path(), "");
    const std::vector<double> logits = support::logits_of(translator);
    translator("The ferry leaves.");
    Index held = 0;
    for (const Parameter<>& parameter : translator.model.parameters()) {
      const Shape& shape = parameter.shape();
      if (!detail::Access::state(parameter)->multiplied || !Cpu<float>::HeldMatrix::takes(shape[0], shape[1])) continue;
      ++held;
      CHECK(!has_tensor(parameter));
    }
    CHECK(held > 0);

    for (const Parameter<>& parameter : translator.model.parameters()) parameter.assign(parameter.value().clone());
    CHECK(distance(support::logits_of(translator), logits) == 0);
  }
}

TEST_CASE("a model that keeps only rounded weights answers almost as one that keeps the exact ones too") {
  for (const char* family : support::families) {
    CAPTURE(std::string(family));
    const AnyModel exact = load_model(support::tiny_model(family), {.precision = Precision::int8});
    const AnyModel rounded =
        load_model(support::tiny_model(family), {.precision = Precision::int8, .weights = Kept::rounded});
    const std::vector<Example> pair = exact.examples(support::known_pair());
    CHECK(rounded.evaluate(pair) == doctest::Approx(exact.evaluate(pair)).epsilon(0.02));

    const support::TempDir dir;
    exact.save(dir / "exact");
    rounded.save(dir / "rounded");
    const double stored = load_model(support::tiny_model(family)).evaluate(pair);
    CHECK(load_model(dir / "exact").evaluate(pair) == stored);
    CHECK((load_model(dir / "rounded").evaluate(pair) != stored) == CpuScope::supports(Precision::int8));
  }
}

TEST_CASE("an encoder that keeps only rounded weights rounds its table of tokens, but not its positions") {
  const support::TempDir dir;
  const std::filesystem::path folder = support::tiny_model("xlm-roberta");
  const AnyModel exact = load_model(folder);
  const AnyModel rounded = load_model(folder, {.precision = Precision::int8, .weights = Kept::rounded});
  CHECK(support::distance(rounded.embed("Good night!"), exact.embed("Good night!")) < 0.05);
  exact.save(dir / "exact");
  rounded.save(dir / "rounded");
  const auto differ = [&](const char* name) {
    return SafetensorsReader(dir / "exact" / "model.safetensors").read<float>(name) !=
           SafetensorsReader(dir / "rounded" / "model.safetensors").read<float>(name);
  };
  CHECK(differ("embedding.weight") == CpuScope::supports(Precision::int8));
  CHECK_FALSE(differ("encoder.positions.weight"));
}

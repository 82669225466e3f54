// A model and a training loop of the user's own: modules, freezing, SGD, the sharded step, and saving.
#include <functional>
#include <maskattn/storage.hpp>

#include "support/files.hpp"
#include "support/models.hpp"
#include "support/numbers.hpp"
#include "support/threads.hpp"

using namespace maskattn;
using support::all_weights;
using support::distance;
using T = Tensor<>;

namespace {

struct Head : Module<> {
  using Module::Module;
  LayerNorm<> norm{part("norm"), 8};
  Linear<> output{part("output"), 8, 1};
};

struct Network : Module<> {
  using Module::Module;
  Linear<> input{part("input"), 3, 8};
  Encoder<Stack<SAN, FFN>> body{part("body"), {.layers = 1, .dim = 8, .heads = 2, .ffn_dim = 8}};
  Head head{part("head")};

  Var<> operator()(const Context<>& context, const Var<>& x, const Sequences& sequences) const {
    const Var pooled = mean_pool(body(context, input(context, x), {sequences}), sequences);
    return head.output(context, head.norm(context, pooled));
  }
};

struct Batch {
  Sequences sequences{9, 1, 0, 30, 12, 12, 5, 0};
  T x = T::normal({69, 3}, Rng(1));
  T y = T::normal({8}, Rng(2));

  double run(ShardedStep<>& step, const Network& model) const {
    return step(sequences, Rng(3), [&](const Context<>& context, const Shard& shard) {
      return squared_error(model(context, shard.per_row(x), shard.sequences()), shard.per_sequence(y));
    });
  }
};

Gradients<> gradient_of(const Parameter<>& w, const T& value) {
  Tape tape;
  Gradients<> gradients;
  tape.backward(sum(Context<>{&tape, &gradients}(w)*value));
  return gradients;
}

}  // namespace

TEST_CASE("a module names the parameters of its parts") {
  const Network model(Rng(1));
  CHECK(model.parameters().front().name() == "input.weight");
  CHECK(model.parameters().back().name() == "head.output.bias");
  CHECK(model.head.parameters().size() == 4);
  CHECK(model.parameters("head.norm").size() == 2);
  CHECK(model.parameters("body").size() == model.body.parameters().size());
  CHECK(model.parameters().size() == model.body.parameters().size() + 6);
  CHECK_ERROR(model.parameters("hea"), "no part or parameter named 'hea'");
  CHECK(all_weights(model) == all_weights(Network(Rng(1))));
  CHECK(all_weights(model) != all_weights(Network(Rng(2))));
  static_assert(std::is_move_constructible_v<Network> && !std::is_copy_constructible_v<Network>);
}

TEST_CASE("an embedding and an RMS norm stand alone") {
  using D = Cpu<double>;
  const Embedding<D> table(Rng(1), 5, 2);
  const RmsNorm<D> norm(Rng(1), 2, 0.5);
  CHECK(distance(table({}, Tokens{3}), table.weight().value().slice(0, 3, 1)) == 0);
  CHECK(distance(norm({}, Tensor<D>({1, 2}, {1, -4})), {1. / 3, -4. / 3}) < 1e-15);
  CHECK_ERROR(norm({}, Tensor<D>::zeros({2, 1})), "x has shape [2, 1] and the gain [2]");
  const auto both = [&](const Context<D>& context) { return norm(context, table(context, Tokens{4, 0, 4})); };
  CHECK(check_gradients(both, Parameters<D>{table.weight(), norm.parameters().front()}));
}

TEST_CASE("SGD follows its formula") {
  const Parameter<> w("w", T({1, 2}, {1, 2}));
  const Gradients<> g = gradient_of(w, T({2}, {3, 4}));
  SUBCASE("plain, and once for a tied parameter") {
    CHECK(SGD<>({w, w}).step(g, 0.5) == 5);
    CHECK(distance(w.value(), {-0.5, 0}) == 0);
  }
  SUBCASE("with momentum") {
    SGD<> sgd({w}, {.momentum = 0.5});
    sgd.step(g, 1);
    sgd.step(g, 1);
    CHECK(distance(w.value(), {1 - 2.5 * 3, 2 - 2.5 * 4}) == 0);
  }
  SUBCASE("with decay and clipping") {
    SGD<>({w}, {.weight_decay = 0.5, .clip_norm = 2.5}).step(g, 1);
    CHECK(distance(w.value(), {-1, -1}) == 0);
  }
  SUBCASE("a gradient that is not finite changes nothing") {
    SGD<> sgd({w}, {.momentum = 0.5});
    CHECK(std::isnan(sgd.step(gradient_of(w, T({2}, {std::nanf(""), 1})), 1)));
    sgd.step(g, 1);
    CHECK(distance(w.value(), {-2, -2}) == 0);
  }
  SUBCASE("bad settings") {
    CHECK_ERROR(SGD<>({w}, {.momentum = 1}), "momentum is 1");
    CHECK_ERROR(SGD<>({w}).step(g, -1), "the rate is -1");
    CHECK_ERROR(AdamW<>({w}, {.beta2 = 1}), "beta2 is 1");
  }
}

TEST_CASE("frozen parameters keep their values, and gradients pass through them") {
  const Network model(Rng(1));
  const Network first(Rng(1));
  AdamW adam(model.parameters(), {.weight_decay = 0.1});
  ShardedStep step;
  Batch().run(step, model);
  const T expected = step.gradients()[model.input.weight()].clone();

  freeze(model.parameters("body"));
  Batch().run(step, model);
  CHECK(distance(step.gradients()[model.input.weight()], expected) < 1e-6);
  CHECK_FALSE(step.gradients().has(model.body.parameters().back()));
  adam.step(step.gradients(), 0.1);
  CHECK(all_weights(model.body) == all_weights(first.body));
  CHECK(all_weights(model.input) != all_weights(first.input));

  unfreeze(model.parameters());
  Batch().run(step, model);
  adam.step(step.gradients(), 0.1);
  CHECK(all_weights(model.body) != all_weights(first.body));
}

TEST_CASE("AdamW starts afresh for a parameter that was frozen") {
  const Parameter<> w("w", T::zeros({1}));
  const Gradients<> g = gradient_of(w, T({1}, {3}));
  AdamW<> adam({w}, {.beta2 = 0.999});
  w.freeze();
  for (int i = 0; i < 2000; ++i) adam.step(g, 1);
  w.unfreeze();
  for (int i = 0; i < 5; ++i) adam.step(g, 1);
  CHECK(distance(w.value(), {-5}) < 1e-4);
}

TEST_CASE("a sharded step adds up a parameter that the first shard does not reach") {
  const Parameter<> first("first", T::zeros({1}));
  const Parameter<> rest("rest", T::zeros({1}));
  const Var<> ids = T({4}, {0, 1, 2, 3});
  ShardedStep step({.shard_rows = 1});
  step({1, 1, 1, 1}, Rng(), [&](const Context<>& context, const Shard& shard) -> Var<> {
    const Var id = shard.per_sequence(ids);
    return id * context(id.item() == 0 ? first : rest);
  });
  CHECK(step.gradients()[rest].item() == 6);
}

TEST_CASE("a sharded step finds the whole batch's loss and gradients, dropout included") {
  const Network model(Rng(1));
  const Batch batch;
  Tape tape;
  Gradients<> expected;
  const Var loss = squared_error(model({&tape, &expected, Rng(3)}, batch.x, batch.sequences), batch.y);
  tape.backward(loss);

  for (const Index rows : {1, 10, 1000}) {
    ShardedStep step({.shard_rows = rows, .parallel_shards = 3});
    CHECK(batch.run(step, model) == doctest::Approx(loss.item()).epsilon(1e-5));
    for (const Parameter<>& w : model.parameters()) CHECK(distance(step.gradients()[w], expected[w]) < 1e-4);
  }
}

TEST_CASE("a sharded loop gives the same bits on any number of threads") {
  const auto train = [] {
    const Network model(Rng(1));
    SGD sgd(model.parameters(), {.momentum = 0.9});
    ShardedStep step({.shard_rows = 10});
    for (int i = 0; i < 3; ++i) {
      Batch().run(step, model);
      sgd.step(step.gradients(), 0.01);
    }
    return all_weights(model);
  };
  CHECK(distance(support::on_threads(5, train), support::on_threads(1, train)) == 0);
}

TEST_CASE("a shard cuts lists, and a misused step says what is wrong") {
  const Shard shard({2, 3, 1}, 1, 1);
  const Tokens labels{10, 11, 12, 13, 14, 15};
  CHECK(distance(shard.per_row(labels), {12, 13, 14}) == 0);
  CHECK_ERROR(shard.per_sequence(labels), "6 entries for a batch of 3 sequences");

  const Parameter<> w("w", T::zeros({2}));
  ShardedStep<> step;
  const auto unsummed = [&](const Context<>& context, const Shard& /*shard*/) { return context(w); };
  CHECK_ERROR(step({1, 1}, Rng(), unsummed), "the loss has shape [2]");
  CHECK_ERROR(step({}, Rng(), unsummed), "no sequences");
}

TEST_CASE("a module loads what another saved, or else stays as it is") {
  const support::TempDir dir;
  const Network model(Rng(1));
  const Batch batch;
  save(model, dir / "whole");

  const Network other(Rng(2));
  other({}, batch.x, batch.sequences);  // packs the weights, which loading must refresh
  load(other, dir / "whole");
  CHECK(distance(other({}, batch.x, batch.sequences), model({}, batch.x, batch.sequences)) == 0);

  const Network third(Rng(3));
  const std::vector before = all_weights(third);
  save(model.input, dir / "part");
  CHECK_ERROR(load(third, dir / "part"), "body.layers.0.0.norm.weight");
  CHECK_ERROR(load(third.head, dir / "whole"), "has no place in the module");
  CHECK_ERROR(load(third, dir / "absent"), "absent");
  CHECK_ERROR(load(Linear<>(Setup<>(Rng()) / "input", 4, 8), dir / "part"), "'input.weight' has shape [8, 3]");
  CHECK_ERROR(load(Parameters<>{third.input.bias(), other.input.bias()}, dir / "part"), "two parameters to load");
  CHECK(all_weights(third) == before);
  load(third.parameters("head"), dir / "whole", {.ignore_unused = true});
  CHECK(all_weights(third.head) == all_weights(model.head));

  const std::string good = support::read_file(dir / "whole");
  model.input.bias().assign(std::nan(""));
  CHECK_ERROR(save(model, dir / "whole"), "'input.bias' is not finite");
  CHECK(support::read_file(dir / "whole") == good);
}

TEST_CASE_TEMPLATE("gradients that stay not finite are an error", Optimizer, SGD<>, AdamW<>) {
  const Parameter<> w("w", T::zeros({1}));
  const Gradients<> good = gradient_of(w, T({1}, {1}));
  const Gradients<> bad = gradient_of(w, T({1}, {std::nanf("")}));
  Optimizer optimizer({w});
  for (int step = 0; step < 100; ++step) optimizer.step(step % 4 == 0 ? bad : good, 0.1);
  for (int step = 0; step < 32; ++step) optimizer.step(good, 0.1);
  for (int step = 0; step < 9; ++step) CHECK(std::isnan(optimizer.step(bad, 0.1)));
  CHECK_ERROR(optimizer.step(bad, 0.1), "the gradients were not finite in 10 recent steps");
  CHECK(optimizer.step(good, 0.1) == 1);
}

TEST_CASE_TEMPLATE("gradients that reach no parameter are an error", Optimizer, SGD<>, AdamW<>) {
  const Network model(Rng(1));
  const Network other(Rng(1));
  ShardedStep step;
  Batch().run(step, other);
  Optimizer optimizer(model.parameters());
  CHECK_ERROR(optimizer.step(step.gradients(), 0.1), "no gradient for 'input.weight' or any other");
  CHECK_ERROR(optimizer.step({}, 0.1), "no backward pass has filled them");
  CHECK_ERROR(Optimizer(Parameters<>{}).step({}, 0.1), "no parameters");
  freeze(model.parameters());
  CHECK(optimizer.step({}, 0.1) == 0);
}

TEST_CASE("a pass that reads a parameter's value() is an error, unless it stops the gradient on purpose") {
  const Parameter<> w("w", T({2, 2}, {1, 2, 3, 4}));
  const Parameter<> slope("slope", T({1}, {0.5}));
  const Parameter<> teacher("teacher", T({1}, {2}));
  const T x = T::normal({3, 2}, Rng(1));
  SGD<> sgd({w, slope});
  const auto step_with = [&](const std::function<Var<>(const Context<>&)>& factor) {
    Tape tape;
    Gradients<> gradients;
    const Context<> context{&tape, &gradients};
    const Var y = linear(x, context(w));
    tape.backward(sum(attention(y, y, y, exp(-per_head(factor(context)) * abs(pos::offset)))));
    CHECK(std::isfinite(sum(slope.value()).item()));  // as for a log
    sgd.step(gradients, 0.01);
  };
  const char* error = "SGD: the pass read the value() of the parameter 'slope'";
  CHECK_ERROR(step_with([&](auto&) { return slope.value(); }), error);
  CHECK_ERROR(step_with([&](auto&) { return T(2 * slope.value().slice(0, 0, 1)); }), error);
  CHECK_ERROR(step_with([&](auto&) {
                return Var<>(sigmoid(linear(T({1}, {1}), slope.value().reshape({1, 1}))));
              }),
              error);
  CHECK_ERROR(step_with([&](auto& in) { return Var<>(in(slope) + sum(square(w.value()))); }), "parameter 'w'");

  step_with([&](auto& in) { return in(slope).value(); });
  step_with([&](auto&) { return slope.value().clone(); });
  step_with([&](auto&) { return Context<>{}(slope); });
  step_with([&](auto& in) { return Var<>(in(slope) * (slope.value() > 0) * teacher.value()); });
  CHECK(slope.value().item() != 0.5F);
  slope.freeze();
  step_with([&](auto&) { return slope.value(); });
  slope.unfreeze();
  step_with([&](auto& in) { return in(slope); });
}

TEST_CASE("a module that was not loaded, or only in part, can neither run nor be saved") {
  const support::TempDir dir;
  const Network model(Rng(1));
  const Network blank(uninitialized);
  const Batch batch;
  save(model, dir / "whole");
  CHECK_ERROR(blank({}, batch.x, batch.sequences), "was built uninitialized, and has not been loaded");
  load(blank.input, dir / "whole", {.ignore_unused = true});
  load(blank.body, dir / "whole", {.ignore_unused = true});
  CHECK_ERROR(blank({}, batch.x, batch.sequences), "the parameter 'head.norm.");
  CHECK_ERROR(save(blank, dir / "blank"), "the parameter 'head.norm.weight' was built uninitialized");
  load(blank.head, dir / "whole", {.ignore_unused = true});
  CHECK(distance(blank({}, batch.x, batch.sequences), model({}, batch.x, batch.sequences)) == 0);
}

TEST_CASE("nothing trains under an int8 scope") {
  support::Man<> model(support::small_config(), Rng(1));
  const auto corpus = support::reversals(10);
  const CpuScope scope({.precision = Precision::int8});
  CHECK_ERROR(Trainer(model, corpus).step(), "cannot record under an int8 scope");
  ShardedStep step({.shard_rows = 10});
  CHECK_ERROR(Batch().run(step, Network(Rng(1))), "cannot record under an int8 scope");
}

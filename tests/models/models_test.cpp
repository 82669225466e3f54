// Whole models: sizes, gradients, and what must not influence an output.
#include "support/models.hpp"

#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;
using support::Man;
using support::small_config;
using D = Cpu<double>;

TEST_CASE("the presets have the published numbers of parameters") {
  const auto count = [](const ModelConfig& config) {
    return count_weights(AnySeq2Seq<D>(config, uninitialized).parameters());
  };
  CHECK(count(presets::tiny()) == 2'881'576);
  CHECK(count(presets::small()) == 36'770'846);
  CHECK(count(presets::base()) == 63'139'948);
  CHECK(count(presets::big()) / 10'000 == 21'433);  // 214.34M, cut off instead of rounded
  CHECK(count(presets::summary()) == 125'460'636);
  CHECK(count(presets::transformer_tiny()) == 2'349'568);
  CHECK(count(presets::transformer_small()) == 36'741'120);
  CHECK(count(presets::transformer_base()) == 63'082'496);
  CHECK(count(presets::transformer_big()) == 214'245'376);
}

TEST_CASE("a whole model's gradients agree with finite differences") {
  ModelConfig config = small_config();
  SUBCASE("pre-norm, sinusoids, tied") {}
  SUBCASE("post-norm, learned positions, untied") {
    config.norm = Norm::post;
    config.positions = Positions::learned;
    config.max_positions = 8;
    config.tie_embeddings = false;
  }
  const Man<D> model(config, Rng(1));
  const PairBatch batch(support::reversals(3));
  const auto loss = [&](const Context<D>& context) { return model.loss(context, batch, {0.1}).total; };
  CHECK(check_gradients(loss, model.parameters(), {.most_elements = 4}));
}

TEST_CASE("an encoder's gradients agree with finite differences") {
  const Encoder<Stack<DMAN, SAN, FFN>, D> encoder(small_config(), Rng(1));
  const auto x = Tensor<D>::normal({7, 12}, Rng(2));
  CHECK(check_gradients(
      [&](const auto& context) {
        return encoder(context, x, {{3, 4}});
      },
      encoder.parameters(), {.most_elements = 4}));
  CHECK_ERROR(encoder({}, Tensor<D>::zeros({2, 5})), "[2, 5], not [rows, 12]");
  CHECK_ERROR(encoder({}, Tensor<D>::zeros({161, 12})), "161 positions is longer than the model's max_positions, 160");
}

TEST_CASE("AnyStack has the names and the bits of the matching Stack") {
  const Man<D> typed(small_config(), Rng(1));
  const AnySeq2Seq<D> named(small_config(), Rng(1));
  CHECK((typed.config() == named.config()));
  CHECK(named.config().decoder_stack == "dman,san,cross,ffn");
  const PairBatch batch(support::reversals(5));
  const auto run = [&](const auto& model) {
    Tape tape;
    Gradients<D> gradients;
    tape.backward(model.loss({&tape, &gradients, Rng(2)}, batch).total);
    std::map<std::string, std::vector<double>> all;
    for (const auto& parameter : model.parameters()) all[parameter.name()] = gradients[parameter].to_vector();
    return all;
  };
  CHECK((run(typed) == run(named)));
  CHECK(run(typed).contains("decoder.layers.1.0.mask.offset"));
}

TEST_CASE("a Stack refuses a setting that names other sublayers") {
  using Plain = Seq2Seq<Stack<SAN, FFN>, Stack<SAN, Cross, FFN>, D>;
  CHECK_ERROR((Encoder<Stack<SAN, FFN>, D>({.stack = "alibi,ffn"}, uninitialized)),
              "the stacks are alibi,ffn, but this model type has san,ffn");
  CHECK_ERROR((LanguageModel<Stack<SAN, FFN>, D>::resolved({.stack = "ffn,san"})), "the stacks are ffn,san, but");
  CHECK_ERROR(Plain::resolved({.stack = "dman,san,ffn"}), "the stacks are dman,san,ffn and san,cross,ffn, but");
  CHECK_ERROR(Plain::resolved({.decoder_stack = "dman,ffn"}), "the stacks are san,ffn and dman,cross,ffn, but");
  for (const ModelConfig& agrees : {ModelConfig{}, {.stack = ""}, {.stack = "SAN, ffn", .decoder_stack = "san,ffn"}}) {
    CHECK(detail::stacks_in_words(Plain::resolved(agrees)) == "san,ffn and san,cross,ffn");
  }
  CHECK(Man<D>::resolved({.stack = "c5"}).stack == "dman,san,ffn");
  CHECK(Seq2Seq<Stack<SAN, FFN>, AnyStack, D>::resolved({}).decoder_stack == "san,cross,ffn");
}

TEST_CASE("a stack's text chooses by depth as FirstLayers does") {
  using Lowest = FirstLayers<1, GaussianSAN<GaussianWindow::layer>, FirstLayers<2, RootSMAN, SMAN<1>>>;
  ModelConfig config = small_config();
  config.layers = 3;
  const Encoder<Stack<Lowest, HalfSMAN, FFN>, D> typed(config, Rng(1));
  CHECK(typed.config().stack == "gaussian:layer@1/sman:root@2/sman:1,sman:half,ffn");
  const Encoder<AnyStack, D> named(typed.config(), Rng(1));
  const auto run = [](const auto& model) {
    Tape tape;
    Gradients<D> gradients;
    tape.backward(sum(exp(model({&tape, &gradients, Rng(2)}, Tensor<D>::normal({25, 12}, Rng(3)), {{20, 5}}))));
    std::map<std::string, std::vector<double>> all;
    for (const auto& parameter : model.parameters()) all[parameter.name()] = gradients[parameter].to_vector();
    return all;
  };
  const auto found = run(typed);
  CHECK((found == run(named)));
  CHECK(found.contains("encoder.layers.0.0.mask.centre"));
  CHECK_FALSE(found.contains("encoder.layers.1.0.mask.centre"));
}

TEST_CASE("the paper's stackings have names, and a decoder gets SAN for a Gaussian mask") {
  const auto stacks = [](const std::string& stack) {
    const ModelConfig config = AnySeq2Seq<D>::resolved({.stack = stack});
    return config.stack + " " + config.decoder_stack;
  };
  CHECK(stacks("c1") == "ffn,san,ffn ffn,san,cross,ffn");
  CHECK(stacks("c2") == "san,san,ffn san,san,cross,ffn");
  CHECK(stacks("c3") == "dman,dman,ffn dman,dman,cross,ffn");
  CHECK(stacks("c4") == "san,dman,ffn san,dman,cross,ffn");
  CHECK(stacks("C5") == "dman,san,ffn dman,san,cross,ffn");
  CHECK(AnySeq2Seq<D>::resolved({.decoder_stack = "ccan@1/cross,ffn"}).decoder_stack == "cross:ccan@1/cross,ffn");
  CHECK(stacks("gaussian:fixed,ffn") == "gaussian:fixed,ffn san,cross,ffn");
  CHECK(stacks("gaussian@3/san,ffn") == "gaussian@3/san,ffn san,cross,ffn");
  CHECK(stacks("dman@1/gaussian@3/sman:4,ffn") == "dman@1/gaussian@3/sman:4,ffn dman@1/san@3/sman:4,cross,ffn");
}

TEST_CASE("a sentence's loss, dropout included, does not depend on its batch") {
  const Man<D> model(small_config(), Rng(1));
  const auto corpus = support::reversals(6);
  const auto surprisals = [&](const std::vector<Index>& chosen, std::optional<Rng> rng) {
    return model.loss({.dropout = rng}, PairBatch(corpus, chosen)).surprisals;
  };
  const Tensor<D> alone = surprisals({4}, Rng(2));
  const Tensor<D> together = surprisals({0, 5, 4}, Rng(2));
  CHECK(distance(together.slice(0, together.size() - alone.size(), alone.size()), alone) == 0);
  CHECK(support::numbers(surprisals({4}, Rng(3))) != support::numbers(alone));
  CHECK(support::numbers(surprisals({4}, std::nullopt)) != support::numbers(alone));
}

TEST_CASE("the decoder sees the whole source and none of its own future") {
  const Man<D> model(small_config(), Rng(1));
  const auto first_three = [&](Tokens source, Tokens target) {
    const std::vector<Example> one{{std::move(source), std::move(target)}};
    return support::numbers(model.loss({}, PairBatch(one)).surprisals.slice(0, 0, 3));
  };
  CHECK(distance(first_three({3, 4}, {5, 6, 7, 8}), first_three({3, 4}, {5, 6, 7, 9, 10})) == 0);
  CHECK(first_three({3, 4}, {5, 6, 7})[0] != first_three({3, 5}, {5, 6, 7})[0]);
}

TEST_CASE("a bad config names the setting") {
  const auto build = [](auto change) {
    ModelConfig config = small_config();
    change(config);
    return support::error_of([&] { AnySeq2Seq<D>(config, Rng(1)); });
  };
  support::check_holds(build([](auto& c) { c.heads = 5; }), "heads is 5, which does not divide dim 12");
  support::check_holds(build([](auto& c) { c.dropout = 1; }), "setting dropout is 1");
  support::check_holds(build([](auto& c) { c.layers = -1; }), "setting layers is -1");
  support::check_holds(build([](auto& c) { c.stack = "san,fnn"; }), "no sublayer 'fnn'");
  support::check_holds(build([](auto& c) { c.stack = "san,cross,ffn"; }), "belongs in the decoder");
  support::check_holds(build([](auto& c) { c.stack = "san@1/cross,ffn"; }), "belongs in the decoder");
  support::check_holds(build([](auto& c) { c.decoder_stack = "san@1/gaussian,ffn"; }), "belongs in the encoder");
  support::check_holds(build([](auto& c) { c.stack = "c6"; }), "no sublayer 'c6'");
  support::check_holds(build([](auto& c) { c.stack = "san@9/sun"; }), "no sublayer 'sun'");
  for (const char* stack : {"san@3", "san@/ffn", "san@-1/ffn", "san@x/ffn"}) {
    support::check_holds(build([&](auto& c) { c.stack = stack; }), "not of the form LOWER@N/UPPER");
  }
}

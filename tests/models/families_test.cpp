// The masked model, the language model, trees for sources, and locality entropy.
#include "support/models.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;
using support::numbers;
using support::small_config;
using D = Cpu<double>;

namespace {

ModelConfig with_stacks(const std::string& stack, const std::string& decoder_stack = "") {
  ModelConfig config = small_config();
  config.stack = stack;
  config.decoder_stack = decoder_stack;
  config.ccan_window = 1;
  return config;
}

/// Each source is a chain of words of one token.
std::vector<Example> with_chains(std::vector<Example> examples) {
  for (Example& example : examples) {
    for (Index t = 0; t < std::ssize(example.source); ++t) {
      example.tree.parents.push_back(t - 1);
      example.tree.words.push_back(t);
    }
  }
  return examples;
}

}  // namespace

TEST_CASE(
    "the gradients of a masked model with trees and CCAN, and of a language model, agree with finite differences") {
  const std::vector<Example> corpus = with_chains(support::reversals(3));
  const auto check = [](const auto& model, const auto& batch) {
    const auto loss = [&](const Context<D>& context) { return model.loss(context, batch, {0.1}).total; };
    CHECK(check_gradients(loss, model.parameters(), {.most_elements = 3}));
    const auto of_two_passes = [&](const Context<D>& context) {
      return model.loss(context, batch, {.smoothing = 0.1, .consistency = 2}).total;
    };
    CHECK(check_gradients(of_two_passes, model.parameters(), {.most_elements = 1}));
  };
  ModelConfig config = with_stacks("tree:learned,tree:1,ffn", "dman,ccan,ffn");
  config.input_norm = true;
  check(AnyCmlm<D>(config, Rng(1)), MaskedBatch(corpus, Rng(2)));
  check(AnyLanguageModel<D>(with_stacks("dman,alibi,ffn"), Rng(1)), TextBatch(corpus));
}

TEST_CASE("a masked batch hides from one token to all, evenly, and the same in any batch") {
  const std::vector<Example> corpus(4000, {{3}, {4, 5, 6, 7}});
  const MaskedBatch batch(corpus, Rng(1));
  const auto input = batch.input.tokens();
  std::vector<double> by_count(5);
  std::vector<double> by_place(5);
  for (Index i = 0; i < 4000; ++i) by_count[std::ranges::count(input.subspan(5 * i, 5), token::hidden)] += 1.0 / 4000;
  for (const Token row : batch.hidden_rows) by_place[row % 5] += 1.0 / 4000;
  CHECK(distance(by_count, {0, 0.25, 0.25, 0.25, 0.25}) < 0.025);
  CHECK(distance(by_place, {0.625, 0.625, 0.625, 0.625, 0}) < 0.025);
  CHECK(std::ranges::equal(batch.hidden_rows, batch.hidden_tokens,
                           [](Token row, Token was) { return was == 4 + row % 5; }));
  CHECK(
      std::ranges::equal(MaskedBatch(corpus, std::vector<Index>{77}, Rng(1)).input.tokens(), input.subspan(5 * 77, 5)));
  CHECK_ERROR(MaskedBatch(std::vector<Example>{{{3}, {}}}, Rng(1)), "example 0 has no target token");
}

TEST_CASE("a masked model's loss is that of the hidden tokens and the length, and its decoder sees both ways") {
  const AnyCmlm<D> model(small_config(), Rng(1));
  const MaskedBatch batch(std::vector<Example>{{{3, 4, 5, 6}, {7, 8}}}, Rng(1));
  const auto encoded = model.encode({}, batch.source);
  CHECK(encoded.memory.rows.rows() == 5);
  const Loss<D> loss = model.loss({}, batch);
  const double of_length = -numbers(log_softmax(encoded.length_logits)).at(160 - 2);
  CHECK(loss.surprisals.size() == batch.predicted());
  CHECK(loss.total.item() == doctest::Approx(sum(loss.surprisals).item() + of_length));

  const auto first_state = [&](Token last) {
    const TokenBatch input(std::vector<Tokens>{{token::hidden, last}}, TokenBatch::Marker::end_after);
    return model.decode({}, input, encoded.memory, Tokens{0});
  };
  CHECK(distance(first_state(8), first_state(9)) > 1e-3);
}

TEST_CASE("a text's blocks predict each token once, from the tokens before it alone") {
  const AnyLanguageModel<D> model(small_config(), Rng(1));
  const Tokens text{3, 4, token::end, 5, 6, 7, token::end};
  const TextBatch blocks(text_blocks(text, 3));
  CHECK(std::ranges::equal(blocks.target_tokens, text));
  CHECK(std::ranges::equal(blocks.input.tokens(), Tokens{token::end, 3, 4, token::end, 5, 6, 7}));
  CHECK(blocks.input.sequences().count() == 3);

  const Tensor<D> whole = model.loss({}, TextBatch(text_blocks(text, 7))).surprisals;
  CHECK(distance(model.loss({}, blocks).surprisals.slice(0, 0, 3), whole.slice(0, 0, 3)) < 1e-12);
  CHECK(perplexity(model, text_blocks(text, 7)) == doctest::Approx(std::exp(mean(whole).item())));
  CHECK_ERROR(AnyLanguageModel<D>(with_stacks("san,cross,ffn"), Rng(1)), "has cross-attention, but a language model");
}

TEST_CASE("subwords take their word's distances, and markers are next to all") {
  SourceTree tree{.parents = {1, -1, 1, 2}, .words = {0, 0, 2, 3}};
  const DistanceMatrix expected{{0, 0, 2, 3, 1}, {0, 0, 2, 3, 1}, {2, 2, 0, 1, 1}, {3, 3, 1, 0, 1}, {1, 1, 1, 1, 0}};
  CHECK((token_distances(tree, 0, 1) == expected));
  CHECK(token_distances(tree, 1, 0).at(1) == std::vector<Index>{1, 0, 0, 2, 3});
  tree.neighbours = true;
  CHECK(token_distances(tree).at(0) == std::vector<Index>{0, 0, 1, 2});
  CHECK_ERROR(token_distances({{-1}, {1}}), "is of word 1, but the tree has 1 words");
}

TEST_CASE("a source's tree reaches the encoder's mask") {
  ModelConfig config = with_stacks("tree:1,ffn");
  config.layers = 1;
  const AnySeq2Seq<D> model(config, Rng(1));
  CHECK(model.config().decoder_stack == "san,cross,ffn");
  CHECK(AnySeq2Seq<D>::resolved(with_stacks("tree:learned,ffn")).decoder_stack == "dman,cross,ffn");
  const auto first_state = [&](Token third, std::vector<Index> parents) {
    const PairBatch batch(std::vector<Example>{{{3, 4, third}, {5}, {std::move(parents), {0, 1, 2}}}});
    return model.encode({}, batch.source).rows.slice(0, 0, 1);
  };
  CHECK(distance(first_state(5, {-1, 0, 1}), first_state(6, {-1, 0, 1})) == 0);
  CHECK(distance(first_state(5, {-1, 0, 0}), first_state(6, {-1, 0, 0})) > 1e-3);
  CHECK_ERROR(PairBatch(std::vector<Example>{{{3, 4}, {5}, {{-1}, {0}}}}),
              "has 2 tokens, but its tree gives the words of 1");
  CHECK_ERROR(AnySeq2Seq<D>::resolved(with_stacks("san", "tree:2,ffn")), "only a source has a tree");
}

TEST_CASE("the locality entropy of even attention is the logarithm of the keys that it spreads over") {
  const std::vector<Example> corpus{{{3, 4, 5}, {6, 7}}, {{3, 4, 5, 6, 7, 8, 9}, {6}}};
  const auto entropy = [&](const char* cross, double gate) {
    const AnySeq2Seq<D> model(with_stacks("ffn", cross), Rng(1));
    for (const Parameter<D>& parameter : model.parameters()) {
      if (parameter.name().find(".query.") != std::string::npos) parameter.assign(0);
      if (parameter.name().ends_with("gate_bias")) parameter.assign(gate);
    }
    return locality_entropy(model, corpus);
  };
  CHECK(entropy("cross", 0) == doctest::Approx((3 * 2 + 2 * 3) / 5.0));
  CHECK(entropy("ccan", 99) == doctest::Approx((3 * 2 + 2 * 3) / 5.0));
  CHECK(entropy("ccan", -99) == doctest::Approx(1));  // ties go to key 0, whose window holds two keys
}

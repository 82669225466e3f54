// The newer forms of attention: as settings of every sublayer, as sublayers, and in a sublayer of one's own.
#include "support/doubles.hpp"
#include "support/numbers.hpp"
#include "support/own_sublayer.hpp"
#include "support/sublayers.hpp"

using namespace maskattn;
using support::Built;
using support::distance;

namespace {

ModelConfig with_every_setting(Positions positions = Positions::rotary) {
  return {.layers = 1,
          .dim = 12,
          .heads = 4,
          .ffn_dim = 10,
          .vocabulary = 17,
          .positions = positions,
          .reach = 3,
          .dropout = 0,
          .head_dim = 6,
          .key_heads = 2,
          .qk_norm = true,
          .output_gate = true,
          .rotary_dim = 4,
          .rotary_base = 100};
}

void check_passes(const MaskReport& report) {
  INFO(report);
  for (const auto& check : {report.gradients, report.skipping, report.leakage, report.decoding, report.precision}) {
    CHECK(check.passed());
  }
}

/// Frame by frame, for one channel.
template <class Model, class B>
Tensor<B> run_as_stream(const Model& model, const Tensor<B>& x, const StreamOptions& options = {}) {
  Stream<B> stream(options);
  auto y = Tensor<B>::empty(x.shape());
  for (Index t = 0; t < x.rows(); ++t) {
    y.slice(0, t, 1).assign(stream(model, Var<B>(x.slice(0, t, 1)), Flow<B>{.causal = true}).value());
  }
  return y;
}

}  // namespace

TEST_CASE("grouped heads, QK-norm, rotary positions and the output gate follow their formulas") {
  const Built<SAN> built(with_every_setting(Positions::rotary_adjacent));
  const T x = support::rows(9);
  const V h = built.norm(x);
  const Rotary rotary(6, {.pairing = RotaryPairing::adjacent, .dim = 4, .base = 100});
  const auto heads = [&](const std::string& name, Index count) {
    return transpose(reshape(built.project(h, name), {9, count, 6}), 0, 1);
  };
  const auto for_each_query_head = [](const V& two) { return take(two, Indices{0, 0, 1, 1}, 0); };
  const V q = rotary(rms_norm(heads("query", 4), built["query.norm.weight"], 1e-5));
  const V k = for_each_query_head(rotary(rms_norm(heads("key", 2), built["key.norm.weight"], 1e-5)));
  const V y = matmul(softmax(matmul(q, transpose(k)) / std::sqrt(6)), for_each_query_head(heads("value", 2)));
  const V gated = reshape(transpose(y, 0, 1), {9, 24}) * sigmoid(built.project(h, "gate"));
  CHECK(distance(built.layer({}, x, {}), V(x + built.project(gated, "output"))) < 1e-12);
  CHECK_ERROR((ModelConfig{.heads = 8, .key_heads = 3}.check()), "key_heads is 3, which does not divide heads 8");
}

TEST_CASE("those settings pass every check") {
  check_passes(check_mask<DMAN>({.config = with_every_setting(), .length = 140}));
}

TEST_CASE("those settings work in every kind of sublayer of a translator, and in its search") {
  ModelConfig config = with_every_setting();
  config.stack = "gaussian:layer,forget,ffn";
  config.decoder_stack = "dman:fading,forget,ccan,cross,ffn";
  const AnySeq2Seq<D> model(config, Rng(1));
  const std::vector<Example> pairs = support::reversals(3);
  const auto loss = [&](const Context<D>& context) { return model.loss(context, PairBatch(pairs)).total; };
  CHECK(check_gradients(loss, model.parameters(), {.most_elements = 2}));
  const auto found = generate(model, support::sources_of(pairs), {.beam = 3, .max_length = 9});
  const std::vector<Example> own{{pairs[1].source, found[1].tokens}};
  CHECK(distance(std::vector{score_pairs(model, own)[0].log_probability}, {found[1].log_probability}) < 1e-10);
}

TEST_CASE("the fading DMAN and the forget gate pass every check, at a length where they skip tiles") {
  check_passes(check_mask<FadingDMAN>({.length = 400}));
  check_passes(check_mask<ForgettingSAN>({.length = 400}));
}

TEST_CASE("the fading DMAN is DMAN within its reach") {
  const Built<FadingDMAN> fading;
  const Built<DMAN> plain;
  const Index reach = plain.config.reach;
  CHECK(distance(fading.layer({}, support::rows(reach + 1), {}), plain.layer({}, support::rows(reach + 1), {})) <
        1e-12);
  CHECK(distance(fading.layer({}, support::rows(reach + 9), {}), plain.layer({}, support::rows(reach + 9), {})) > 1e-3);
}

TEST_CASE("sigmoid attention and a grid's masks pass every check") {
  check_passes(check_mask(mask::sigmoid_attention(-3) * mask::neighborhood(Grid(10, 10), {5, 3}), {.length = 100}));
}

TEST_CASE("rotary positions and the forget gate stream in single precision, far from the start") {
  ModelConfig config = with_every_setting();
  const Encoder<Windowed<5, Stack<ForgettingSAN>>> model(config, Rng(1));
  for (const auto& p : model.parameters()) {
    // Gates near exp(-90), but for the frames that are told apart by their first column.
    if (p.name().ends_with("mask.gate.bias")) p.assign(Tensor<>::full(p.shape(), -45));
    if (p.name().ends_with("mask.gate.weight"))
      p.assign(Tensor<>::generate(p.shape(), [](Index i) { return i % 12 == 0 ? 14 : 0; }));
  }
  Tensor<> x = Tensor<>::normal({3000, 12}, Rng(2), 0.1);
  x.slice(1, 0, 1).assign(-5).slice(0, 2980, 20).assign(5);
  const Var<> alone = model({}, x.slice(0, 2980, 20));
  CHECK(distance(run_as_stream(model, x).slice(0, 2984, 16), alone.slice(0, 4, 16)) < 1e-5);
}

TEST_CASE("a sublayer of one's own passes every check, streams, trains and generates") {
  using Own = SublayerOf<support::NearAndFar>;
  const ModelConfig config{
      .layers = 1, .dim = 12, .heads = 3, .ffn_dim = 10, .vocabulary = 17, .positions = Positions::none, .dropout = 0};
  check_passes(check_mask<Own>({.config = config, .length = 80}));

  const Encoder<Stack<Own, FFN>, D> encoder(config, Rng(1));
  const T x = support::rows(20);
  CHECK(distance(run_as_stream(encoder, x, {.max_length = 20}), encoder({}, x, {.causal = true})) < 1e-12);

  auto known = SublayerRegistry<>::standard();
  known.add<Own>();
  ModelConfig named = config;
  named.stack = "near_and_far,ffn";
  AnyLanguageModel<> model(named, Rng(1), known);
  const std::vector<Example> text(8, {{token::end}, {3, 4, 5, 6, 7, token::end}});
  Trainer(model, text, {.steps = 60, .rate = 0.03, .warmup = 5, .label_smoothing = 0}).run();
  CHECK((generate(model, std::vector<Tokens>{{3, 4}}, {.beam = 2})[0].tokens == Tokens{5, 6, 7}));
}

TEST_CASE("a cache in bf16 gives the attention of rounded keys and values") {
  const auto rounded = [](const Tensor<>& x) {
    const std::vector<float> numbers = x.to_vector();
    return Tensor<>::generate(x.shape(), [&](Index i) { return static_cast<float>(Eigen::bfloat16(numbers[i])); });
  };
  for (const Index width : {2, 14, 64, 200}) {
    const auto q = Tensor<>::normal({150, 4 * width}, Rng(1));
    // A zero beside another number makes a cell that would be a denormal float.
    const Tensor<> kv = relu(Tensor<>::normal({150, 2 * width}, Rng(2)));
    const AttentionOptions options{.heads = 4, .causal = true, .key_heads = 2};
    KeyValueCache<> cache({0}, {.bf16 = true});
    auto y = Tensor<>::empty(q.shape());
    for (Index t = 0; t < 150; ++t) {
      cache.advance(std::array<Index, 1>{0});
      const Tensor<> row = kv.slice(0, t, 1);
      y.slice(0, t, 1).assign(cache.attend_to_past(&y, q.slice(0, t, 1), row, row, mask::full, options).value());
    }
    CHECK(distance(y, attention(q, rounded(kv), rounded(kv), mask::full, options)) < 1e-5);
  }
  CHECK_ERROR(KeyValueCache<D>({0}, {.bf16 = true}), "only the CPU backend in single precision");
  const AnyLanguageModel<> odd({.layers = 1, .dim = 6, .heads = 2, .vocabulary = 17}, Rng(1));
  CHECK_ERROR(generate(odd, std::vector<Tokens>{{3}}, {.bf16_cache = true}), "heads of an even width");
}

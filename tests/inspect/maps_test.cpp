// Maps, distance curves and localness, against values that are worked out by hand.
#include <maskattn/maskattn.hpp>

#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

using Local = Stack<DMAN, SMAN<1>, FFN>;
using Small = Seq2Seq<Local, Stack<SAN, Cross, FFN>>;

const ModelConfig one_block{
    .layers = 1, .dim = 8, .heads = 2, .ffn_dim = 8, .vocabulary = 20, .norm = Norm::post, .reach = 2};

void set_part(const auto& model, const std::string& name, const std::vector<double>& values) {
  for (const Parameter<>& parameter : model.parameters(name)) {
    parameter.assign(Tensor<>::generate(parameter.shape(), [&](Index i) { return values[i % values.size()]; }));
  }
}

double logistic(double z) { return 1 / (1 + std::exp(-z)); }

}  // namespace

TEST_CASE("a map holds DMAN's mask and its attention, by head, query and key") {
  ModelConfig config = one_block;
  config.positions = Positions::none;
  const Encoder<Local> encoder(config, Rng(1));
  const auto x = Tensor<>::generate({9, 8}, [](Index i) { return Rng(2).normal(i); });
  const Flow<> flow{.sequences = {4, 5}};
  Var<> observed;
  const auto maps = record_maps([&](const Context<>& context) { observed = encoder(context, x, flow); });
  CHECK(distance(observed, encoder({}, x, flow)) == 0);
  REQUIRE(maps.size() == 2);
  CHECK(maps[0].sublayer == "encoder.layers.0.0");
  CHECK(maps[1].kind == "sman:1");
  CHECK(maps[0].keys == std::vector<std::string>{"0", "1", "2", "3"});
  CHECK(maps[1].mask[1] == AttentionMap::Numbers::value_type{{1, 1, 0, 0}, {1, 1, 1, 0}, {0, 1, 1, 1}, {0, 0, 1, 1}});

  const auto value = [&](const std::string& name) {
    return encoder.parameters("encoder.layers.0.0." + name)[0].value();
  };
  const auto q = support::numbers(linear(x, value("query.weight"), value("query.bias")));
  const auto k = support::numbers(linear(x, value("key.weight"), value("key.bias")));
  const auto own = support::numbers(matmul(x, value("mask.query")));
  const auto p = support::numbers(value("mask.offset"));
  const auto u = support::numbers(value("mask.head"));
  for (int h = 0; h < 2; ++h) {
    for (int t = 0; t < 4; ++t) {
      std::vector<double> mask(4);
      std::vector<double> weights(4);
      for (int s = 0; s < 4; ++s) {
        mask[s] = logistic(own[t] + p[2 + std::clamp(t - s, -2, 2)] + u[h]);
        weights[s] = mask[s] *
                     std::exp(std::inner_product(&q[8 * t + 4 * h], &q[8 * t + 4 * h + 4], &k[8 * s + 4 * h], 0.0) / 2);
      }
      const double largest = std::ranges::max(mask);
      const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
      for (double& m : mask) m /= largest;
      for (double& w : weights) w /= total;
      CHECK(distance(maps[0].mask[h][t], mask) < 1e-5);
      CHECK(distance(maps[0].attention[h][t], weights) < 1e-5);
    }
  }
}

TEST_CASE("maps have the tokens that each side reads, and can be chosen and cut") {
  using Labels = std::vector<std::string>;
  const Small model(one_block, Rng(1));
  const Example example{{5, 6, 7}, {8, 9}};
  const auto maps = attention_maps(model, example);
  REQUIRE(maps.size() == 4);
  CHECK(maps[0].queries == Labels{"5", "6", "7", "2"});
  CHECK(maps[2].keys == Labels{"1", "8", "9"});
  CHECK(maps[2].mask[0][1] == std::vector<double>{1, 1, 0});
  CHECK((maps[3].cross && maps[3].queries == maps[2].keys && maps[3].keys == maps[0].keys && !maps[3].cut));

  const auto cut = attention_maps(model, example, {.sublayers = {"cross"}, .max_tokens = 3});
  REQUIRE(cut.size() == 1);
  CHECK(cut[0].cut);
  CHECK(distance(cut[0].attention[1][2], std::span(maps[3].attention[1][2]).first(3)) == 0);
  CHECK(attention_maps(model, example, {{"encoder", "san"}}).size() == 3);
  CHECK(attention_maps(model, example, {{"sman"}}).size() == 1);
  CHECK(attention_maps(model, example, {{"enc"}}).empty());
  CHECK_ERROR(attention_maps(model, example, {.max_tokens = 0}), "max_tokens is 0");
}

TEST_CASE("localness is a mean over tokens and then over sentences, in any number of shards") {
  const Small model(one_block, Rng(1));
  for (const char* part : {"encoder.layers.0.0.query", "encoder.layers.0.0.mask", "decoder.layers.0.0.query"}) {
    set_part(model, part, {0});
  }
  std::vector<Example> examples(300, {{5, 6}, {7}});
  examples.resize(600, {{5, 6, 7, 8, 9}, {7, 8, 9}});
  const std::vector<Localness> table = localness(model, examples);
  REQUIRE(table.size() == 3);
  // Even attention over 3 and 6 keys, with the end token: the share of the pairs that lie within the radius.
  CHECK(distance(table[0].within, {(7 / 9.0 + 16 / 36.0) / 2, (1 + 24 / 36.0) / 2, (1 + 34 / 36.0) / 2}) < 1e-6);
  CHECK(distance(table[1].within, {1, 1, 1}) < 1e-6);
  // Causal, over 2 and 4 positions.
  CHECK(distance(table[2].within, {(1 + (2 + 2 / 3.0 + 2 / 4.0) / 4) / 2, (1 + 3.75 / 4) / 2, 1}) < 1e-6);
  CHECK(table[2].sublayer == "decoder.layers.0.0");
  CHECK_ERROR(localness(model, {}), "there are no examples");
}

TEST_CASE("a distance curve is the mask of a query whose own term is zero") {
  const Small model(one_block, Rng(1));
  set_part(model, "encoder.layers.0.0.mask.query", {0});
  set_part(model, "encoder.layers.0.0.mask.offset", {-3, -1, 7, 2, -2});  // the 7 is never used
  set_part(model, "encoder.layers.0.0.mask.head", {0.5, -1});
  const std::vector<DistanceCurve> curves = distance_curves(model);
  REQUIRE(curves.size() == 1);
  CHECK((curves[0].sublayer == "encoder.layers.0.0" && !curves[0].causal));
  CHECK(curves[0].by_offset == std::vector<double>{-3, -1, 0, 2, -2});
  CHECK(curves[0].mask(1, 1) == logistic(1));

  std::vector<double> row(6);
  for (Index s = 0; s < 6; ++s) row[s] = curves[0].mask(1, 2 - s) / curves[0].mask(1, 1);
  CHECK(distance(attention_maps(model, {{5, 6, 7, 8, 9}, {7}})[0].mask[1][2], row) < 1e-6);
}

// The encoder of texts: its poolings against their definitions, its gradients, and stacks that alternate.
#include "support/models.hpp"
#include "support/numbers.hpp"

using namespace maskattn;

namespace {

template <class B>
using Reading = TextEncoder<Stack<SAN, FFN>, B>;

const std::vector<EncoderText> three_texts{{{1, 4, 5, 2}, {0, 0, 1, 1}, 1}, {{1, 2}}, {{1, 6, 3, 7, 2}, {}, 2}};

ModelConfig with_head(HeadConfig head) {
  return {.layers = 2, .dim = 8, .heads = 2, .ffn_dim = 8, .vocabulary = 9, .token_types = 2, .head = std::move(head)};
}

}  // namespace

TEST_CASE("each pooling follows its definition, over the rows after the prompt") {
  const Reading<Cpu<double>> model(with_head({.pooling = "first,max,mean,root_mean,weighted_mean,last"}), Rng(1));
  const EncoderBatch batch(three_texts);
  const auto states = model.states({}, batch).value().to_vector();
  std::vector<double> expected;
  for (Index i = 0; i < 3; ++i) {
    std::vector<double> row(std::size_t{6} * 8);
    for (Index k = 0; k < 8; ++k) {
      std::vector<double> column;
      double weighted = 0;
      double weights = 0;
      for (Index t = three_texts[i].unpooled; t < batch.sequences().length(i); ++t) {
        column.push_back(states[(batch.sequences().offset(i) + t) * 8 + k]);
        weighted += static_cast<double>(t + 1) * column.back();
        weights += static_cast<double>(t + 1);
      }
      const double total = std::accumulate(column.begin(), column.end(), 0.0);
      const auto count = static_cast<double>(column.size());
      const std::array ways{column.front(),           std::ranges::max(column), total / count,
                            total / std::sqrt(count), weighted / weights,       column.back()};
      for (Index way = 0; way < 6; ++way) row[way * 8 + k] = ways.at(way);
    }
    expected.insert(expected.end(), row.begin(), row.end());
  }
  CHECK(support::distance(model({}, batch), expected) < 1e-12);
}

TEST_CASE("a text encoder's gradients agree with finite differences, through every kind of head") {
  using Model = Reading<Cpu<double>>;
  ModelConfig config =
      with_head({.pooling = "max,weighted_mean", .dense_dim = 8, .dense_norm = true, .unit_length = true});
  config.norm_bias = config.first_norm = config.biases = false;
  config.qkv_biases = true;
  const Model embedder(config, Rng(1));
  const EncoderBatch texts(three_texts);
  CHECK(check_gradients([&](const auto& context) { return embedder(context, texts); }, embedder.parameters(),
                        {.most_elements = 4}));

  const auto loss_agrees = [](const char* pooling, const std::vector<Example>& examples) {
    const Model model(with_head({.pooling = pooling, .labels = {"a", "b", "c"}}), Rng(1));
    const EncoderBatch batch(examples);
    const auto loss = [&](const auto& context) { return model.loss(context, batch, {.consistency = 1}).total; };
    return check_gradients(loss, model.parameters(), {.most_elements = 4});
  };
  CHECK(loss_agrees("first", {labelled({1, 4, 2}, 2), labelled({1, 5, 6, 2}, 0)}));
  CHECK(loss_agrees("none", {labelled({1, 4, 5, 2}, {no_label, 0, 2, no_label})}));
}

TEST_CASE("a text encoder names what is wrong with its settings or its batch") {
  CHECK_ERROR(Reading<Cpu<float>>(with_head({.pooling = "cls"}), Rng(1)), "setting pooling has 'cls'");
  CHECK_ERROR(Reading<Cpu<float>>(with_head({.labels = {"a", "a"}}), Rng(1)), "has 'a' twice");
  CHECK_ERROR(EncoderBatch(std::vector<EncoderText>{{{1, 2}, {0}}}), "2 tokens, but 1 types");
  CHECK_ERROR(EncoderBatch(std::vector<Example>{{{1, 4, 2}, {1}}}), "Make it with labelled()");
}

TEST_CASE("EveryNth alternates as its name does, and a band may turn by a base of its own") {
  ModelConfig config{.layers = 4, .dim = 8, .heads = 2, .ffn_dim = 8, .positions = Positions::rotary};
  config.rotary_band_base = 3;
  const auto x = Tensor<>::normal({7, 8}, Rng(2));
  const Encoder<Stack<EveryNth<3, SAN, SMAN<1>>, FFN>> typed(config, Rng(1));
  CHECK(typed.config().stack == "san%3/sman:1,ffn");
  const auto named = [&](const char* stack) {
    config.stack = stack;
    return Encoder<AnyStack>(config, Rng(1))({}, x);
  };
  CHECK(support::distance(typed({}, x), named("san%3/sman:1,ffn")) == 0);
  CHECK(support::distance(typed({}, x), named("san@1/sman:1@3/san,ffn")) == 0);
  CHECK(support::distance(named("san,ffn"), named("sman:9,ffn")) > 1e-3);
  config.rotary_band_base = 0;
  CHECK(support::distance(named("san,ffn"), named("sman:9,ffn")) < 1e-5);
  CHECK_ERROR(named("san%0/dman,ffn"), "with N above 0");
}

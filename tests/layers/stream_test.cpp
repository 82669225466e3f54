// Windowed sublayers, and streams that run them frame by frame.
#include "support/doubles.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// Its `per_key` tensor needs a ring of its own.
template <Backend B>
struct Salience {
  Parameter<B> w;
  explicit Salience(const MaskSetup<B>& setup) : w(setup.parameter("w", {setup.dim}, init::normal())) {}
  auto operator()(const MaskInput<B>& in) const { return sigmoid(per_key(matmul(in.x, in(w)))); }
};

ModelConfig endless() {
  return {.layers = 2, .dim = 6, .heads = 2, .ffn_dim = 7, .positions = Positions::none, .reach = 3};
}

/// x is [channels, frames, dim], and so is the result.
T streamed(Stream<D>& stream, const auto& model, const T& x, const Flow<D>& flow = {}) {
  T y = T::zeros(x.shape());
  for (Index t = 0; t < x.shape()[1]; ++t) {
    const V out = stream(model, V(x.slice(1, t, 1).clone().reshape({x.shape()[0], x.cols()})), flow);
    y.slice(1, t, 1).assign(out.value().reshape(x.shape().with(1, 1)));
  }
  return y;
}

V offline(const auto& model, const T& x, bool causal = false) {
  return model({}, x.reshape({x.rows(), x.cols()}), {Sequences::uniform(x.shape()[0], x.shape()[1]), causal});
}

template <class Block>
double stream_error(Index channels, Index frames, const ModelConfig& config = endless()) {
  const Encoder<Block, D> model(config, Rng(1));
  for (const auto& p : model.parameters()) p.assign(p.value() + T::normal(p.shape(), Rng(2).fold(p.name()), 0.2));
  const T x = noise({channels, frames, config.dim});
  Stream<D> stream({.channels = channels});
  return distance(streamed(stream, model, x), offline(model, x));
}

using Local = Encoder<Windowed<4, Stack<DMAN, SAN, FFN>>, D>;

}  // namespace

TEST_CASE("a window shows a query itself and the rows just before it") {
  ModelConfig config = endless();
  config.layers = 1;
  const Encoder<Stack<Windowed<4, DMAN>, FFN>, D> model(config, Rng(1));
  const T x = noise({12, 6});
  const T changed = x.clone();
  changed.slice(0, 5, 1).slice(1, 0, 1).assign(3);
  const T moved = sum(abs(model({}, x) - model({}, changed)), 1).value() > 0;
  CHECK(distance(moved, {0, 0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0}) == 0);
  CHECK(model.config().stack == "window4:dman,ffn");
}

TEST_CASE("a window longer than the sequence only makes it causal") {
  const Encoder<Stack<DMAN, SAN, FFN>, D> plain(endless(), Rng(1));
  const T x = noise({2, 4, 6});
  CHECK(distance(offline(Local(endless(), Rng(1)), x), offline(plain, x, true)) < 1e-13);
}

TEST_CASE("a stream equals the offline output") {
  CHECK(stream_error<Windowed<4, Stack<DMAN, SAN, FFN>>>(1, 30) < 1e-12);
  CHECK(stream_error<Stack<Windowed<1, SAN>, Windowed<150, DMAN>, Windowed<3, Windowed<9, DMAN>>>>(3, 320) < 1e-12);
  CHECK(stream_error<Windowed<9, Stack<SMAN<2>, HalfSMAN, RootSMAN, MaskAttention<Salience>>>>(2, 40) < 1e-12);
  CHECK(stream_error<Windowed<9, Stack<FirstLayers<1, ALiBi, T5Bias>, AdaptiveSpan>>>(2, 40) < 1e-12);
  using Gaussians = Stack<GaussianSAN<>, GaussianSAN<GaussianWindow::layer>, GaussianSAN<GaussianWindow::fixed>>;
  CHECK(stream_error<Windowed<9, Gaussians>>(2, 40) < 1e-12);

  ModelConfig config = endless();
  config.positions = Positions::learned;
  config.norm = Norm::post;
  CHECK(stream_error<Windowed<4, Stack<DMAN, SAN, FFN>>>(2, 30, config) < 1e-12);
}

TEST_CASE("a stream attends to a memory for each channel, but under no mask of positions") {
  const Encoder<Windowed<4, Stack<DMAN, Cross>>, D> model(endless(), Rng(1));
  const T x = noise({2, 9, 6});
  const Packed<D> memory{T::normal({8, 6}, Rng(8)), {3, 5}};
  Stream<D> stream({.channels = 2});
  CHECK(distance(streamed(stream, model, x, {.memory = memory}),
                 model({}, x.reshape({18, 6}), {.sequences = {9, 9}, .memory = memory})) < 1e-12);

  const ModelConfig config = endless();
  const MaskAttention<Banded<1>::Mask, Role::cross>::Layer<D> masked({Rng(1), config});
  CHECK_ERROR(Stream<D>({.channels = 2})(masked, V(noise({2, 6})), Flow<D>{.sequences = {1, 1}, .memory = memory}),
              "would not know the frame's position");
}

TEST_CASE("windowed sublayers decode through a cache, while hypotheses swap places") {
  const auto check = [](const auto& model) {
    constexpr Index steps = 9;
    const T x = noise({2, steps, 6});
    const V whole = offline(model, x);
    KeyValueCache<D> cache({1, 1});
    Tokens at{0, steps};  // each hypothesis's next row
    for (Index t = 0; t < steps; ++t) {
      cache.advance(std::vector<Index>{1, 0});
      std::swap(at[0], at[1]);
      CHECK(distance(model({.cache = &cache}, embedding(x.reshape({2 * steps, 6}), at)), embedding(whole, at)) < 1e-12);
      for (Token& row : at) ++row;
    }
  };
  check(Local(endless(), Rng(1)));
  check(Encoder<Windowed<3, Stack<DMAN, GaussianSAN<GaussianWindow::layer>>>, D>(endless(), Rng(1)));
}

TEST_CASE("a stream follows a tree that is known beforehand") {
  const Encoder<Windowed<3, Stack<TreeSMAN<1>>>, D> model(endless(), Rng(1));
  const Flow<D> flow{.distances =
                         std::vector<DistanceMatrix>{tree_distances(std::vector<Index>{2, 2, 3, -1, 3, 4, 4})}};
  const T x = noise({7, 6});
  Stream<D> stream;
  CHECK(distance(streamed(stream, model, x.reshape({1, 7, 6}), flow), model({}, x, flow)) < 1e-12);
}

TEST_CASE("a windowed sublayer can be chosen by name") {
  SublayerRegistry<D> known;
  known.add<Windowed<4, DMAN>, Windowed<4, SAN>, FFN>();
  ModelConfig config = endless();
  config.stack = "window4:dman,window4:san,ffn";
  const T x = noise({1, 9, 6});
  Stream<D> stream;
  CHECK(distance(streamed(stream, Encoder<AnyStack, D>(config, Rng(1), known), x), offline(Local(config, Rng(1)), x)) <
        1e-12);
}

TEST_CASE("gradients of windowed sublayers") {
  const Encoder<Windowed<3, Stack<DMAN, GaussianSAN<GaussianWindow::layer>>>, D> model(endless(), Rng(1));
  const auto f = [&](const Context<D>& context) { return model(context, noise({11, 6}), {.sequences = {9, 2}}); };
  CHECK(check_gradients(f, model.parameters("encoder.layers.0"), {.most_elements = 6}));
}

TEST_CASE("a step is the same at any distance from the start, in single precision too") {
  const auto x = Tensor<>::normal({5, 4}, Rng(1));
  const auto slopes = Tensor<>::normal({7}, Rng(2));
  const auto formula = sigmoid(per_offset(slopes) - 0.3 * pos::offset) * mask::sliding_window(4);
  detail::KeyTable table;
  table.rows = {3, 4, 0, 1, 2};
  table.offsets = {0, 5};
  table.sequences = {0};
  const auto at = [&](Index t) {
    return detail::attention_step(x.slice(0, 2, 1), x, x, detail::hold_for_step<Cpu<float>>(formula), {.causal = true},
                                  {table, 1, t, t + 1, t - 4});
  };
  CHECK(distance(at((Index{1} << 40) + 1), at(4)) == 0);
}

TEST_CASE("without a window, a stream has room for max_length frames") {
  const Encoder<Stack<DMAN, SAN, FFN>, D> model(endless(), Rng(1));
  const T x = noise({1, 7, 6});
  Stream<D> stream({.max_length = 7});
  CHECK_ERROR(streamed(stream, model, x), "a sublayer has no window");
  CHECK(distance(streamed(stream, model, x, {.causal = true}), offline(model, x, true)) < 1e-12);
  CHECK_ERROR(streamed(stream, model, x, {.causal = true}), "frame 8 is past max_length, 7");
}

TEST_CASE("a stream forgets at a reset, and a frame that fails does not count") {
  const Local model(endless(), Rng(1));
  const T x = noise({1, 10, 6});
  Stream<D> stream;
  streamed(stream, model, T::full({1, 6, 6}, std::nan("")));
  stream.reset();
  streamed(stream, model, x.slice(1, 0, 6));

  const auto failing = [&](const Context<D>& context, const V& frame) { return model(context, frame).slice(0, 1, 1); };
  CHECK_ERROR(stream(failing, V(noise({1, 6}))), "outside axis 0");
  CHECK_ERROR(stream(model, V(noise({2, 6}))), "one row for each channel, and channels is 1");
  CHECK_ERROR(stream(Local(endless(), Rng(1)), V(noise({1, 6}))), "A stream serves one model");
  CHECK(stream.position() == 6);
  CHECK(distance(streamed(stream, model, x.slice(1, 6, 4)), offline(model, x).slice(0, 6, 4)) < 1e-12);
}

TEST_CASE("a frame that is not a number spoils only the windows that reach it") {
  const Local model(endless(), Rng(1));
  const T x = noise({1, 20, 6});
  const T spoiled = x.clone();
  spoiled.slice(1, 2, 1).assign(std::nan(""));
  Stream<D> stream;
  CHECK(distance(streamed(stream, model, spoiled).slice(1, 15, 5), offline(model, x).slice(0, 15, 5)) < 1e-12);
}

TEST_CASE("a stream with positions ends at max_positions, and says what to do") {
  ModelConfig config = endless();
  config.positions = Positions::sinusoid;
  config.max_positions = 5;
  Stream<D> stream;
  CHECK_ERROR(streamed(stream, Local(config, Rng(1)), noise({1, 6, 6})), "Positions::none");
  CHECK(stream.position() == 5);
}

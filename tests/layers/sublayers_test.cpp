// Each sublayer against its formula and against finite differences.
#include <maskattn/maskattn.hpp>

#include "support/models.hpp"
#include "support/numbers.hpp"
#include "support/sublayers.hpp"

using namespace maskattn;
using support::Built;
using support::distance;
using support::rows;
using D = Cpu<double>;
using T = Tensor<D>;
using V = Var<D>;

/// A user's own mask, exactly as the manual shows it.
template <Backend B>
struct Decay {
  Parameter<B> slope;
  explicit Decay(MaskSetup<B> setup) : slope(setup.parameter("slope", {setup.heads}, init::constant(0.5))) {}
  auto operator()(const MaskInput<B>& in) const { return exp(-per_head(in(slope)) * abs(pos::offset)); }
};

template <Backend B>
struct Renamed : FullMask<B> {
  static std::string name() { return "Custom"; }
};

TEST_CASE_TEMPLATE("a sublayer's gradients agree with finite differences", S, SAN, FFN, DMAN, SMAN<1>, Cross,
                   MaskAttention<Decay>) {
  for (const Activation activation : {Activation::none, Activation::relu, Activation::gelu, Activation::silu}) {
    ModelConfig config = support::small_config();
    config.activation = config.attention_activation = activation;
    const bool second_kind = activation == Activation::gelu || activation == Activation::none;
    config.norm = second_kind ? Norm::post : Norm::pre;
    const Built<S> built(config);
    Parameters<D> all = built.parameters;
    const Parameter<D> x = all.emplace_back("x", rows(9));
    const Parameter<D> memory = all.emplace_back("memory", rows(7, 4));
    const auto f = [&](const Context<D>& c) {
      return built.layer(c, c(x), {{4, 5}, second_kind, {c(memory), {5, 2}}});
    };
    CHECK(check_gradients(f, all, {.most_elements = 16}));
  }
}

TEST_CASE("FFN is two products with a ReLU between, and either norm") {
  const Built<FFN> pre;
  const V x = rows(5);
  CHECK(pre.parameters.size() == 6);
  CHECK(distance(pre.layer({}, x, {}), V(x + pre.project(relu(pre.project(pre.norm(x), "value")), "output"))) < 1e-13);

  ModelConfig config = support::small_config();
  config.norm = Norm::post;
  const Built<FFN> post(config);
  CHECK(distance(post.layer({}, x, {}), post.norm(x + post.project(relu(post.project(x, "value")), "output"))) < 1e-13);
}

TEST_CASE("FFN is what the general kernel gives under a diagonal mask") {
  const Built<FFN> shortcut;
  const Built<MaskAttention<Banded<0>::Mask, Role::feed_forward>> general;
  CHECK(general.parameters.size() == 10);
  const Context<D> training{.dropout = Rng(5)};
  CHECK(distance(shortcut.layer(training, rows(70), {{3, 67}}), general.layer(training, rows(70), {{3, 67}})) < 1e-13);
}

TEST_CASE("DMAN is the paper's formula") {
  const Built<DMAN> built;
  constexpr Index n = 9;
  const V x = rows(n);
  const V h = built.norm(x);
  const std::vector<double> table = built["mask.offset"].to_vector();
  const T p = T::generate({n, n}, [&](Index i) {
    const Index offset = std::clamp<Index>(i / n - i % n, -3, 3);
    return offset == 0 ? 0 : table[3 + offset];
  });
  T heads = T::empty({n, 12});
  for (Index head = 0; head < 2; ++head) {
    const auto part = [&](const char* name) { return built.project(h, name).value().slice(1, 6 * head, 6); };
    const V m = sigmoid(sum(h * built["mask.query"], 1) + p + built["mask.head"].slice(0, head, 1));
    const V weights = m * exp(matmul(part("query"), part("key").transposed()) / std::sqrt(6));
    heads.slice(1, 6 * head, 6).assign(matmul(weights / sum(weights, 1), part("value")).value());
  }
  CHECK(distance(built.layer({}, x, {}), V(x + built.project(heads, "output"))) < 1e-13);
}

TEST_CASE("SMAN sees its radius and no further") {
  const Built<SMAN<2>> built;
  T changed = rows(9);
  changed.slice(0, 4, 1).assign(rows(1, 8));
  const V difference = max(abs(built.layer({}, rows(9), {}) - built.layer({}, changed, {})), 1) > 0;
  CHECK(distance(difference, {0, 0, 1, 1, 1, 1, 1, 0, 0}) == 0);
}

TEST_CASE("a registry builds a band of any radius, and refuses two sublayers of one name") {
  SublayerRegistry<D> known;
  known.add<MaskAttention<AnyBand>, MaskAttention<Decay>>();
  const ModelConfig config = support::small_config();
  Parameters<D> named;
  Parameters<D> typed;
  const SMAN<2>::Layer<D> expected({{typed, Rng(1)}, config});
  CHECK(distance(known.make("sman:2", {{named, Rng(1)}, config})({}, rows(9), {}), expected({}, rows(9), {})) == 0);
  for (const char* name : {"sman", "sman:", "sman:n", "sman:-1", "sman:99999999999999999999", "7"})
    CHECK_ERROR(known.check(name), "no sublayer");
  CHECK_ERROR(known.add<MaskAttention<Renamed>>(), "two sublayers are named 'Custom'");
  CHECK(Encoder<Stack<MaskAttention<Renamed>>, D>(config, Rng(1)).config().stack == "custom");
}

TEST_CASE("sinusoids alternate sine and cosine") {
  const std::vector<double> expected{0, 1, 0, 1, std::sin(1), std::cos(1), std::sin(0.01), std::cos(0.01)};
  CHECK(distance(detail::sinusoids<D>(2, 4), expected) < 1e-15);
}

TEST_CASE("Cross needs a memory") { CHECK_ERROR(Built<Cross>().layer({}, rows(2), {}), "no memory"); }

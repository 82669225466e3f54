// CCAN against its formula, in steps and in a stream, and the observer of cross-attention.
#include <maskattn/core/reservation.hpp>
#include <maskattn/layers/ccan.hpp>
#include <numeric>

#include "support/numbers.hpp"
#include "support/sublayers.hpp"

using namespace maskattn;
using support::Built;
using support::distance;
using support::rows;
using D = Cpu<double>;
using T = Tensor<D>;
using V = Var<D>;

namespace {

constexpr Index dim = 12;
constexpr Index head_count = 2;
constexpr Index dk = dim / head_count;

ModelConfig with_window(Index radius) {
  ModelConfig config = support::small_config();
  config.ccan_window = radius;
  return config;
}

Flow<D> flow_of(const Sequences& targets, const Sequences& sources) {
  return {.sequences = targets, .memory = {rows(sources.rows(), 4), sources}};
}

/// One row of A, from the scores.
std::vector<double> plain_row(const std::vector<double>& e, double g, Index radius) {
  const Index c = std::ranges::max_element(e) - e.begin();
  const auto local = [&](Index s) { return std::abs(s - c) <= radius ? std::exp(e[s]) : 0; };
  double total = 0;
  double local_total = 0;
  for (Index s = 0; s < std::ssize(e); ++s) {
    total += std::exp(e[s]);
    local_total += local(s);
  }
  std::vector<double> a(e.size());
  for (Index s = 0; s < std::ssize(e); ++s) a[s] = g * std::exp(e[s]) / total + (1 - g) * local(s) / local_total;
  return a;
}

/// A, as [rows, heads, keys].
T plain_weights(const Built<CCAN>& built, const T& x, const Flow<D>& flow) {
  const Sequences& sources = flow.memory.sequences;
  const std::vector<double> q = built.project(built.norm(x), "query").value().to_vector();
  const std::vector<double> k = built.project(flow.memory.rows, "key").value().to_vector();
  const std::vector<double> w = built["mask.gate"].to_vector();
  const auto score = [](const double* a, const double* b) {
    return std::inner_product(a, a + dk, b, 0.0) / std::sqrt(dk);
  };
  std::vector<double> all;
  for (Index i = 0; i < sources.count(); ++i) {
    for (Index n = flow.sequences.offset(i) * head_count; n < flow.sequences.offset(i + 1) * head_count; ++n) {
      std::vector<double> e(sources.length(i));
      for (Index s = 0; s < std::ssize(e); ++s) {
        e[s] = score(&q[n * dk], &k[(sources.offset(i) + s) * dim + n % head_count * dk]);
      }
      const double g = 1 / (1 + std::exp(-score(&q[n * dk], w.data()) - built["mask.gate_bias"].item()));
      std::vector<double> a = plain_row(e, g, built.config.ccan_window);
      a.resize(sources.longest());
      all.insert(all.end(), a.begin(), a.end());
    }
  }
  return {{x.rows(), head_count, sources.longest()}, all};
}

/// The sublayer's output, given A.
template <class S>
V output_from(const T& weights, const Built<S>& built, const T& x, const Flow<D>& flow) {
  const Sequences& sources = flow.memory.sequences;
  const std::vector<double> a = weights.to_vector();
  const std::vector<double> v = built.project(flow.memory.rows, "value").value().to_vector();
  std::vector<double> y(x.size());
  for (Index i = 0; i < sources.count(); ++i) {
    for (Index n = flow.sequences.offset(i) * dim; n < flow.sequences.offset(i + 1) * dim; ++n) {
      for (Index s = 0; s < sources.length(i); ++s) {
        y[n] += a[n / dk * sources.longest() + s] * v[(sources.offset(i) + s) * dim + n % dim];
      }
    }
  }
  return x + built.project(T(x.shape(), y), "output");
}

struct Observed {
  V y;
  T weights;
};

template <class S>
Observed observe(const Built<S>& built, const T& x, const Flow<D>& flow, Context<D> context = {}) {
  std::vector<T> seen;
  const AttentionObserver<D> observer = [&](const ObservedAttention<D>& pass) {
    seen.push_back(pass.weights());
    CHECK(seen.back().shape() == Shape{pass.queries.rows(), head_count, pass.keys.longest()});
    CHECK(pass.queries.count() == pass.keys.count());
    CHECK(pass.cross);
  };
  context.observer = &observer;
  const V y = built.layer(context, x, flow);
  REQUIRE(seen.size() == 1);
  return {y, seen.front()};
}

}  // namespace

TEST_CASE("CCAN is the paper's formula, and an observer sees its weights") {
  const Flow<D> flow = flow_of({3, 70, 0, 1, 130}, {150, 5, 4, 1, 65});
  const T x = rows(flow.sequences.rows());
  for (const Index radius : {0, 2, 9}) {
    const Built<CCAN> built(with_window(radius));
    const T expected = plain_weights(built, x, flow);
    CHECK(distance(built.layer({}, x, flow), output_from(expected, built, x, flow)) < 1e-13);
    const T weights = observe(built, x, flow).weights;
    CHECK(distance(weights, expected) < 1e-13);
    CHECK(distance(sum(weights, -1), std::vector<double>(x.rows() * head_count, 1)) < 1e-13);
  }
}

TEST_CASE("CCAN centres its window on the first of equal keys") {
  const Built<CCAN> built(with_window(1));
  const T five = rows(5, 4);
  const std::vector<double> words = five.to_vector();
  const T repeated = T::generate({140, dim}, [&](Index i) { return words[i % five.size()]; });
  const Flow<D> flow{.sequences = {20}, .memory = {repeated, {140}}};
  CHECK(distance(observe(built, rows(20), flow).weights, plain_weights(built, rows(20), flow)) < 1e-13);
}

TEST_CASE("CCAN takes sources and batches without rows") {
  const Built<CCAN> built;
  const Flow<D> flow = flow_of({2, 3}, {0, 4});
  CHECK(distance(built.layer({}, rows(5), flow),
                 output_from(plain_weights(built, rows(5), flow), built, rows(5), flow)) < 1e-13);
  CHECK(observe(built, rows(0), flow_of({0}, {4})).y.shape() == Shape{0, dim});
}

TEST_CASE("CCAN has Cross's parameters and a gate, and with a wide window Cross's output and dropout") {
  const Built<CCAN> wide(with_window(69));
  const Built<Cross> cross;
  const auto names = [](const Parameters<D>& parameters) {
    std::vector<std::string> all;
    for (const auto& parameter : parameters) all.push_back(parameter.name());
    return all;
  };
  std::vector<std::string> expected = names(cross.parameters);
  expected.insert(expected.end(), {"mask.gate", "mask.gate_bias"});
  CHECK(names(wide.parameters) == expected);
  CHECK(CCAN::name<D>() == "cross:ccan");

  const Flow<D> flow = flow_of({4, 66}, {70, 9});
  const Context<D> training{.dropout = Rng(5)};
  CHECK(distance(wide.layer(training, rows(70), flow), cross.layer(training, rows(70), flow)) < 1e-13);
}

TEST_CASE("both halves of CCAN drop the weights that Cross drops") {
  ModelConfig config = with_window(2);
  config.dropout = 0;
  config.attention_dropout = 0.5;
  const Built<CCAN> built(config);
  const Flow<D> flow = flow_of({4, 6}, {150, 9});
  const Context<D> training{.dropout = Rng(5)};
  const T kept = observe(Built<Cross>(config), rows(10), flow, training).weights > 0;
  const T expected = 2 * kept * plain_weights(built, rows(10), flow);
  const Observed found = observe(built, rows(10), flow, training);
  CHECK(distance(found.weights, expected) < 1e-13);
  CHECK(distance(found.y, output_from(expected, built, rows(10), flow)) < 1e-13);
}

TEST_CASE("CCAN's gradients agree with finite differences, with an observer or without") {
  const Built<CCAN> built(with_window(1));
  Parameters<D> all = built.parameters;
  const Parameter<D> x = all.emplace_back("x", rows(9));
  const Parameter<D> memory = all.emplace_back("memory", rows(12, 4));
  const AttentionObserver<D> idle = [](const ObservedAttention<D>& pass) { pass.weights(); };
  for (const AttentionObserver<D>* observer : std::initializer_list<const AttentionObserver<D>*>{nullptr, &idle}) {
    const auto f = [&](Context<D> c) {
      c.observer = observer;
      return built.layer(c, c(x), {.sequences = {4, 5}, .memory = {c(memory), {7, 5}}});
    };
    CHECK(check_gradients(f, all, {.most_elements = 24}));
  }
}

TEST_CASE("cached CCAN equals the whole pass while hypotheses fork, end and reorder") {
  const Built<CCAN> built(with_window(2));
  constexpr Index steps = 4;
  Flow<D> flow = flow_of(Sequences::uniform(3, steps), {70, 3, 11});
  flow.causal = true;
  const T x = rows(3 * steps);
  const V whole = built.layer({}, x, flow);

  KeyValueCache<D> cache(flow.memory.sequences);
  Tokens at{-1, steps - 1, 2 * steps - 1};  // each hypothesis's latest row of x
  for (const std::vector<Index>& parents : {std::vector<Index>{0, 1, 2}, {2, 0, 0, 1}, {3, 1, 0}, {2, 1}}) {
    cache.advance(parents);
    const Tokens before = std::exchange(at, {});
    for (const Index parent : parents) at.push_back(before[parent] + 1);
    flow.sequences = Sequences::uniform(std::ssize(at), 1);
    CHECK(distance(built.layer({.cache = &cache}, embedding(x, at), flow), embedding(whole, at)) < 1e-13);
  }
  CHECK_ERROR(observe(built, rows(2), flow, {.cache = &cache}), "an observer needs whole sequences");
}

TEST_CASE("CCAN runs in a stream") {
  const Built<CCAN> built(with_window(2));
  const T x = rows(3);
  const T whole = built.layer({}, x, flow_of({3}, {11})).value();
  Stream<D> stream;
  for (Index t = 0; t < 3; ++t) {
    CHECK(distance(stream(built.layer, V(x.slice(0, t, 1)), flow_of({1}, {11})), whole.slice(0, t, 1)) < 1e-13);
  }
}

TEST_CASE("an observer sees the weights of Cross, with or without a mask") {
  const Flow<D> flow = flow_of({4, 6}, {7, 9});
  const auto check = [&](const auto& built) {
    const Observed found = observe(built, rows(10), flow);
    CHECK(distance(found.y, output_from(found.weights, built, rows(10), flow)) < 1e-13);
  };
  check(Built<Cross>());
  check(Built<MaskAttention<Banded<1>::Mask, Role::cross>>());
}

TEST_CASE("CCAN's memory is linear in the length, forward and backward") {
  const Built<CCAN> built;
  const auto bytes_at = [&](Index length) {
    const auto step = [&] {
      Tape tape;
      Gradients<D> gradients;
      const V x = tape.variable(rows(length));
      tape.backward(sum(built.layer({&tape, &gradients}, x, {.memory = {x}})));
    };
    return Reservation(step).bytes();
  };
  CHECK(bytes_at(800) <= 4 * bytes_at(200));
}

// Attention on inputs small enough to work out by hand, under more types of mask than tests/conformance can afford.
#include <maskattn/maskattn.hpp>

#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

constexpr double rounding = 1e-6;
const float not_a_number = std::nanf("");

/// One head of width 1 and three keys. The queries are 1, so the keys are the scores.
struct Fixture {
  Tape tape;
  Var<> q;
  Var<> k;
  Var<> v;

  explicit Fixture(Index queries = 1, const Tensor<>& scores = Tensor<>::zeros({3, 1}),
                   const Tensor<>& values = Tensor<>({3, 1}, {1, 2, 6}))
      : q(tape.variable(Tensor<>::full({queries, 1}, 1))), k(tape.variable(scores)), v(tape.variable(values)) {}

  /// The output, after a backward pass from its sum.
  Var<> run(const auto& mask, const AttentionOptions& options = {}) {
    Var<> y = attention(q, k, v, mask, options);
    tape.backward(sum(y));
    return y;
  }
};

auto allow(const Tensor<>& pattern) { return per_pair(pattern) != 0; }

}  // namespace

TEST_CASE("what a hard mask hides does not leak, forward or backward") {
  Fixture f(1, Tensor<>({3, 1}, {0, 0, not_a_number}), Tensor<>({3, 1}, {1, 2, not_a_number}));
  const Var<> soft = f.tape.variable(Tensor<>({3}, {1, 1, not_a_number}));
  SUBCASE("under a constant factor of zero") {
    CHECK(distance(f.run(per_pair(Tensor<>({3}, {1, 1, 0}))), {1.5}) < rounding);
  }
  SUBCASE("under a constant bias of minus infinity") {
    CHECK(distance(f.run(exp(log(per_pair(Tensor<>({3}, {1, 1, 0}))))), {1.5}) < rounding);
  }
  SUBCASE("in another factor of the mask") {
    CHECK(distance(f.run(allow(Tensor<>({3}, {1, 1, 0})) * per_pair(soft)), {1.5}) < rounding);
    CHECK(distance(soft.grad(), {-0.25, 0.25, 0}) < rounding);
  }
  CHECK(distance(f.q.grad(), {0}) == 0);
  CHECK(distance(f.k.grad(), {-0.25, 0.25, 0}) < rounding);
  CHECK(distance(f.v.grad(), {0.5, 0.5, 0}) < rounding);
}

TEST_CASE("a key that a zero hides adds nothing to the gradients of the mask's other factors") {
  Fixture f(1, Tensor<>({3, 1}, {0, 0, not_a_number}), Tensor<>({3, 1}, {1, 2, not_a_number}));
  const Tensor<> valid({3}, {1, 1, 0});
  const Tensor<> bias = log(valid);
  const Var<> other = f.tape.variable(Tensor<>({3}, {1, 1, 1}));
  const auto check = [&](const auto& mask) {
    CHECK(distance(f.run(mask), {1.5}) < rounding);
    CHECK(distance(other.grad(), {-0.25, 0.25, 0}) < rounding);
  };
  SUBCASE("a constant zero") { check(per_key(valid) * per_key(other)); }
  SUBCASE("a learned zero") { check(per_key(other) * per_key(f.tape.variable(valid))); }
  SUBCASE("a zero beside NaN") { check(per_key(valid) * exp(per_key(other) * per_key(Tensor<>(valid / valid)))); }
  SUBCASE("a zero beside a sigmoid of NaN") {
    check(per_key(valid) * sigmoid(per_key(Tensor<>(valid / valid))) * per_key(other));
  }
  SUBCASE("a bias of minus infinity") { check(mask::bias(bias) * per_key(other)); }
  SUBCASE("a bias that is a multiple of minus infinity") { check(exp(per_key(Tensor<>(bias + 1)) * per_key(other))); }
  SUBCASE("a sigmoid of minus infinity") { check(sigmoid(per_key(bias)) * per_key(other)); }
  SUBCASE("the same for each pair") { check(sigmoid(per_pair(bias)) * per_key(other)); }
}

TEST_CASE("a constant bias mistaken for a mask gives NaN, not a plausible number") {
  CHECK(std::isnan(Fixture().run(per_pair(Tensor<>({3}, {0, 0, -1e9}))).item()));
}

TEST_CASE("each leaf reads its own sequence, head, query and key") {
  // Two sequences of two rows and two heads, with equal scores. So the weights, [query][head][key], are the mask's.
  const Tensor<> zeros = Tensor<>::zeros({4, 2});
  const auto second_keys = [&](const auto& mask) {
    return attention_weights(zeros, zeros, mask, {.heads = 2, .sequences = {2, 2}}).slice(2, 1, 1);
  };
  const auto shares = [](std::vector<double> odds) {
    for (double& x : odds) x /= 1 + x;
    return odds;
  };
  const Tensor<> table({4, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  const auto on_second = [](const auto& value) { return where(pos::key == 1, value, 1); };
  CHECK(distance(second_keys(on_second(per_query(table))), shares({1, 2, 3, 4, 5, 6, 7, 8})) < rounding);
  CHECK(distance(second_keys(on_second(per_key(table))), shares({3, 4, 3, 4, 7, 8, 7, 8})) < rounding);
  CHECK(distance(second_keys(on_second(per_offset(table.slice(0, 0, 3)))), shares({1, 2, 3, 4, 1, 2, 3, 4})) <
        rounding);
  CHECK(distance(second_keys(on_second(per_head(Tensor<>({2}, {3, 5})))), shares({3, 5, 3, 5, 3, 5, 3, 5})) < rounding);
  CHECK(distance(second_keys(on_second(per_pair(Tensor<>::generate({2, 2, 2, 2}, [](Index i) { return i; })))),
                 shares({1, 5, 3, 7, 9, 13, 11, 15})) < rounding);
  CHECK(distance(second_keys(on_second(per_sequence(table.slice(0, 0, 2)))), shares({1, 2, 1, 2, 3, 4, 3, 4})) <
        rounding);
  CHECK(distance(second_keys(on_second(lookup(table, 9 * pos::query + 0.5))), shares({1, 2, 7, 8, 1, 2, 7, 8})) <
        rounding);
  CHECK(distance(second_keys(on_second(pos::head + 2 * pos::sequence)), shares({0, 1, 0, 1, 2, 3, 2, 3})) < rounding);
  CHECK(distance(second_keys(on_second(pos::query + 1)), shares({1, 1, 2, 2, 1, 1, 2, 2})) < rounding);
  CHECK(distance(second_keys(on_second(pos::length)), shares({2, 2, 2, 2, 2, 2, 2, 2})) < rounding);
  const Tensor<> three = Tensor<>::zeros({3, 1});
  CHECK(distance(attention_weights(three, three, pos::length + pos::key, {.causal = true}).slice(0, 1, 1),
                 {0.4, 0.6, 0}) < rounding);
}

TEST_CASE("a query with one key gives its scores a gradient of exactly zero") {
  Tape tape;
  const Var<> q = tape.variable(Tensor<>::normal({70, 80}, Rng(1)));
  const Tensor<> v = Tensor<>::normal(q.shape(), Rng(2));
  tape.backward(sum(attention(q, v, v, mask::diagonal) * Tensor<>::normal(q.shape(), Rng(3))));
  CHECK(distance(q.grad(), Tensor<>::zeros(q.shape())) == 0);
}

TEST_CASE("a lone query gets the output and the gradients that it would among others") {
  for (int trial = 0; trial < 16; ++trial) {
    const Index keys = trial % 2 == 0 ? 16 : 150;
    const AttentionOptions options{.heads = 2, .causal = trial / 2 % 2 == 1};
    const auto draw = [&](Index rows, int seed) {
      const auto x = Tensor<>::normal({rows, 42}, Rng(seed));
      return trial / 4 == seed ? x.transposed().contiguous().transposed() : x;
    };
    const auto results = [&](Index queries) {
      Tape tape;
      const std::array in{tape.variable(draw(2, 0)), tape.variable(draw(keys, 1)), tape.variable(draw(keys, 2))};
      const Var<> y = attention(in[0].slice(0, 2 - queries, queries), in[1], in[2], mask::full, options);
      const Var<> last = y.slice(0, queries - 1, 1);
      tape.backward(last, draw(1, 4));
      return concatenate({last.value(), in[0].grad(), in[1].grad(), in[2].grad()}, 0);
    };
    CAPTURE(trial);
    CHECK(distance(results(1), results(2)) < 1e-5);
  }
}

TEST_CASE("mask::causal follows the alignment of queries and keys") {
  CHECK(distance(Fixture(2).run(mask::causal), {1.5, 3}) < rounding);
  CHECK(distance(Fixture(2).run(mask::causal, {.align = Align::start}), {1, 1.5}) < rounding);
}

TEST_CASE("DMAN's weights are those of the paper's formula") {
  const Fixture f(1, Tensor<>({3, 1}, {0.5, 0, -0.5}));
  CHECK(distance(attention_weights(f.q, f.k, sigmoid(per_pair(Tensor<>({3}, {-1, 0, 2})))),
                 {0.300080, 0.338377, 0.361543}) < rounding);
}

TEST_CASE("per_offset is indexed by query minus key, and shares its ends") {
  const Tensor<> zeros = Tensor<>::zeros({4, 1});
  const Tensor<> weights = attention_weights(zeros, zeros, per_offset(Tensor<>({3}, {1, 2, 4})));
  CHECK(distance(weights.slice(0, 0, 1), {0.4, 0.2, 0.2, 0.2}) < rounding);
  CHECK(distance(weights.slice(0, 2, 1), {4.0 / 11, 4.0 / 11, 2.0 / 11, 1.0 / 11}) < rounding);
}

TEST_CASE("per_block spreads each element over a square of pairs") {
  const Tensor<> zeros = Tensor<>::zeros({3, 1});
  CHECK(distance(attention_weights(zeros, zeros, per_block(Tensor<>({2, 2}, {1, 2, 0, 5}), 2)),
                 {0.25, 0.25, 0.5, 0.25, 0.25, 0.5, 0, 0, 1}) < rounding);
}

TEST_CASE("a negative index gives NaN, unless the mask hides it") {
  const auto looked_up = lookup(Tensor<>({2}, {1, 3}), 1 - pos::key);
  CHECK(std::isnan(Fixture().run(looked_up).item()));
  CHECK(distance(Fixture().run(looked_up * (pos::key < 2)), {1.25}) < rounding);
}

TEST_CASE("the weights are those that the output used, with dropout too") {
  const Tensor<> q = Tensor<>::normal({70, 8}, Rng(1));
  const Tensor<> v = Tensor<>::normal({70, 8}, Rng(2));
  for (const double rate : {0.0, 0.5}) {
    const AttentionOptions options{.dropout = {rate, Rng(3)}};
    Tape tape;
    const Var<> values = tape.variable(v);
    const Var<> y = attention(q, q, values, mask::causal, options);
    const Tensor<> weights = attention_weights(q, q, mask::causal, options).reshape({70, 70});
    CHECK(distance(attention(q, q, v, mask::causal, options), y) == 0);
    CHECK(distance(matmul(weights, v), y) < 1e-5);
    CHECK(sum(weights > 0).item() == doctest::Approx(70 * 71 / 2.0 * (1 - rate)).epsilon(0.05));
    tape.backward(sum(y));  // so the gradient of a value is the sum of its weights, if backward replays the pattern
    CHECK(distance(values.grad().slice(1, 0, 1), sum(weights, 0)) < 1e-5);
  }
}

TEST_CASE("Eigen matrices of either order go in as they are") {
  const Tensor<> x = Tensor<>::normal({9, 6}, Rng(1));
  const Eigen::MatrixXf by_columns = as_eigen(x);
  const Eigen::Matrix<float, -1, -1, Eigen::RowMajor> by_rows = as_eigen(x);
  const AttentionOptions options{.heads = 2, .sequences = {4, 5}};
  CHECK(distance(attention(by_columns, by_rows, by_columns.leftCols(4), mask::causal, options),
                 attention(x, x, x.slice(1, 0, 4), mask::causal, options)) == 0);
}

TEST_CASE("raw memory goes in as a view, and no mask is the full one") {
  const std::vector<float> raw{0, 1, 0, 2, 0, 6};
  const View keys(raw.data(), {3, 1}, {2, 1});
  CHECK(distance(attention(keys, keys, View(raw.data() + 1, {3, 1}, {2, 1})), {3, 3, 3}) < rounding);
}

TEST_CASE("sizes that do not fit are errors with both sizes") {
  const Tensor<> x = Tensor<>::zeros({5, 4});
  const Var<> eight = Tensor<>::zeros({8, 8});
  CHECK_ERROR(attention(x, x, x, per_pair(eight)),
              "[8, 8] does not broadcast to [sequences, heads, queries, keys] = [1, 1, 5, 5]");
  CHECK_ERROR(attention(x, x, x, per_query(Tensor<>::zeros({8}))), "8 values for 5 queries");
  CHECK_ERROR(attention(x, x, x, per_key(Tensor<>::zeros({8}))), "8 values for 5 keys");
  CHECK_ERROR(attention(x, x, x, per_head(Tensor<>::zeros({3})), {.heads = 2}), "[3], but there are 2 heads");
  CHECK_ERROR(attention(x, x, x, per_offset(Tensor<>::zeros({4}))), "odd number");
  CHECK_ERROR(attention(x, x, x, per_sequence(Tensor<>::zeros({2}))), "2 values for 1 sequences");
  CHECK_ERROR(attention(x, x, x, per_block(Tensor<>::zeros({2, 2}), 2)), "blocks of keys] = [1, 1, 3, 3]");
  CHECK_ERROR(per_block(x, 0), "the block size is 0");
  CHECK_ERROR(attention(x, x, x, lookup(Tensor<>::zeros({0}), pos::key)), "the table is empty");
  CHECK_ERROR(attention(x, x, x, lookup(Tensor<>::zeros({2}), per_pair(eight))), "[8, 8] does not broadcast");
  CHECK_ERROR(attention(x, x, Tensor<>::zeros({3, 4}), mask::full), "k has 5 rows but v has 3");
  CHECK_ERROR(attention(x, Tensor<>::zeros({5, 2}), x, mask::full), "q has 4 columns but k has 2");
  CHECK_ERROR(attention(x, x, x, mask::full, {.heads = 3}), "do not divide into 3 heads");
  CHECK_ERROR(attention(x, x, x, mask::full, {.sequences = {2, 2}}), "add up to 4 but there are 5 rows");
  CHECK_ERROR(attention(x, x, x, mask::full, {.sequences = {2, 3}, .key_sequences = {5}}),
              "2 sequences of queries but 1");
}

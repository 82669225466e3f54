// Formulas whose right result single precision would lose, if it took them as they are written.
#include <cmath>
#include <cstdint>
#include <maskattn/attention.hpp>
#include <maskattn/autodiff/check_gradients.hpp>
#include <vector>

#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// The weights of one query on the last of `keys` positions, when all scores are equal.
std::vector<double> last_row(Index keys, const MaskExpression auto& mask) {
  return support::numbers(attention_weights(Tensor<>::zeros({1, 1}), Tensor<>::zeros({keys, 1}), mask));
}

std::vector<Index> seen(const std::vector<double>& weights) {
  std::vector<Index> keys;
  for (Index s = 0; s < std::ssize(weights); ++s) {
    if (weights[s] != 0) keys.push_back(s);
  }
  return keys;
}

/// The same row, repeated without memory.
Tensor<> repeated(const float& value, Index rows) { return Tensor<>::borrow(View(&value, {rows, 1}, {0, 0})); }

}  // namespace

TEST_CASE("equal spellings of a mask give equal weights, however small the whole row is") {
  const auto s = pos::key < 4;
  const auto a = mask::alibi(Tensor<>::full({1}, 0.5));
  for (const Index keys : {Index{300}, Index{3000}}) {
    std::vector<double> expected(keys);
    for (int j = 0; j < 4; ++j) expected[j] = std::exp(0.5 * j) / (1 + std::exp(0.5) + std::exp(1) + std::exp(1.5));
    const double rounding = 1e-7 * static_cast<double>(keys);  // that of a bias of this size
    CHECK(distance(last_row(keys, s * a), expected) < rounding);
    CHECK(distance(last_row(keys, s * a / 2), expected) < rounding);
    CHECK(distance(last_row(keys, where(s, a, 0)), expected) < rounding);
    CHECK(distance(last_row(keys, s * maximum(a, a)), expected) < rounding);
    CHECK(distance(last_row(keys, sqrt(square(s * a) + square(a) * s)), expected) < rounding);
    CHECK(distance(last_row(keys, s * pow(std::exp(-0.5), pos::offset)), expected) < rounding);
    CHECK(distance(last_row(keys, s * (1 - sigmoid(0.5 * pos::offset))), expected) < rounding);
    CHECK(distance(last_row(keys, (s && a > 0) * exp(log(a))), expected) < rounding);
  }
}

TEST_CASE("a hard factor hides infinity and NaN in a formula of positions") {
  CHECK(distance(last_row(3, (pos::offset > 0) / pos::offset), {1.0 / 3, 2.0 / 3, 0}) < 1e-6);
  CHECK(distance(last_row(3, (pos::offset > 0) * (1.0 / pos::offset)), {1.0 / 3, 2.0 / 3, 0}) < 1e-6);
  CHECK(distance(last_row(3, (pos::offset > 0) * sqrt(pos::offset - 1)), {1, 0, 0}) < 1e-6);
}

TEST_CASE("powers keep the log form") {
  CHECK(std::abs(last_row(300, (pos::key < 1) * pow(pos::offset, -20)).front() - 1) < 1e-6);
  const auto g = per_head(Tensor<>::full({1}, 0.99));
  CHECK(distance(last_row(64, pow(g * g * g, abs(pos::offset))), last_row(64, exp(3 * log(g) * abs(pos::offset)))) <
        1e-6);
}

TEST_CASE("a root has a gradient where a distance of zero holds it at zero") {
  const auto gradient = [](const auto& make) {
    Tape tape;
    const Var<> u = tape.variable(Tensor<>::full({1}, 0.5));
    const auto x = Tensor<>::normal({20, 4}, Rng(1));
    tape.backward(sum(attention(x, x, x, exp(-make(per_head(u), abs(pos::offset))))));
    return u.grad();
  };
  const Tensor<> expected = gradient([](const auto& u, const auto& d) { return sqrt(u) * sqrt(d); });
  CHECK(distance(gradient([](const auto& u, const auto& d) { return sqrt(u * d); }), expected) < 1e-5);
  CHECK(distance(gradient([](const auto& u, const auto& d) { return pow(d / (1 / u), 0.5); }), expected) < 1e-5);
}

TEST_CASE("the large numbers of an additive mask are not taken for ids") {
  const Tensor<> add({4}, {0, 0, -1e9F, -1e9F});
  const std::vector<double> first_two{0.5, 0.5, 0, 0};
  CHECK(distance(last_row(4, exp(per_key(add) - 1e9 * !mask::causal)), first_two) < 1e-6);
  CHECK(distance(last_row(4, per_key(add) > -1e8), first_two) < 1e-6);
  CHECK(distance(last_row(4, per_key(-add) < 1e8), first_two) < 1e-6);
  CHECK(distance(last_row(4, exp(where(mask::causal, 0, -1e9) + where(pos::key < 2, 0, -1e9))), first_two) < 1e-6);
}

TEST_CASE("the branch of a mask that is not taken has no part in a gradient") {
  const auto slope_gradient = [](const auto& make) {
    Tape tape;
    const Var<> u = tape.variable(Tensor<>::full({1}, 0.5));
    const auto x = Tensor<>::normal({190, 4}, Rng(1));
    tape.backward(sum(attention(x, x, x, make(per_head(u)))));
    return u.grad();
  };
  const Tensor<> expected = slope_gradient([](const auto& u) { return exp(-u * relu(pos::offset)); });
  CHECK(std::abs(expected.item()) > 0.1);
  CHECK(distance(slope_gradient([](const auto& u) { return where(pos::offset > 0, exp(-u * pos::offset), 1); }),
                 expected) < 1e-4);
  CHECK(distance(slope_gradient([](const auto& u) { return minimum(exp(-u * pos::offset), 1); }), expected) < 1e-4);
}

TEST_CASE("nor has that of a tensor, in one statement or in several") {
  const auto gradient = [](const auto& f) {
    Tape tape;
    const Var<> x = tape.variable(Tensor<>({3}, {-1, 0, 4}));
    tape.backward(sum(f(x)));
    return x.grad();
  };
  CHECK(distance(gradient([](const Var<>& x) { return where(x > 0, sqrt(x), x); }), {1, 1, 0.25}) == 0);
  CHECK(distance(gradient([](const Var<>& x) { return where(x > 0, Var<>(log(x)), 0); }), {0, 0, 0.25}) == 0);
  CHECK(distance(gradient([](const Var<>& x) { return minimum(exp(100 * x), 0.5); }), {0, 0, 0}) < 1e-30);
  CHECK(distance(gradient([](const Var<>& x) { return relu(log(abs(x)) - 1); }), {0, 0, 0.25}) == 0);
  CHECK(distance(gradient([](const Var<>& x) { return (x > 0) * sqrt(abs(x)); }), {0, 0, 0.25}) == 0);
}

TEST_CASE("derivatives keep their digits where an activation saturates") {
  const auto slope = [](float at, const auto& f) {
    Tape tape;
    const Var<> x = tape.variable(Tensor<>({1}, {at}));
    tape.backward(f(x));
    return x.grad().item();
  };
  CHECK(slope(1e9F, [](const Var<>& x) { return silu(x); }) == 1);
  CHECK(std::abs(slope(30, [](const Var<>& x) { return sigmoid(x); }) / std::exp(-30) - 1) < 1e-5);
  CHECK(std::abs(slope(-15, [](const Var<>& x) { return tanh(x); }) / (4 * std::exp(-30)) - 1) < 1e-5);
}

TEST_CASE("a learned zero has its true gradient, however high its score") {
  Tape tape;
  const Var<> m = tape.variable(Tensor<>({2}, {1, 0}));
  tape.backward(attention(Tensor<>({1, 1}, {1}), Tensor<>({2, 1}, {0, 75}), Tensor<>({2, 1}, {0, 1}), per_key(m)));
  CHECK(distance(m.grad(), {0, std::exp(75)}) < 1e-4);
}

TEST_CASE("whole powers are exact") {
  CHECK(seen(last_row(9, pow(pos::offset, 2) <= 25)) == std::vector<Index>{3, 4, 5, 6, 7, 8});
  const auto n = Tensor<>::generate({201}, [](Index i) { return i - 100; });
  CHECK(distance(Tensor<>(pow(n, 3)), Tensor<>(n * n * n)) == 0);
  CHECK(distance(Tensor<>(pow(n * n, 0.5)), Tensor<>(abs(n))) == 0);
  CHECK(distance(Tensor<>(pow(Tensor<>({3}, {10, 2, -3}), Tensor<>({3}, {7, -3, 0}))), {1e7, 0.125, 1}) == 0);
  const auto exponents = Tensor<>::generate({9}, [](Index i) { return i; });
  CHECK(seen(last_row(9, pow(3, per_key(exponents)) == 729)) == std::vector<Index>{6});
}

TEST_CASE("whole division rounds down, and its remainder has the divisor's sign") {
  CHECK(seen(last_row(7, floor_divide(pos::query, 4) == floor_divide(pos::key, 4))) == std::vector<Index>{4, 5, 6});
  CHECK(seen(last_row(7, pos::key % 2)) == std::vector<Index>{1, 3, 5});
  CHECK(seen(last_row(7, -pos::offset % 4 == 3)) == std::vector<Index>{1, 5});
  CHECK(seen(last_row(7, floor_divide(-pos::offset, 4) == -1)) == std::vector<Index>{2, 3, 4, 5});
  const auto large = Tensor<>::generate({7}, [](Index i) { return (1 << 24) - 7 + i; });
  CHECK(seen(last_row(7, per_key(large) % 3 == 0)) == std::vector<Index>{0, 3, 6});
}

TEST_CASE("a remainder's gradients agree with differences") {
  using D = Cpu<double>;
  const auto x = Tensor<D>::normal({9, 2}, Rng(1));
  const auto f = [&](const auto& a, const auto& b) { return attention(x, x, x, exp(per_key(a) % per_head(b))); };
  CHECK(check_gradients(f, Tensor<D>::normal({9}, Rng(2), 3), Tensor<D>::full({1}, 0.7)));
}

TEST_CASE("positions stay exact past 2^24") {
  constexpr Index keys = (1 << 24) + 40;
  const float zero = 0;
  const auto v = Tensor<>::generate({keys, 1}, [](Index s) { return s < keys - 40 ? 0 : s - (keys - 40); });
  const auto mean = [&](const auto& mask, const AttentionOptions& options = {}) {
    return attention(Tensor<>::zeros({4, 1}), repeated(zero, keys), v, mask, options);
  };
  const std::vector<double> of_last_three{35, 36, 37, 38};
  CHECK(distance(mean(mask::band(2), {.causal = true}), of_last_three) < 1e-6);
  CHECK(distance(mean(mask::band(2) && mask::causal), of_last_three) < 1e-6);
  CHECK(distance(mean(pos::query - pos::key < 3 && pos::query >= pos::key), of_last_three) < 1e-6);
  CHECK(distance(mean(mask::sliding_window(2) && pos::key % 2 == 1), {35, 37, 37, 39}) < 1e-6);
  CHECK_ERROR(mean(pos::key < pos::query + 1), "from 2^24 on this precision cannot tell whole numbers apart");

  Tape tape;
  const Var<> last = tape.variable(v);
  tape.backward(sum(attention(Tensor<>::zeros({4, 1}), repeated(zero, keys), last, mask::band(1), {.causal = true})));
  CHECK(distance(last.grad().slice(0, keys - 6, 6), {0, 0.5, 1, 1, 1, 0.5}) < 1e-6);
}

TEST_CASE("ids that may have been rounded are refused, and document_ids takes any") {
  const std::vector<std::int64_t> ids{20260100, 20260100, 20260101, 20260101};
  const auto rounded = Tensor<>::generate({4}, [&](Index i) { return static_cast<float>(ids[i]); });
  const Tensor<> x({4, 1}, {1, 3, 10, 30});
  const auto mean = [&](const auto& mask) { return attention(Tensor<>::zeros({4, 1}), x, x, mask); };
  CHECK_ERROR(mean(mask::documents(rounded)), "Number ids with document_ids");
  CHECK_ERROR(mean(per_key(rounded) <= per_query(rounded)), "applies <= to numbers as large as 2.02601e+07");
  CHECK_ERROR(mean(per_query(rounded) - per_key(rounded) < 5), "applies - to numbers");
  CHECK_ERROR(mean(lookup(x, abs(per_query(rounded) - per_key(rounded)))), "applies - to numbers");
  CHECK_ERROR(mean(per_key(rounded) % 2), "applies % to numbers");
  CHECK(distance(mean(per_key(rounded) > 0), {11, 11, 11, 11}) < 1e-6);
  CHECK(distance(mean(mask::documents(Tensor<>({4}, {1, 1, 1e30F, 1e30F}))), {2, 2, 20, 20}) < 1e-6);
  CHECK(distance(mean(mask::documents(document_ids(ids))), {2, 2, 20, 20}) < 1e-6);
}

TEST_CASE("padding that holds NaN reaches no real row's output or gradient") {
  constexpr Index length = 70;
  const auto clean = Tensor<>::normal({2, 100, 4}, Rng(1));
  const Tensor<> lengths({2}, {100, length});
  const auto real = Tensor<>::generate({2, 100, 1}, [](Index row) { return row < 100 + length; });
  const auto gradient = [&](const Tensor<>& input, const auto& mask) {
    Tape tape;
    const Var<> x = tape.variable(input);
    tape.backward(sum(where(real != 0, square(attention(x, x, x, mask)), 0)));
    return x.grad();
  };
  const Tensor<> poisoned = where(real != 0, clean, std::nan(""));
  const Tensor<> expected = gradient(clean, pos::key < per_sequence(lengths));
  CHECK(distance(gradient(poisoned, pos::key < per_sequence(lengths)), expected) < 1e-6);
  CHECK(distance(gradient(poisoned, mask::padding(lengths)), expected) < 1e-6);
  const Var<> y = attention(poisoned, poisoned, poisoned, mask::padding(lengths));
  CHECK(distance(y.slice(0, 1, 1).slice(1, length, 30), std::vector<double>(120)) == 0);
}

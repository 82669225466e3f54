// Rotary positions, against the formula and against the frequencies of transformers 4.57.
#include <maskattn/maskattn.hpp>

#include "support/doubles.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// x is [positions, heads x 8].
std::vector<double> turned_by_loop(const T& x, const RotaryOptions& options, Index first) {
  std::vector<double> y = x.to_vector();
  const Index pairs = options.dim / 2;
  const bool halves = options.pairing == RotaryPairing::halves;
  for (Index head = 0; head < x.size(); head += 8) {
    for (Index i = 0; i < pairs; ++i) {
      const double frequency = std::pow(options.base, -static_cast<double>(i) / static_cast<double>(pairs));
      const Index position = first + head / x.cols();
      const double angle = static_cast<double>(position) * frequency;
      double& a = y[head + (halves ? i : 2 * i)];
      double& b = y[head + (halves ? i + pairs : 2 * i + 1)];
      std::tie(a, b) = std::pair(a * std::cos(angle) - b * std::sin(angle), b * std::cos(angle) + a * std::sin(angle));
    }
  }
  return y;
}

/// The angles of position 1 in a head of 16 columns, each over the expected one, and then the gain.
std::vector<double> frequency_ratios(const RotaryOptions& options, std::vector<double> expected) {
  const T ones = T::generate({1, 16}, [](Index c) { return c < 8; });
  const std::vector<double> y = Rotary(16, options)(ones, {}, 1).value().to_vector();
  for (std::size_t i = 0; i < 8; ++i) expected[i] = std::atan2(y[i + 8], y[i]) / expected[i];
  expected[8] = std::hypot(y[0], y[8]) / expected[8];
  return expected;
}

}  // namespace

TEST_CASE("rotary positions turn each pair by its angle, in both pairings and on a part of a head") {
  const T x = noise({150, 24});
  for (const RotaryPairing pairing : {RotaryPairing::halves, RotaryPairing::adjacent}) {
    for (const Index dim : {8, 4, 2}) {
      const RotaryOptions options{.pairing = pairing, .dim = dim, .base = 500};
      const Rotary rotary(8, options);
      CHECK(distance(rotary(x), turned_by_loop(x, options, 0)) < 1e-12);
      CHECK(distance(rotary(x, {}, 1000), turned_by_loop(x, options, 1000)) < 1e-11);
      const T twin = T::empty({1, 150, 3, 8});
      detail::turn_by_statements(twin, x.reshape(twin.shape()), rotary.turns<D>({150}, 0), 1);
      CHECK(distance(twin, rotary(x)) < 1e-14);
      CHECK(check_gradients([&](auto a) { return rotary(a, {2, 3}, 7); }, noise({5, 16})));
    }
  }
}

TEST_CASE("rotary positions start again in each sequence, in every form of q") {
  const Rotary rotary(8);
  const T x = noise({2, 3, 70, 8});
  const V expected = rotary(x.reshape({420, 8}), Sequences::uniform(6, 70));
  CHECK(distance(rotary(x), expected) == 0);
  CHECK(distance(rotary(x.transposed(1, 2).reshape({2, 70, 24})), transpose(reshape(expected, x.shape()), 1, 2)) == 0);
  CHECK(distance(rotary(x.entry(0, 1).entry(0, 2)), expected.slice(0, 350, 70)) == 0);
  CHECK(rotary(T::zeros({0, 8})).shape() == Shape{0, 8});
}

TEST_CASE("in single precision, rotary scores depend on the offset alone, a billion positions on") {
  const auto x = Tensor<>::normal({70, 64}, Rng(1));
  for (const RotaryPairing pairing : {RotaryPairing::halves, RotaryPairing::adjacent}) {
    const Rotary rotary(64, {.pairing = pairing, .dim = 54});
    const Var<> far = rotary(x, {}, 1'000'000'007);
    const V near = rotary(T({70, 64}, support::numbers(x)));
    CHECK(distance(Var(matmul(far, transpose(far)) / 64), V(matmul(near, transpose(near)) / 64)) < 1e-6);
  }
}

TEST_CASE("the rotary scalings give the frequencies of transformers") {
  const std::vector<double> ones(9, 1);
  const auto check = [&](RotaryScaling scaling, const std::vector<double>& expected) {
    CHECK(distance(frequency_ratios({.scaling = scaling, .factor = 4, .original_length = 512}, expected), ones) < 1e-6);
  };
  check(RotaryScaling::linear, {0.25, 0.07905694, 0.025, 0.007905695, 0.0025, 7.905695e-4, 2.5e-4, 7.905695e-5, 1});
  check(RotaryScaling::yarn, {1, 0.2569351, 0.0625, 0.01383497, 0.0025, 7.905695e-4, 2.5e-4, 7.905695e-5, 1.1386294});
  check(RotaryScaling::llama3, {1, 0.3162278, 0.1, 0.02037183, 0.0025, 7.905695e-4, 2.5e-4, 7.905695e-5, 1});
  const T x = noise({9, 16});
  CHECK(distance(Rotary(16, {.scaling = RotaryScaling::ntk, .factor = 4})(x),
                 Rotary(16, {.base = 1e4 * std::pow(4, 16.0 / 14)})(x)) < 1e-12);
}

TEST_CASE("rotary positions name the option that is wrong") {
  CHECK_ERROR(Rotary(7), "dim comes to 7, but columns turn in pairs");
  CHECK_ERROR(Rotary(8, {.dim = 10}), "dim is 10, but a head has 8 columns");
  CHECK_ERROR(Rotary(8, {.base = 1}), "base is 1");
  CHECK_ERROR(Rotary(8, {.factor = 2}), "no effect without a scaling");
  CHECK_ERROR(Rotary(8, {.scaling = RotaryScaling::yarn, .factor = 2}), "original_length is 0");
  CHECK_ERROR(Rotary(8)(noise({3, 12})), "not [..., positions, heads x 8]");
  CHECK_ERROR((ModelConfig{.dim = 12, .heads = 4, .positions = Positions::rotary}.check()), "setting rotary_dim");
}

// The loss of two dropout passes, against its definition.
#include <numbers>

#include "support/doubles.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// R-Drop as it is written, halved. Rows 2i and 2i + 1 are the passes of target i.
V plain_consistency(const V& logits, const Tokens& targets, LossOptions options) {
  const V both = reshape(logits, {logits.rows() / 2, 2 * logits.cols()});
  const V z = both.slice(1, 0, logits.cols());
  const V w = both.slice(1, logits.cols(), logits.cols());
  const auto weights =
      T::generate({z.rows(), 1}, [&](Index i) { return options.row_weights.empty() ? 1 : options.row_weights[i]; });
  const auto kl = [&](const V& a, const V& b) -> V {
    return sum(weights * softmax(a) * (log_softmax(a) - log_softmax(b)));
  };
  const double alpha = std::exchange(options.consistency, 0);
  const V entropies = cross_entropy(z, targets, options).total + cross_entropy(w, targets, options).total;
  return (entropies + alpha * (kl(z, w) + kl(w, z)) / 2) / 2;
}

}  // namespace

TEST_CASE("the consistency of two passes has its worked value") {
  // p = (1/2, 1/2) and q = (3/4, 1/4), so the two divergences add up to log(3) / 4. Both rule out the third token.
  const T logits({2, 3}, {0, 0, -support::infinity, std::log(3), 0, -support::infinity});
  const Loss loss = cross_entropy(logits, Tokens{1}, {.consistency = 16});
  CHECK(distance(loss.total, {1.5 * std::numbers::ln2 + std::log(3)}) < 1e-14);
  CHECK(distance(loss.surprisals, {std::numbers::ln2}) < 1e-14);

  CHECK_ERROR(cross_entropy(logits, Tokens{0, 1}, {.consistency = 1}), "each needs two rows");
  CHECK_ERROR(cross_entropy(logits, Tokens{0}, {.consistency = -1}), "the consistency is -1");
  CHECK_ERROR(cross_entropy(logits, Tokens{0}, {.consistency = std::nan("")}), "the consistency is nan");
}

TEST_CASE("the fused consistency loss and its gradient agree with the plain one") {
  for (const Index count : {1, 151}) {  // the latter in blocks that do not divide it evenly
    const T x = noise({2 * count, 3});
    const T w = noise({11, 3}, 2);
    const T bias = noise({11}, 3);
    Tokens targets;
    LossOptions weighted{.smoothing = 0.1, .consistency = 5};
    for (Index i = 0; i < count; ++i) {
      targets.push_back(static_cast<Token>(Rng(4).bits(i) % 11));
      weighted.row_weights.push_back(static_cast<double>((i + 1) % 3));
    }
    for (const LossOptions& options : {LossOptions{.consistency = 0.5}, weighted}) {
      const auto fused = [&](const V& a, const V& b, const V& c) {
        return linear_cross_entropy(a, b, targets, options, c).total;
      };
      const V expected = plain_consistency(linear(x, w, bias), targets, options);
      CHECK(distance(fused(x, w, bias), expected) < 1e-11);
      CHECK(distance(cross_entropy(linear(x, w, bias), targets, options).total, expected) < 1e-11);
      CHECK(check_gradients(fused, x, w, bias));
      CHECK(check_gradients([&](const V& z) { return cross_entropy(z, targets, options).total; },
                            noise({2 * count, 11})));
    }
  }
}

TEST_CASE("two passes are interleaved, and only their dropout differs") {
  const T x = noise({3, 40});
  const auto pass = [&](const Context<D>& context) { return dropout(x, context(Dropout{0.5, Rng(1)})); };
  const auto half = [&](const Context<D>& context, Index which) {
    return two_passes(context, pass).value().reshape({3, 80}).slice(1, 40 * which, 40);
  };
  const Context<D> training{.dropout = Rng(2)};
  CHECK(two_passes(training, pass).shape() == Shape{6, 40});
  CHECK(distance(half(training, 0), pass(training)) == 0);
  CHECK(distance(half(training, 1), pass(training)) > 0.1);
  CHECK(distance(half({}, 1), x) == 0);
}

// AdamW against its formula, and whole training steps and a beam search against the reference.
#include <algorithm>
#include <cmath>
#include <string>

#include "conformance/checks.hpp"

using namespace conformance;

namespace {

constexpr Tolerances optimizer_tolerances{.fp64 = 1e-12, .fp32 = 1e-6};

/// A gradient passes some 60 products that each round two inputs, and independent errors add up as the root of their
/// number: 11 roundoffs. Attention adds a few more.
constexpr Tolerances low_precision{.tf32 = 16 * tf32_roundoff, .bf16 = 16 * bf16_roundoff};

/// The gradient of step t has norm t, so the third and fourth are clipped.
OptimizerProblem four_steps(Index pairs) {
  OptimizerProblem p{.start = {pairs, 2}, .rate = 0.05, .epsilon = 1e-3, .weight_decay = 0.1, .clip_norm = 2};
  for (Index i = 0; i < 2 * pairs; ++i) p.start.values.push_back(drawn(Rng(1), i));
  for (int t = 1; t <= 4; ++t) {
    Numbers& g = p.gradients.emplace_back();
    for (Index i = 0; i < 2 * pairs; ++i) g.push_back((i % 2 == 0 ? 0.6 : -0.8) * t / std::sqrt(pairs));
  }
  return p;
}

/// The results of `four_steps` by the algorithm of Loshchilov and Hutter (2019).
Results by_formula(const OptimizerProblem& p) {
  Results expected{{"norms", {1, 2, 3, 4}}};
  Numbers w = p.start.values;
  Numbers m(w.size());
  Numbers v(w.size());
  for (int t = 1; t <= 4; ++t) {
    for (std::size_t i = 0; i < w.size(); ++i) {
      const double g = p.gradients[t - 1][i] * std::min(1.0, p.clip_norm / t);
      m[i] = 0.9 * m[i] + 0.1 * g;
      v[i] = 0.98 * v[i] + 0.02 * g * g;
      const double step = m[i] / (1 - std::pow(0.9, t)) / (std::sqrt(v[i] / (1 - std::pow(0.98, t))) + p.epsilon);
      w[i] -= p.rate * (p.weight_decay * w[i] + step);
    }
    expected[std::to_string(t - 1)] = w;
  }
  return expected;
}

}  // namespace

TEST_CASE("AdamW follows the paper's formula, with clipping and decay") {
  for (const Index pairs : {1, 700}) {
    const OptimizerProblem p = four_steps(pairs);
    on_each_subject(optimizer_tolerances, [&](const Scenarios& run, double tolerance) {
      const Results found = run.optimize(p);
      for (const auto& result : by_formula(p)) CHECK(distance(found.at(result.first), result.second) < tolerance);
    });
  }
}

TEST_CASE("a gradient that is not finite changes neither the weights nor AdamW's state") {
  for (const double poison : {std::nan(""), support::infinity}) {
    OptimizerProblem p = four_steps(1);
    const Results expected = by_formula(p);
    p.gradients.insert(p.gradients.begin() + 2, {1, poison});
    on_each_subject(optimizer_tolerances, [&](const Scenarios& run, double tolerance) {
      const Results found = run.optimize(p);
      CHECK_FALSE(std::isfinite(found.at("norms").at(2)));
      CHECK(distance(found.at("2"), found.at("1")) == 0);
      CHECK(distance(found.at("4"), expected.at("3")) < tolerance);
    });
  }
}

TEST_CASE("training steps agree with the reference") {
  compare_with_reference(full_precision, [](const Scenarios& run) { return run.train({}); });
  compare_with_reference(full_precision,
                         [](const Scenarios& run) { return run.train({.steps = 1, .consistency = 3}); });
  // Rounding can take an input across ReLU's kink, which changes a gradient by far more than a roundoff.
  compare_with_reference(low_precision,
                         [](const Scenarios& run) { return run.train({.activation = Activation::gelu}); });
}

TEST_CASE("training gives the same bits on every run") {
  check_repeatable({.fp32 = 0, .bf16 = 0}, [](const Scenarios& run) { return run.train({}); });
}

TEST_CASE("a beam search agrees with the reference") {
  compare_with_reference(full_precision, [](const Scenarios& run) { return run.search(); });
  // Rounding may choose another of two near-equal outputs, so these are only asked to score their own choice rightly.
  on_each_subject(low_precision, [](const Scenarios& run, double tolerance) {
    const Results found = run.search();
    CHECK(error(found.at("searched"), found.at("scored")) < tolerance);
  });
}

TEST_CASE("a hand-written loop and a stream agree with the reference") {
  compare_with_reference(full_precision, [](const Scenarios& run) { return run.own_loop(); });
}

// The likeliest tokens of a large vocabulary, against a sort, and fused with the product against apart from it.
#include <maskattn/backend/cpu/cpu.hpp>
#include <numeric>

#include "backend/matrices.hpp"
#include "support/numbers.hpp"
#include "support/threads.hpp"

using namespace maskattn;
using support::Matrix;

namespace {

using Candidates = std::vector<detail::Candidate>;

Candidates top_k(MatrixView<const float> logits, Index k, Token also) {
  Candidates found(logits.rows * (k + 1));
  Cpu<float>::top_k(found, logits, k, also);
  return found;
}

bool same_bits(std::span<const detail::Candidate> a, std::span<const detail::Candidate> b) {
  return std::ranges::equal(
      a, b, [](const auto& x, const auto& y) { return x.token == y.token && x.log_probability == y.log_probability; });
}

}  // namespace

TEST_CASE("top-k over many stretches of the vocabulary equals a stable sort") {
  constexpr Index tokens = 4500;
  Matrix logits(3, tokens, 1);
  const MatrixView<float> z = logits.mutable_view();
  for (Index t = 0; t < tokens; ++t) {
    z(0, t) = std::round(40 * z(0, t));                                     // ties
    z(1, t) += static_cast<float>(t) / 8;                                   // a peak that keeps rising
    z(2, t) = t < 2100 ? -static_cast<float>(support::infinity) : z(2, t);  // a whole stretch without a chance
  }
  for (const Index k : {1, 7, 2300}) {
    const Candidates found = top_k(logits.view(), k, 4321);
    for (Index row = 0; row < 3; ++row) {
      Tokens order(tokens);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, std::greater{}, [&](Token t) { return z(row, t); });
      double mass = 0;
      for (const Token t : order) mass += std::exp(static_cast<double>(z(row, t)) - z(row, order[0]));
      order.resize(k);
      order.push_back(4321);

      Tokens chosen;
      std::vector<double> given;
      std::vector<double> expected;
      for (const detail::Candidate& each : std::span(found).subspan(row * (k + 1), k + 1)) {
        chosen.push_back(each.token);
        given.push_back(each.log_probability);
        expected.push_back(static_cast<double>(z(row, each.token)) - z(row, order[0]) - std::log(mass));
      }
      CHECK(chosen == order);
      CHECK(support::distance(given, expected) < 1e-6);
    }
  }
}

TEST_CASE("a NaN in any stretch makes all of its row's log-probabilities NaN") {
  for (const Index place : {0, 2048, 4499}) {
    Matrix logits(2, 4500, 1);
    logits.mutable_view()(0, place) = std::nanf("");
    const Candidates found = top_k(logits.view(), 2, 5);
    for (Index i = 0; i < 6; ++i) CHECK(std::isnan(found[i].log_probability) == (i < 3));
  }
}

TEST_CASE("fused top-k has the bits of a product and then top-k, in any batch and on any number of threads") {
  constexpr Index tokens = 4500;
  const Matrix states(150, 24, 1);
  const Matrix weights(24, tokens, 2, true);
  const Matrix bias(1, tokens, 3);
  Cpu<float>::PackedMatrix packed;
  Cpu<float>::pack(packed, weights.view());
  for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::int8}) {
    const auto fused = [&](int threads, Index first, Index rows) {
      return support::on_threads(threads, [&] {
        const CpuScope scope({precision});
        Candidates found(rows * 6);
        Cpu<float>::product_top_k(found, states.view().block(first, 0, rows, 24), packed, bias.values.data(), 5, 2);
        return found;
      });
    };
    Matrix logits(150, tokens, 0);
    const CpuScope scope({precision});
    Cpu<float>::product(logits.mutable_view(), states.view(), packed, {.bias = bias.values.data()});
    const Candidates apart = top_k(logits.view(), 5, 2);
    CHECK(same_bits(fused(1, 0, 150), apart));
    CHECK(same_bits(fused(3, 0, 150), apart));
    CHECK(same_bits(fused(1, 149, 1), std::span(apart).last(6)));
  }
}

// Matrix products against the plain loop in double, and the operations that are built on them against the reference.
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "conformance/checks.hpp"

using namespace conformance;
using detail::Write;

namespace {

/// Uniform from -1 to 1, with all the bits of a float, so that a lower precision has something to round.
Matrix draw_matrix(Index rows, Index cols, const Rng& rng, Storage storage = Storage::by_rows) {
  Matrix m{rows, cols, Numbers(rows * cols), storage};
  for (Index i = 0; i < rows * cols; ++i) m.values[i] = static_cast<float>(2 * rng.uniform(i) - 1);
  return m;
}

ProductProblem draw_product(int trial) {
  const Choices pick(trial);
  const Index rows = pick(0, {0, 1, 5, 6, 7, 16, 33, 64, 70, 200});
  const Index cols = pick(1, {0, 1, 5, 6, 7, 16, 33, 64, 70, 200});
  const Index depth = pick(2, {0, 1, 5, 6, 7, 16, 33, 64, 70, 200, 300});
  ProductProblem p{.a = draw_matrix(rows, depth, Rng(1), pick.storage(10)),
                   .b = draw_matrix(depth, cols, Rng(2), pick.storage(11)),
                   .c = draw_matrix(rows + 1, cols + pick(3, {0, 0, 3}), Rng(3)),
                   .packed = pick.flip(16),
                   .write = trial % 4 == 0 ? Write::add : Write::assign,
                   .sequences = {rows / 3, rows - rows / 3}};
  if (p.write == Write::add) return p;

  // What is to be replaced must not be read, not even to be multiplied by zero.
  for (Index i = 0; i < rows; ++i) std::fill_n(p.c.values.begin() + i * p.c.cols, cols, std::nan(""));
  if (pick.flip(12)) p.bias = draw_matrix(1, cols, Rng(4));
  p.relu = pick.flip(13);
  p.dropout = {pick.flip(14) ? 0.25 : 0, pick.rng};
  if (pick.flip(15)) p.residual = draw_matrix(rows, cols, Rng(5), pick.flip(17) ? Storage::spaced : Storage::by_rows);
  return p;
}

Numbers plain_loop(const ProductProblem& p) {
  Numbers c = p.c.values;
  for (Index i = 0; i < p.a.rows; ++i) {
    const std::uint32_t seed = p.dropout.row_seed(p.sequences.row_id(i));
    for (Index j = 0; j < p.b.cols; ++j) {
      double y = p.write == Write::add ? p.c(i, j) : 0;
      if (p.bias) y += (*p.bias)(0, j);
      for (Index k = 0; k < p.a.cols; ++k) y += p.a(i, k) * p.b(k, j);
      y = (p.relu ? std::max(y, 0.0) : y) * p.dropout.factor(seed, j);
      c[i * p.c.cols + j] = y + (p.residual ? (*p.residual)(i, j) : 0);
    }
  }
  return c;
}

/// Rounding both factors moves a term by at most 2 roundoffs, and independent errors add up as the root of their
/// number. tf32 gets twice that, since a GPU may cut its inputs short instead of rounding them.
Tolerances tolerances_at(Index depth) {
  const double growth = 2 * std::sqrt(depth + 1);
  return {.fp64 = 1e-12, .fp32 = 2e-5, .tf32 = 2 * growth * tf32_roundoff, .bf16 = growth * bf16_roundoff};
}

}  // namespace

TEST_CASE("products of any size, layout and epilogue equal the plain loop") {
  for (int trial = 0; trial < 150; ++trial) {
    const ProductProblem p = draw_product(trial);
    INFO("trial ", trial, ": ", p.a.rows, " x ", p.a.cols, " times ", p.b.rows, " x ", p.b.cols);
    const Numbers expected = plain_loop(p);
    on_each_subject(tolerances_at(p.a.cols), [&](const Scenarios& run, double tolerance) {
      CHECK(distance(run.multiply(p), expected) < tolerance);
    });
  }
}

TEST_CASE("a product gives the same bits on every run") {
  const ProductProblem p{.a = draw_matrix(33, 2000, Rng(1), Storage::by_columns),
                         .b = draw_matrix(2000, 16, Rng(2)),
                         .c = draw_matrix(33, 16, Rng(3))};
  check_repeatable(tolerances_at(p.a.cols), [&](const Scenarios& run) { return Results{{"c", run.multiply(p)}}; });
}

TEST_CASE("batched products and their gradients equal the reference in any storage") {
  const std::vector<std::pair<Shape, Shape>> shapes{{{3, 5, 7}, {3, 7, 4}},    {{2, 17, 18}, {2, 18, 19}},
                                                    {{2, 1, 3, 4}, {3, 4, 5}}, {{2, 3, 3, 4}, {2, 1, 4, 2}},
                                                    {{4, 6}, {3, 6, 1}},       {{6}, {2, 3, 6, 5}},
                                                    {{3, 1, 6}, {3, 6, 1}},    {{2, 3, 0}, {2, 0, 4}},
                                                    {{1, 3, 2}, {0, 2, 4}},    {{2, 1, 2, 1, 3, 2}, {3, 1, 2, 2, 3}}};
  for (int trial = 0; trial < 4 * std::ssize(shapes); ++trial) {
    const auto& [a, b] = shapes[trial / 4];
    const StatementProblem p{a, b, static_cast<Storage>(trial % 4), Choices(trial).storage(0)};
    INFO("trial ", trial, ": ", p.a, " times ", p.b);
    compare_with_reference(tolerances_at(19), [&](const Scenarios& run) { return run.matmul(p); });
  }
}

TEST_CASE("convolutions and their gradients equal the reference") {
  for (int trial = 0; trial < 24; ++trial) {
    const Choices pick(trial);
    const Index groups = std::array{1, 2, 4}[trial % 3];
    Conv1dOptions options{.stride = pick(0, {1, 2}), .dilation = pick(1, {1, 2}), .groups = groups};
    options.causal = pick.flip(2);
    options.padding = options.causal ? 0 : pick(3, {0, 2});
    const Shape x = trial / 3 % 3 == 0 ? Shape{2, 7, 4} : Shape{14, 4};
    if (trial / 3 % 3 == 1) options.sequences = {5, 0, 9};
    CAPTURE(trial);
    compare_with_reference(tolerances_at(14), [&](const Scenarios& run) {
      return run.convolve(x, {4, 4 / groups, 3}, pick.storage(4), options);
    });
  }
}

// The operations that work row by row: against double precision, and `top_k` against a full sort.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <string>
#include <utility>

#include "conformance/checks.hpp"

using namespace conformance;

namespace {

void compare(const std::string& operation, const RowProblem& p) {
  INFO(p.rows, " x ", p.cols, ", storage ", static_cast<int>(p.storage));
  compare_with_reference(full_precision, [&](const Scenarios& run) { return run.on_rows.at(operation)(p); });
}

/// On no rows and on many, and on rows that are shorter and longer than a packet, a warp and a block.
void compare_on_all_sizes(const std::string& operation, RowProblem p = {}) {
  for (const auto& [rows, cols] : {std::pair{0, 5}, {1, 1}, {3, 16}, {9, 33}, {300, 21}, {5, 257}, {2, 2100}}) {
    p.rows = rows;
    p.cols = cols;
    for (const Storage storage : {Storage::by_rows, Storage::spaced}) {
      p.storage = storage;
      compare(operation, p);
    }
  }
}

Matrix draw_logits(Index rows, Index cols) {
  Matrix logits{rows, cols, Numbers(rows * cols), Storage::spaced};
  for (Index i = 0; i < rows * cols; ++i) logits.values[i] = drawn(Rng(cols), i);
  return logits;
}

/// What `top_k` must give, if each row has k finite logits.
Results by_sorting(const Matrix& logits, Index k, Token also) {
  Results expected;
  for (Index row = 0; row < logits.rows; ++row) {
    Tokens order(logits.cols);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](Token t) { return logits(row, t); });
    double total = 0;
    for (const Token t : order) total += std::exp(logits(row, t));
    order.resize(k);
    order.push_back(also);
    for (const Token t : order) {
      expected["tokens"].push_back(t);
      expected["log_probabilities"].push_back(logits(row, t) - std::log(total));
    }
  }
  return expected;
}

void check_top_k(const Matrix& logits, Index k) {
  INFO(k, " of ", logits.cols);
  const Results expected = by_sorting(logits, k, 1);
  on_each_subject(full_precision, [&](const Scenarios& run, double tolerance) {
    const Results found = run.top_k(logits, k, 1);
    REQUIRE(distance(found.at("tokens"), expected.at("tokens")) == 0);
    for (std::size_t i = 0; i < found.at("tokens").size(); ++i) {
      CHECK(std::abs(found.at("log_probabilities")[i] - expected.at("log_probabilities")[i]) < tolerance);
    }
  });
}

}  // namespace

TEST_CASE("layer and RMS norms, and their gradients") {
  compare_on_all_sizes("layer_norm");
  compare("layer_norm", {.rows = 9, .cols = 33, .tracked = false});
}

TEST_CASE("dropout draws the same pattern, forward and backward") { compare_on_all_sizes("dropout"); }

TEST_CASE("an embedding's gradient adds up over repeated ids") { compare_on_all_sizes("embedding"); }

TEST_CASE("cross-entropy and its gradient") {
  SUBCASE("plain") { compare_on_all_sizes("cross_entropy"); }
  SUBCASE("smoothed") { compare_on_all_sizes("cross_entropy", {.smoothing = 0.1}); }
  SUBCASE("of logits whose exp overflows") { compare_on_all_sizes("cross_entropy", {.size = 512, .smoothing = 0.1}); }
  SUBCASE("without a gradient") { compare_on_all_sizes("cross_entropy", {.smoothing = 0.1, .tracked = false}); }
}

TEST_CASE("operations on rows give the same bits on every run") {
  for (const auto& entry : reference().on_rows) {
    const std::string& operation = entry.first;
    CAPTURE(operation);
    check_repeatable(full_precision, [&](const Scenarios& run) { return run.on_rows.at(operation)({300, 21}); });
  }
}

TEST_CASE("top_k equals a full sort of the log-softmax, with the lower id first on a tie") {
  for (const Index cols : {3, 16, 37, 1000}) {
    Matrix logits = draw_logits(3, cols);
    logits.values[2] = logits.values[0] = 5;
    std::fill_n(logits.values.begin() + cols, cols, 0.25);
    for (const Index k : {1, 7, 40}) check_top_k(logits, std::min(k, cols));
  }
}

TEST_CASE("top_k passes over logits of minus infinity") {
  Matrix logits = draw_logits(1, 300);
  std::fill_n(logits.values.begin() + 2, 295, -support::infinity);
  check_top_k(logits, 5);

  on_each_subject(full_precision, [&](const Scenarios& run, double /*tolerance*/) {
    const Results found = run.top_k(logits, 7, 1);  // more than there are
    for (const Index i : {5, 6}) {
      CHECK(found.at("log_probabilities").at(i) == -support::infinity);
      CHECK((found.at("tokens").at(i) >= 0 && found.at("tokens").at(i) < 300));
    }
  });
}

TEST_CASE("a NaN among the logits makes that row's log-probabilities NaN, and its tokens stay valid") {
  Matrix logits = draw_logits(3, 300);
  logits.values[277] = std::nan("");
  std::fill_n(logits.values.begin() + 300, 300, std::nan(""));
  on_each_subject(full_precision, [&](const Scenarios& run, double /*tolerance*/) {
    const Results found = run.top_k(logits, 3, 1);
    for (Index i = 0; i < 12; ++i) {
      CHECK(std::isnan(found.at("log_probabilities").at(i)) == (i < 8));
      CHECK((found.at("tokens").at(i) >= 0 && found.at("tokens").at(i) < 300));
    }
  });
}

// Random formulas with ordinary and extreme numbers: the fused kernels in single precision, and `Reference`, against
// the oracle. Define FIRST_FORMULA to try other formulas than the usual ones.
#include <iostream>
#include <limits>
#include <utility>

#include <maskattn/attention/formula_tree.hpp>
#include <maskattn/backend/cpu/reference.hpp>

#include "formulas/grammar.hpp"
#include "support/numbers.hpp"

#ifndef FIRST_FORMULA
#define FIRST_FORMULA 0
#endif

using namespace terms;

namespace {

#if defined(MASKATTN_ADDRESS_SANITIZER)
constexpr int formulas = 6;  // each takes several times as long to compile there
#else
constexpr int formulas = 28;  // one for each operation at the root
#endif
constexpr int trials = 8;

/// The output, and then each gradient, with the size that its rounding is relative to.
struct Results {
  std::vector<oracle::Reals> values;
  std::vector<oracle::Reals> sizes;
};

oracle::Attention draw_problem(const Rng& rng, int trial) {
  const auto table = [&](Index rows, const char* name) {
    oracle::Reals values(rows * oracle::Attention::heads);
    for (Index i = 0; i < std::ssize(values); ++i) values[i] = static_cast<float>(rng.fold(name).normal(i));
    return oracle::Table{values};
  };
  const Index queries = 1 + static_cast<Index>(rng.bits(0) % 12);
  const Index keys = 130 + static_cast<Index>(rng.bits(1) % 170);
  return {{queries, 3},
          {keys, 5},
          trial % 4 == 3,
          table(queries + 3, "q"),
          table(keys + 5, "k"),
          table(keys + 5, "v"),
          table(queries + 3, "dy")};
}

Results expected_of(oracle::Attention problem, const Node& mask, std::span<const std::shared_ptr<oracle::Table>> tables,
                    int noise) {
  for (const auto& table : tables) *table = {table->values};
  problem.run(mask, noise);
  Results all{{problem.y, problem.q.gradients, problem.k.gradients, problem.v.gradients}, {}};
  for (const oracle::Reals& values : all.values) all.sizes.emplace_back(values.size(), 1);
  for (const auto& table : tables) {
    all.values.push_back(table->gradients);
    all.sizes.push_back(table->sizes);
  }
  return all;
}

struct Tally {
  Index compared = 0;
  Index undecided = 0;  ///< Too large for the scalar, or so sensitive to rounding that any answer would do.
};

/// A result may differ by `tolerance`, and by some multiple of what noise does to the oracle's own.
void compare(const std::vector<std::vector<double>>& found, const std::array<Results, 3>& expected, double tolerance,
             Tally& tally, const std::string& what) {
  const Results& exact = expected[0];
  for (std::size_t n = 0; n < found.size(); ++n) {
    for (std::size_t i = 0; i < found[n].size(); ++i) {
      const Real wanted = exact.values[n][i];
      const Real size = 1e-2 + exact.sizes[n][i];
      const Real spread = std::abs(expected[1].values[n][i] - wanted) + std::abs(expected[2].values[n][i] - wanted);
      const bool decided = size < 1e36 && spread < 1e-3 * size;
      ++(decided ? tally.compared : tally.undecided);
      if (!decided || std::abs(found[n][i] - wanted) <= tolerance * (size + 1e5 * spread)) continue;
      FAIL_CHECK(what, "result ", n, ", element ", i, ": found ", found[n][i], ", expected ", wanted);
      break;
    }
  }
}

template <Backend B>
using Attend = std::function<Var<B>(const std::array<Var<B>, 3>& inputs, const AttentionOptions& options)>;

/// A formula without its type.
template <Backend B>
struct Drawn {
  Attend<B> attend;
  Node twin;
  std::string text;
};

/// Some trials see only the first few keys, which are far from the queries, so that a row's whole mask is tiny or huge.
template <Backend B, std::uint64_t Seed>
Drawn<B> draw_formula(Leaves<B>& leaves, Index keys) {
  const auto term = product(less(key(), constant(keys)), Grammar<Seed, 2>::weight(leaves));
  const auto attend = [mask = term.formula](const std::array<Var<B>, 3>& x, const AttentionOptions& options) {
    return attention(x[0], x[1], x[2], mask, options);
  };
  return {attend, term.twin, formula_tree(term.formula)};
}

template <Backend B>
void run_trial(Drawn<B> (*draw)(Leaves<B>&, Index), int formula, int trial, double tolerance, Tally& tally) {
  const Rng rng = Rng(formula).fold(trial);
  const oracle::Attention problem = draw_problem(rng, trial);
  Leaves<B> leaves{rng, trial > 1, problem.queries, problem.keys};
  const Drawn<B> mask = draw(leaves, trial % 2 == 0 ? 4 : 1000);

  const auto tensor = [](const oracle::Table& table) {
    const Index heads = oracle::Attention::heads;
    return Tensor<B>::generate({std::ssize(table.values) / heads, heads}, [&](Index i) { return table.values[i]; });
  };
  Tape& tape = leaves.tape;
  const std::array inputs{tape.variable(tensor(problem.q)), tape.variable(tensor(problem.k)),
                          tape.variable(tensor(problem.v))};
  const Var<B> y = mask.attend(inputs, {.heads = oracle::Attention::heads,
                                        .sequences = leaves.queries,
                                        .key_sequences = leaves.keys,
                                        .causal = problem.causal});
  tape.backward(sum(y * tensor(problem.dy)));
  std::vector<std::vector<double>> found{support::numbers(y)};
  for (const Var<B>& x : inputs) found.push_back(support::numbers(x.grad()));
  for (const Var<B>& x : leaves.variables) found.push_back(support::numbers(x.grad()));

  const auto expected = [&](int noise) { return expected_of(problem, mask.twin, leaves.tables, noise); };
  compare(found, {expected(0), expected(1), expected(2)}, tolerance, tally,
          detail::concat("formula ", formula, ", trial ", trial, '\n', mask.text));
}

template <Backend B, int... N>
void check_formulas(double tolerance, std::integer_sequence<int, N...> /*numbers*/) {
  if (std::numeric_limits<Real>::max_exponent < 16384) {
    std::cout << "SKIPPED: long double has no more range than double here\n";
    return;
  }
  Tally tally;
  for (int formula = FIRST_FORMULA; const auto draw : {&draw_formula<B, FIRST_FORMULA + N>...}) {
    for (int trial = 0; trial < trials; ++trial) run_trial<B>(draw, formula, trial, tolerance, tally);
    ++formula;
  }
  CHECK(tally.undecided < tally.compared / 20);
}

}  // namespace

TEST_CASE("random formulas give the oracle's outputs and gradients in single precision") {
  check_formulas<Cpu<float>>(2e-4, std::make_integer_sequence<int, formulas>{});
}

TEST_CASE("random formulas give them on the reference backend") {
  check_formulas<Reference>(1e-9, std::make_integer_sequence<int, formulas>{});
}

// Soft masks skip tiles. Each case compares that with the dense loop, on inputs that a careless proof would get wrong.
#include <atomic>
#include <functional>
#include <maskattn/maskattn.hpp>

#include "conformance/checks.hpp"
#include "conformance/scenarios/variables.hpp"
#include "support/threads.hpp"

using namespace conformance;

namespace {

constexpr Index length = 900;
constexpr Index heads = 2;
constexpr Index width = 8;
const double not_a_number = std::nan("");

/// Changes the drawn number of a row in the tensor of this name.
using Edit = std::function<double(const std::string& name, Index row, double drawn)>;

Edit setting(const std::string& tensor, Index first, Index count, const std::function<double(double)>& f) {
  return [=](const std::string& name, Index row, double x) {
    return name == tensor && row >= first && row < first + count ? f(x) : x;
  };
}

struct Trial {
  Edit edit = [](const std::string& /*name*/, Index /*row*/, double x) { return x; };
  AttentionOptions options{.heads = heads, .sequences = {length}};
};

template <Backend B>
struct Inputs {
  const Trial& trial;
  Tape tape{};
  std::map<std::string, Var<B>> variables{};

  /// Each sequence has the numbers that it would have alone.
  Tensor<B> tensor(const std::string& name, const Shape& shape, double mean = 0, double size = 1) const {
    const Index cols = shape.size() / shape[0];
    const Index last_start = shape[0] > length ? shape[0] - length : 0;
    return Tensor<B>::generate(shape, [&](Index i) {
      const Index row = i / cols - last_start;
      return trial.edit(name, row, mean + size * drawn(Rng().fold(name).fold(row), i % cols));
    });
  }
  Var<B> learned(const std::string& name, const Shape& shape, double mean = 0, double size = 1) {
    return variables[name] = tape.variable(tensor(name, shape, mean, size));
  }
  Index rows() const { return trial.options.sequences.rows(); }
};

/// It fades with the distance. Each key has a factor, which may be zero, and a bias that is `lever` times a variable.
struct Sloped {
  static auto make(auto& x) {
    const auto bias = per_head(x.learned("pull", {heads}, 0, 0)) * per_key(x.tensor("lever", {x.rows()}, 0, 0));
    return (pos::offset != 0) * exp(bias - per_head(x.learned("slope", {heads}, 0.5, 0)) * abs(pos::offset)) *
           per_key(x.learned("factor", {x.rows()}, 1, 0));
  }
};

/// A Gaussian whose centre is far from the query, and between two tiles.
struct Shifted {
  static auto make(auto& x) {
    return exp(-2 * square((pos::offset - 96 - per_query(x.learned("shift", {x.rows()}))) /
                           per_query(x.learned("width", {x.rows(), heads}, 16))));
  }
};

/// It reads the score, and fades by a sum and by a quotient.
struct Roundabout {
  static auto make(auto& x) {
    const auto rate = per_head(x.learned("rate", {heads}, 0.08, 0));
    const auto near = exp(-abs(pos::offset)) + sigmoid(4 - rate * 8 * abs(pos::offset));
    return mask::softcap(3) * near * (1 / (1 + rate * abs(pos::offset))) * mask::sink(x.learned("sink", {heads}));
  }
};

/// The second `rescore` is no factor of the whole, and so is the weight exp(-score).
struct TwiceRescored {
  static auto make(auto& /*x*/) {
    return mask::rescore(-0.5 * abs(pos::offset)) * where(pos::key < 64, mask::rescore(0), 1);
  }
};

struct Faint {
  static auto make(auto& /*x*/) { return mask::sigmoid_attention(-80 - 0.1 * abs(pos::offset)); }
};

struct Outcome {
  Results results;
  double forward_share;  ///< Of all pairs.
  double backward_share;
};

template <Backend B, class Recipe>
Outcome run(const Trial& trial) {
  Inputs<B> x{trial};
  std::atomic<Index> pairs = 0;
  AttentionOptions options = trial.options;
  options.computed_pairs = &pairs;
  const Shape shape{x.rows(), heads * width};
  const Var<B> y =
      attention(x.learned("q", shape), x.learned("k", shape), x.learned("v", shape), Recipe::make(x), options);
  const Index forward = pairs.exchange(0);
  x.tape.backward(y, x.tensor("dy", shape));
  constexpr double all = heads * length * length;
  Outcome outcome{{{"y", numbers(y.value())}}, static_cast<double>(forward) / all, static_cast<double>(pairs) / all};
  for (const auto& [name, variable] : x.variables) outcome.results["d" + name] = numbers(variable.grad());
  return outcome;
}

/// NaN must be in the same places, and the other numbers close.
void check_same(Results found, Results expected, double tolerance) {
  for (auto& [name, wanted] : expected) {
    Numbers& got = found.at(name);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (std::isnan(got[i]) && std::isnan(wanted[i])) got[i] = wanted[i] = 0;
    }
  }
  check_close(found, expected, tolerance);
}

/// Returns the outcome in single precision.
template <class Recipe = Sloped>
Outcome compare_with_dense(const Trial& trial, double rounding = 1) {
  const Results expected = run<Reference, Recipe>(trial).results;
  check_same(run<Cpu<double>, Recipe>(trial).results, expected, rounding * 1e-12);
  Outcome single = run<Cpu<float>, Recipe>(trial);
  check_same(single.results, expected, rounding * 1e-5);
  return single;
}

}  // namespace

TEST_CASE("soft masks skip far tiles, forward and backward") {
  Trial trial;
  SUBCASE("in both directions") {}
  SUBCASE("in causal attention, where a tile's first query sees nothing in it") { trial.options.causal = true; }
  SUBCASE("with dropout") { trial.options.dropout = {0.3, Rng(1)}; }
  const Outcome sloped = compare_with_dense(trial);
  CHECK(sloped.forward_share < 0.35);
  CHECK(sloped.backward_share < 0.35);
}

TEST_CASE("any formula that fades skips tiles") {
  const Outcome shifted = compare_with_dense<Shifted>({}, 10);  // the first queries' weights are near exp(-70)
  const Outcome roundabout = compare_with_dense<Roundabout>({});
  for (const Outcome* each : {&shifted, &roundabout}) {
    CHECK(each->forward_share < 0.35);
    CHECK(each->backward_share < 0.35);
  }
}

TEST_CASE("a far key whose score is large is not skipped") {
  const Outcome found = compare_with_dense({setting("k", 5, 1, [](double x) { return 512 * x; })}, 30);
  CHECK(found.forward_share < 0.45);  // the other far keys still are
}

TEST_CASE("large queries widen what is computed") {
  const Outcome found = compare_with_dense({setting("q", 0, length, [](double x) { return 64 * x; })}, 100);
  CHECK(found.forward_share > 0.6);
}

TEST_CASE("a far value that is large is not skipped") {
  // At the distance 130 its weight is exp(-65), and its product with that about 0.06.
  const Trial trial{setting("v", 62, 1, [](double /*x*/) { return 0x1p90; })};
  const Numbers found = run<Cpu<float>, Sloped>(trial).results.at("y");
  const Numbers expected = run<Reference, Sloped>(trial).results.at("y");
  CHECK(distance(found, expected) < 1e-4);
}

TEST_CASE("far values count where the near ones are zero") {
  const Trial trial{setting("v", 64, length, [](double /*x*/) { return 0; })};
  const Numbers found = run<Cpu<double>, Sloped>(trial).results.at("y");
  const Numbers expected = run<Reference, Sloped>(trial).results.at("y");
  CHECK(expected.back() != 0);
  CHECK(std::abs(found.back() / expected.back() - 1) < 1e-10);
}

TEST_CASE("a far key whose derivative is large keeps its gradient") {
  // Only queries from 192 on have a gradient. To them key 62 weighs exp(-65) or less.
  const Edit edit = [](const std::string& name, Index row, double x) {
    if (name == "lever") return row == 62 ? 0x1p96 : 0;
    return name == "dy" && row < 192 ? 0 : x;
  };
  CHECK(std::abs(compare_with_dense({edit}, 10).results.at("dpull")[0]) > 0.1);
}

TEST_CASE("a learned zero keeps its gradient, and the keys beyond it take its weight") {
  const Outcome found = compare_with_dense({setting("factor", 256, 128, [](double /*x*/) { return 0; })}, 10);
  CHECK(std::abs(found.results.at("dfactor")[320]) > 1e6);
}

TEST_CASE("NaN and a negative mask reach every query that sees them, however faintly") {
  Trial trial;
  trial.options.causal = true;
  const auto spoil = [](double /*x*/) { return not_a_number; };
  SUBCASE("in a key") { trial.edit = setting("k", 3, 1, spoil); }
  SUBCASE("in a value") { trial.edit = setting("v", 3, 1, spoil); }
  SUBCASE("in the mask") { trial.edit = setting("lever", 3, 1, spoil); }
  SUBCASE("as a negative factor") {
    trial.edit = setting("factor", 3, 1, [](double /*x*/) { return -1; });
  }
  const Numbers y = run<Cpu<double>, Sloped>(trial).results.at("y");
  CHECK(std::ranges::count_if(y, [](double x) { return std::isnan(x); }) == (length - 4) * heads * width);
}

TEST_CASE("a gradient of NaN reaches every key of its query") {
  // In double precision, where no weight underflows to the zero that would hide it.
  const Trial trial{setting("dy", 700, 1, [](double /*x*/) { return not_a_number; })};
  check_same(run<Cpu<double>, Sloped>(trial).results, run<Reference, Sloped>(trial).results, 1e-12);
}

TEST_CASE("a far key is not skipped where a replaced score lets it win") {
  for (const double size : {8.0, 1e9, 1e12, 3e13, 1e17}) {
    CAPTURE(size);
    const Trial trial{setting("k", 62, 1, [size](double x) { return size * x; })};
    Inputs<Cpu<float>> x{trial};
    const Shape shape{length, heads * width};
    const Tensor<> q = x.tensor("q", shape);
    const Tensor<> k = x.tensor("k", shape);
    const Tensor<> v = x.tensor("v", shape);
    const auto formula = mask::softcap(50) * exp(-0.5 * abs(pos::offset));
    const Tensor<> weights = attention_weights(q, k, formula, trial.options);  // which skip nothing
    const Var<> expected = matmul(weights.transposed(0, 1), v.reshape({length, heads, width}).transposed(0, 1));
    CHECK(distance(attention(q, k, v, formula, trial.options), transpose(expected, 0, 1)) < 1e-4);
  }
  const Trial trial{setting("k", 62, 1, [](double x) { return 64 * x; })};
  check_close(run<Cpu<double>, TwiceRescored>(trial).results, run<Reference, TwiceRescored>(trial).results, 1e-11);
}

TEST_CASE("without a denominator, faint keys whose values are zero keep their gradient") {
  const Trial trial{setting("v", 256, 64, [](double /*x*/) { return 0; })};
  const auto scaled = [](Numbers x) {
    for (double& each : x) each *= std::exp(80);
    return x;
  };
  CHECK(error(scaled(run<Cpu<double>, Faint>(trial).results.at("dv")),
              scaled(run<Reference, Faint>(trial).results.at("dv"))) < 1e-12);
}

TEST_CASE("what is skipped depends on neither the threads nor the batch") {
  Trial trial{setting("factor", 0, length, [](double /*x*/) { return 0.5; })};
  const auto solve = [&] { return run<Cpu<float>, Sloped>(trial).results; };
  const Results alone = support::on_threads(1, solve);
  CHECK((alone == support::on_threads(3, solve)));
  trial.options.sequences = {5000, 37, length};
  const Numbers y = solve().at("y");
  CHECK(std::equal(alone.at("y").rbegin(), alone.at("y").rend(), y.rbegin()));
}

TEST_CASE("a mask that fades costs the same for each query at any length") {
  const auto pairs_per_query = [](Index rows) {
    const Trial trial{.options = {.heads = heads, .sequences = {rows}}};
    const Outcome found = run<Cpu<float>, Sloped>(trial);
    return (found.forward_share + found.backward_share) / static_cast<double>(rows);
  };
  CHECK(pairs_per_query(20000) < 1.3 * pairs_per_query(2000));
}

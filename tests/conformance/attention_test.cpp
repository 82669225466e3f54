// The fused kernels against the dense reference, on drawn numbers: the output, every gradient and the weights.
#include <cmath>
#include <utility>

#include "conformance/attention_problems.hpp"

using namespace conformance;

namespace {

/// `rounding` is any error that the problem's own numbers bring, relative to the usual one.
void compare(const AttentionProblem& p, double rounding = 1) {
  INFO("mask ", static_cast<int>(p.mask), ", q ", detail::concat(p.q_shape(), ", k ", p.k_shape(), ", v ", p.v_shape()),
       ", heads ", p.options.heads, ", causal ", p.options.causal, ", dropout ", p.options.dropout.rate, ", storage ",
       static_cast<int>(p.storage));
  const Results expected = reference().attend.at(p.mask)(p);
  on_each_subject(attention_tolerances, [&](const Scenarios& run, double tolerance) {
    const Results found = run.attend.at(p.mask)(p);
    for (const auto& result : expected) {
      const std::string& name = result.first;
      CAPTURE(name);
      // The gradient of k is q times a difference that, in a sharp softmax, is zero but for rounding.
      CHECK(error(found.at(name), result.second) < rounding * tolerance * (name == "dk" ? p.score_size : 1));
    }
  });
}

void compare_on_drawn_problems(Mask mask, int first) {
  for (int trial = first; trial < first + 24; ++trial) {
    CAPTURE(trial);
    compare(draw_attention(mask, trial));
  }
}

/// Of whole numbers, so that scores are exact in every precision and often tie.
Matrix whole_numbers(const Shape& shape, Storage storage, const Rng& rng) {
  Matrix m{shape.rows(), shape.cols(), Numbers(shape.size()), storage};
  for (Index i = 0; i < shape.size(); ++i) m.values[i] = std::round(rng.normal(i));
  return m;
}

void check_best_keys(const BestKeysProblem& p, const Results& expected) {
  on_each_subject(attention_tolerances, [&](const Scenarios& run, double /*tolerance*/) {
    const Results found = run.best_keys(p);
    CHECK(distance(found.at("whole"), expected.at("whole")) == 0);
    CHECK(distance(found.at("step"), expected.at("step")) == 0);
  });
}

}  // namespace

TEST_CASE("attention without a mask") { compare_on_drawn_problems(Mask::full, 0); }

TEST_CASE("attention under DMAN's mask") { compare_on_drawn_problems(Mask::dman, 100); }

TEST_CASE("attention under a predicate, a bias and a factor") { compare_on_drawn_problems(Mask::mixed, 200); }

TEST_CASE("attention under lookups, blocks and sequences' values") { compare_on_drawn_problems(Mask::tabled, 300); }

TEST_CASE("attention under narrow bands") { compare_on_drawn_problems(Mask::narrow, 400); }

TEST_CASE("attention under a mask that reads the score, with a sink") { compare_on_drawn_problems(Mask::scored, 600); }

TEST_CASE("attention without a denominator") { compare_on_drawn_problems(Mask::undivided, 700); }

TEST_CASE("attention with its log-sum-exp") {
  for (int trial = 800; trial < 818; ++trial) {
    CAPTURE(trial);
    AttentionProblem p = draw_attention(std::array{Mask::dman, Mask::mixed, Mask::scored}[trial / 6 % 3], trial);
    p.wanted = {.weights = false, .lse = true};
    compare(p);
  }
}

TEST_CASE("attention of a few queries on a long context, with grouped heads") {
  for (const Mask mask : {Mask::full, Mask::dman, Mask::narrow, Mask::scored}) {
    AttentionProblem p = self_attention(mask, {1, 4, 2, 9}, 6);
    p.options.key_sequences = {2300, 1030, 40, 20};
    p.options.key_heads = 2;
    p.options.causal = mask == Mask::dman;
    p.dk = 20;
    p.wanted = {.weights = false, .lse = true};
    compare(p);
  }
}

TEST_CASE("attention under a choice among exponentials, also where all of them underflow") {
  for (int trial = 500; trial < 512; ++trial) {
    CAPTURE(trial);
    AttentionProblem p = draw_attention(Mask::log_form, trial);
    p.logit_shift = trial % 2 == 0 ? 0 : -110;
    compare(p, 1 - p.logit_shift / 10);  // an exponent's last digit is worth more the larger it is
  }
}

TEST_CASE("attention on one long sequence among many short ones") {
  std::vector<Index> lengths(40, 3);
  lengths[7] = 600;
  lengths[30] = 100;
  AttentionProblem p = self_attention(Mask::mixed, lengths, 1);
  p.wanted.weights = false;
  compare(p);
}

TEST_CASE("attention on long sequences, whose backward pass is split") {
  AttentionProblem p = self_attention(Mask::dman, {330, 5, 140}, 4);
  p.options.key_heads = 2;
  for (const Mask mask : {Mask::dman, Mask::tabled, Mask::narrow}) {
    p.mask = mask;
    compare(p);
  }
  p.mask = Mask::mixed;
  p.options.key_sequences = {20, 300, 0};
  compare(p);
}

TEST_CASE("attention under a band on more than 64 tiles of 64 positions") {
  // One side is short, which keeps the dense reference cheap. The band then crosses row 4096 of the other.
  AttentionProblem p = self_attention(Mask::narrow, {4230, 200}, 1);
  p.options.key_sequences = {200, 4230};
  p.wanted.weights = false;
  compare(p);
  p.options.causal = true;
  compare(p);
}

TEST_CASE("attention under a dense bias, shared along any axes") {
  for (int shared_axes = 0; shared_axes < 16; ++shared_axes) {
    CAPTURE(shared_axes);
    compare(dense_bias(shared_axes, {5, 9, 3}));
    compare(dense_bias(shared_axes, {140, 20}));
  }
}

TEST_CASE("attention under a large dense bias that sequences or heads share") {
  // A GPU has no room for exact sums of its gradient, and adds to it from one sequence or head after another.
  for (const int shared_axes : {1, 2, 3}) {
    CAPTURE(shared_axes);
    AttentionProblem p = dense_bias(shared_axes, {520, 3, 70});
    p.options.key_sequences = {3, 520, 70};
    p.wanted.weights = false;
    compare(p);
  }
}

TEST_CASE("attention with lengths and head sizes at the edges of tiles") {
  for (const Index width : {1, 7, 48, 80}) {
    AttentionProblem p = self_attention(Mask::dman, {0, 1, 63, 65});
    p.dk = p.dv = width;
    compare(p);
  }
  compare(self_attention(Mask::dman, Sequences::uniform(5, 5), 5));
  compare(self_attention(Mask::dman, Sequences::uniform(37, 3)));
  compare(self_attention(Mask::mixed, {400}, 1));
}

TEST_CASE("attention with wide heads") {
  for (const auto& [dk, dv] : {std::pair{64, 64}, {128, 128}, {130, 7}, {16, 200}, {260, 136}}) {
    AttentionProblem p = self_attention(Mask::dman, {67, 3});
    p.options.key_heads = 1;
    p.options.dropout = {0.3, Rng(1)};
    p.dk = dk;
    p.dv = dv;
    compare(p);
  }
}

TEST_CASE("attention when only some of q, k and v want a gradient") {
  for (int bits = 0; bits < 7; ++bits) {
    CAPTURE(bits);
    for (const Mask mask : {Mask::dman, Mask::mixed}) {
      AttentionProblem p = self_attention(mask, {70, 3});
      p.wanted = {.dq = (bits & 1) != 0, .dk = (bits & 2) != 0, .dv = (bits & 4) != 0, .weights = false};
      compare(p);
    }
  }
}

TEST_CASE("attention with extreme mask logits and scores stays finite and right") {
  AttentionProblem p = self_attention(Mask::dman, {70, 3});
  for (const double shift : {-200, 200, -20}) {  // at -20, only some tiles can take the fast form of the sigmoid
    CAPTURE(shift);
    p.logit_shift = shift;
    compare(p);
  }
  p.logit_shift = 0;
  p.score_size = 8192;
  compare(p);
}

TEST_CASE("attention gives the same bits on every run") {
  const Sequences sequences{140, 20, 70};
  for (AttentionProblem p : {self_attention(Mask::dman, sequences), self_attention(Mask::mixed, sequences),
                             self_attention(Mask::tabled, sequences), dense_bias(3, sequences)}) {
    p.options.key_heads = 1;
    p.options.dropout = {0.3, Rng(1)};
    check_repeatable(attention_tolerances, [&](const Scenarios& run) { return run.attend.at(p.mask)(p); });
  }
}

TEST_CASE("cached decoding steps equal the whole pass") {
  AttentionProblem p = self_attention(Mask::full, {70, 1, 6}, 4);
  p.options.key_heads = 2;
  p.options.align = Align::start;
  p.dk = 7;
  p.dv = 5;
  SUBCASE("over their own past") { p.options.causal = true; }
  SUBCASE("over a source") {
    p.options.sequences = {3, 6, 2};
    p.options.key_sequences = {300, 5, 0};
  }
  SUBCASE("with wide heads") {
    p.options.sequences = p.options.key_sequences = {5, 2};
    p.options.causal = true;
    p.dk = 130;
    p.dv = 300;
  }
  for (const Mask mask :
       {Mask::full, Mask::dman, Mask::mixed, Mask::tabled, Mask::narrow, Mask::scored, Mask::undivided}) {
    CAPTURE(static_cast<int>(mask));
    p.mask = mask;
    const Numbers whole = reference().attend.at(mask)(p).at("y");
    on_each_subject(attention_tolerances, [&](const Scenarios& run, double tolerance) {
      CHECK(error(run.decode.at(mask)(p), whole) < tolerance);
    });
  }
}

TEST_CASE("the best keys are those of a plain search") {
  for (int trial = 0; trial < 24; ++trial) {
    CAPTURE(trial);
    AttentionProblem p = draw_attention(Mask::full, trial);
    p.rank = 2;
    p.options.scale = p.options.scale.value_or(0.5);
    const BestKeysProblem search{whole_numbers(p.q_shape(), p.storage, Rng(1)),
                                 whole_numbers(p.k_shape(), p.storage, Rng(2)), p.options};
    check_best_keys(search, reference().best_keys(search));
  }
}

TEST_CASE("the best key is the first of a tie and never NaN, and without a winner it is 0") {
  const double nan = std::nan("");
  Matrix k{200, 1, Numbers(200, 1)};
  k.values[0] = k.values[100] = k.values[199] = nan;
  k.values[35] = k.values[66] = k.values[131] = 2;
  k.values[170] = -support::infinity;
  const Matrix q{5, 1, {1, -1, 0, nan, 1}};
  check_best_keys({q, k, {.sequences = {4, 1}, .key_sequences = {200, 0}}},
                  {{"whole", {35, 170, 1, 0, 0}}, {"step", {199 - 131, 199 - 170, 1, 0, 0}}});
}

// What is asked of attention on the CPU alone: it needs double precision, or threads.
#include <maskattn/maskattn.hpp>

#include "conformance/attention_problems.hpp"
#include "conformance/scenarios/attention.hpp"
#include "support/threads.hpp"

using namespace conformance;

namespace {

struct FarAway {
  static auto make(auto& /*fresh*/, const AttentionProblem& /*p*/) { return exp(-square(pos::offset - 60) / 2); }
};

}  // namespace

TEST_CASE("a mask that underflows at every key still gives the right weights") {
  const AttentionProblem p = self_attention(Mask::full, {70, 3});
  check_close(attend<Cpu<double>, FarAway>(p), attend<Reference, FarAway>(p), 1e-12);
}

TEST_CASE("any number of threads gives the same bits") {
  for (AttentionProblem p : {dense_bias(3, {700}, 1), dense_bias(3, Sequences::uniform(90, 50))}) {
    for (const Mask mask : {Mask::dman, Mask::dense_bias, Mask::tabled}) {
      p.mask = mask;
      on_each_subject({.fp32 = 0}, [&](const Scenarios& run, double /*tolerance*/) {
        const auto solve = [&] { return run.attend.at(mask)(p); };
        const Results alone = support::on_threads(1, solve);
        CHECK((alone == support::on_threads(2, solve)));
        CHECK((alone == support::on_threads(5, solve)));
      });
    }
  }
}

TEST_CASE("a query has the same bits whether or not threads share its context, or its keys serve other heads") {
  const auto q = Tensor<>::normal({1, 4, 1, 24}, Rng(1));
  const auto kv = Tensor<>::normal({1, 1, 3500, 24}, Rng(2));
  const Tensor<> split = attention(q, kv, kv).value();
  const Tensor<> many = kv.broadcast_to({20, 4, 3500, 24});
  const Var<> whole = attention(q.broadcast_to({20, 4, 1, 24}), many, many);
  CHECK(distance(whole.slice(0, 19, 1), split) == 0);
}

TEST_CASE("under bf16, attention's products are rounded where the processor has it") {
  const auto x = Tensor<>::normal({200, 32}, Rng(1));
  const Var<> exact = attention(x, x, x);
  const CpuScope scope({.precision = Precision::bf16});
  const double moved = distance(attention(x, x, x), exact);
  CHECK(moved < 8 * bf16_roundoff);
  CHECK((moved > 1e-4) == CpuScope::supports(Precision::bf16));
}

TEST_CASE_TEMPLATE("gradients agree with finite differences", B, Cpu<double>, Reference) {
  const AttentionOptions options{.heads = 2, .sequences = {3, 67}, .causal = true, .dropout = {0.2, Rng(1)}};
  const auto normal = [](const Shape& shape) { return Tensor<B>::normal(shape, Rng(shape.size())); };
  const auto f = [&](auto x, auto a, auto p, auto u) {
    return attention(x, x, x, sigmoid(per_query(a) + per_offset(p) + per_head(u)), options);
  };
  CHECK(check_gradients(f, normal({70, 6}), normal({70}), normal({7}), normal({2})));

  const auto grouped = [&](auto q, auto k, auto table) {
    return attention(q, k, k, exp(lookup(table, abs(pos::offset))), {.layout = Layout::bthd});
  };
  CHECK(check_gradients(grouped, normal({2, 5, 4, 3}), normal({2, 7, 2, 3}), normal({3, 4})));
}

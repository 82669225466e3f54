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

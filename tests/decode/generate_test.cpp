// Decoding with the cache against decoding without it.
#include "support/models.hpp"
#include "support/numbers.hpp"
#include "support/threads.hpp"

using namespace maskattn;
using detail::Candidate;
using support::distance;

namespace {

/// Reads what DMAN does not: a value of each key, the length, and a window that hides whole tiles.
template <Backend B>
struct Gated {
  Parameter<B> w;
  explicit Gated(const MaskSetup<B>& setup) : w(setup.parameter("w", {setup.dim, setup.heads}, init::normal())) {}
  auto operator()(const MaskInput<B>& in) const {
    return mask::band(20) * square(per_key(matmul(in.k, in(w)))) * exp(pos::offset / pos::length);
  }
};

template <Backend B>
using Model = Seq2Seq<Stack<SAN, FFN>, Stack<DMAN, MaskAttention<Gated>, Cross, FFN>, B>;

/// Runs the decoder over each whole prefix at every step.
template <class M>
struct Uncached {
  using B = typename M::backend_type;
  const M& model;
  std::vector<Example> hypotheses;
  bool started = false;
  std::vector<Candidate> out{};

  std::span<const Candidate> next(std::span<const Index> parents, std::span<const Token> tokens, Index k) {
    std::vector<Example> longer;
    out.resize(parents.size() * (k + 1));
    for (std::size_t i = 0; i < parents.size(); ++i) {
      longer.push_back(hypotheses[parents[i]]);
      if (started) longer.back().target.push_back(tokens[i]);
      const PairBatch one({&longer.back(), 1});
      const Var<B> logits = model.logits({}, model.decode({}, one.input.tokens(), {}, model.encode({}, one.source)));
      B::top_k(std::span(out).subspan(i * (k + 1), k + 1),
               logits.value().slice(0, logits.rows() - 1, 1).view().matrix(), k, token::end);
    }
    hypotheses = longer;
    started = true;
    return out;
  }
};

ModelConfig config() {
  ModelConfig untied = support::small_config();
  untied.tie_embeddings = false;  // an untrained tied model only repeats its input
  return untied;
}

}  // namespace

TEST_CASE_TEMPLATE("step by step, the decoder gives what it gives at once", B, Cpu<float>, Reference) {
  const Model<B> model(config(), Rng(1));
  std::vector<Example> pairs{{Tokens(70, 5), {}}, {{3, 4}, {}}};
  constexpr Index length = 150;
  for (Index t = 0; t < 2 * length; ++t) pairs[t % 2].target.push_back(static_cast<Token>(3 + Rng(2).bits(t) % 14));
  const PairBatch batch(pairs);
  const Packed<B> memory = model.encode({}, batch.source);
  const Tensor<B> whole = model.decode({}, batch.input.tokens(), batch.input.sequences(), memory).value();

  KeyValueCache<B> cache(memory.sequences);
  double worst = 0;
  for (Index t = 0; t <= length; ++t) {
    cache.advance(std::vector<Index>{1, 0});  // the two swap places at every step
    const std::array rows{(t + 1) % 2 * (length + 1) + t, t % 2 * (length + 1) + t};
    const Tokens tokens{batch.input.tokens()[rows[0]], batch.input.tokens()[rows[1]]};
    const Tensor<B> step = model.decode({.cache = &cache}, tokens, {}, memory).value();
    for (Index i = 0; i < 2; ++i) worst = std::max(worst, distance(step.slice(0, i, 1), whole.slice(0, rows[i], 1)));
  }
  CHECK(worst < (std::same_as<B, Reference> ? 1e-12 : 2e-5));
}

TEST_CASE("greedy and beam search with the cache equal those without it") {
  const Model<Cpu<float>> model(config(), Rng(1));
  const std::vector<Tokens> sources = support::sources_of(support::reversals(6));
  for (const Index beam : {1, 4}) {
    const SearchOptions options{.beam = beam, .max_length = 9, .batch_size = 4};
    Uncached<Model<Cpu<float>>> plain{model, {}};
    for (const Tokens& source : sources) plain.hypotheses.push_back({source});
    const auto expected = detail::search(plain, std::vector<Index>(6, 9), options);
    const auto found = generate(model, sources, options);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      CHECK(found[i].tokens == expected[i].tokens);
      CHECK(std::abs(found[i].log_probability - expected[i].log_probability) < 1e-4);
      const std::vector<Example> pair{{sources[i], found[i].tokens}};
      CHECK(std::abs(found[i].log_probability + model.loss({}, PairBatch(pair)).total.item()) < 1e-4);
    }
  }
}

TEST_CASE("a sentence's output depends on neither its batch nor the threads") {
  const Model<Cpu<float>> model(config(), Rng(1));
  std::vector<Tokens> sources = support::sources_of(support::reversals(9));
  sources[2].clear();
  sources[5].assign(40, 7);
  const auto together = support::on_threads(3, [&] { return generate(model, sources, {.batch_size = 3}); });
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Hypothesis alone = support::on_threads(1, [&] { return generate(model, {&sources[i], 1}).front(); });
    CHECK(together[i].tokens == alone.tokens);
    CHECK(together[i].log_probability == alone.log_probability);
    CHECK(alone.tokens.empty() == sources[i].empty());
  }
}

TEST_CASE("a misused cache says what is wrong") {
  const Model<Cpu<float>> model(config(), Rng(1));
  const Packed<> memory = model.encode({}, PairBatch(support::reversals(2)).source);
  KeyValueCache<> cache(memory.sequences);
  CHECK_ERROR(model.decode({.cache = &cache}, Tokens{1, 1}, {}, memory), "call advance()");
  CHECK_ERROR(cache.advance(std::vector<Index>{2}), "no hypothesis 2 among 2");
  cache.advance(std::vector<Index>{0, 1});
  CHECK_ERROR(model.decode({.cache = &cache}, Tokens{1, 1, 1}, {}, memory), "for 2 hypotheses");
}

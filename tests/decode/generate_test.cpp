// Decoding with the cache against decoding without it.
#include "support/models.hpp"
#include "support/numbers.hpp"
#include "support/proposer.hpp"
#include "support/threads.hpp"

using namespace maskattn;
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

using Continuer = LanguageModel<Stack<DMAN, FFN>>;
using Filler = Cmlm<Stack<SAN, FFN>, Stack<DMAN, Cross, FFN>>;

std::vector<double> last_row(const Var<>& logits) {
  return support::numbers(log_softmax(logits.slice(0, logits.rows() - 1, 1)).value());
}

/// A search that runs the decoder over each whole output at every step.
std::vector<Hypothesis> uncached(support::PlainProposer::Next next, const SearchOptions& options) {
  support::PlainProposer proposer(std::move(next));
  const Request plain;
  return detail::search(proposer, std::vector{detail::Rules(plain, options, options.max_length)}).front();
}

/// Mask-Predict for one source and one length, as the paper states it.
Hypothesis by_the_paper(const Filler& model, const Filler::Encoded& source, Index length, Index passes) {
  std::vector<Tokens> draft{Tokens(length, token::hidden)};
  std::vector<std::pair<double, Token>> confidences(length);
  for (Token t = 0; t < length; ++t) confidences[t].second = t;
  for (Index pass = 0; pass < passes; ++pass) {
    std::ranges::sort(confidences);
    const auto hidden = std::span(confidences).first(std::max<Index>(1, length * (passes - pass) / passes));
    for (const auto& entry : hidden) draft[0][entry.second] = token::hidden;
    const TokenBatch input(draft, TokenBatch::Marker::end_after);
    for (auto& [confidence, t] : hidden) {
      std::vector<double> row = last_row(model.logits({}, model.decode({}, input, source.memory, Tokens{t})));
      row[token::hidden] = row[token::end] = -support::infinity;
      confidence = std::ranges::max(row);
      draft[0][t] = static_cast<Token>(std::ranges::max_element(row) - row.begin());
    }
  }
  Hypothesis result{draft[0]};
  for (const auto& entry : confidences) result.score += entry.first / static_cast<double>(length);
  return result;
}

/// Each request gives alone on one thread what it gives among the others on several.
void check_independent(const auto& model, std::vector<Request> requests, SearchOptions options,
                       Precision precision = Precision::fp32) {
  for (std::size_t i = 0; i < requests.size(); ++i) requests[i].id = i;
  options.batch_size = 3;
  options.n_best = 2;
  const auto search = [&](int threads, std::span<const Request> some) {
    return support::on_threads(threads, [&] {
      const CpuScope scope({precision});
      return generate_n_best(model, some, options);
    });
  };
  const auto together = search(3, requests);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const auto alone = search(1, {&requests[i], 1}).front();
    REQUIRE(alone.size() == together[i].size());
    for (std::size_t n = 0; n < alone.size(); ++n) {
      CHECK(together[i][n].tokens == alone[n].tokens);
      CHECK(together[i][n].log_probability == alone[n].log_probability);
      CHECK(std::ranges::mismatch(requests[i].prefix, alone[n].tokens).in1 == requests[i].prefix.end());
    }
  }
}

std::vector<Request> some_requests() {
  std::vector<Request> requests;
  for (const Example& example : support::reversals(9, 4)) requests.push_back({example.source});
  requests[5].source.assign(40, 7);
  return requests;
}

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
    const auto cached = generate(model, sources, options);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const auto next = [&](const Tokens& output) {
        const PairBatch one(std::vector<Example>{{sources[i], output}});
        return last_row(model.logits({}, model.decode({}, one.input.tokens(), {}, model.encode({}, one.source))));
      };
      const Hypothesis expected = uncached(next, options).front();
      CHECK(cached[i].tokens == expected.tokens);
      CHECK(std::abs(cached[i].log_probability - expected.log_probability) < 1e-4);
    }
  }
}

TEST_CASE("a language model continues a prompt with the cache as it does without") {
  const Continuer model(config(), Rng(1));
  const std::vector<Tokens> prompts{{}, {5}, {7, 3, 9}};
  for (const bool sample : {false, true}) {
    const SearchOptions options{.max_length = 9, .sample = sample};
    for (const Tokens& prompt : prompts) {
      const auto next = [&](const Tokens& output) {
        Tokens all{token::end};
        for (const Tokens* part : {&prompt, &output}) all.insert(all.end(), part->begin(), part->end());
        return last_row(model.logits({}, model.decode({}, all)));
      };
      CHECK(generate(model, {&prompt, 1}, options).front().tokens == uncached(next, options).front().tokens);
    }
  }
}

TEST_CASE_TEMPLATE("the scorer gives an output the numbers that the decoder gave it", M, Model<Cpu<float>>, Continuer) {
  const M model(config(), Rng(1));
  std::vector<Request> requests = some_requests();
  requests[1].prefix = {4, 4};
  for (const bool sample : {false, true}) {
    const SearchOptions options{.length_exponent = 0.6, .max_length = 7, .n_best = 3, .sample = sample};
    std::vector<Example> pairs;
    std::vector<Hypothesis> all;
    for (std::size_t i = 0; const auto& list : generate_n_best(model, requests, options)) {
      CHECK(list.size() == 3);
      for (const Hypothesis& h : list) pairs.push_back({requests[i].source, all.emplace_back(h).tokens});
      ++i;
    }
    for (std::size_t i = 0; const PairScore& scored : score_pairs(model, pairs, options)) {
      CHECK(scored.tokens.size() == all[i].tokens.size() + 1);
      CHECK(std::abs(scored.log_probability - all[i].log_probability) < 1e-4);
      CHECK(std::abs(scored.score - all[i++].score) < 1e-4);
    }
  }
}

TEST_CASE("Mask-Predict follows the paper, for each of the likeliest lengths") {
  const Filler model(config(), Rng(1));
  const std::vector<Request> request{{{5, 9, 3, 4}}};
  const auto source = model.encode({}, TokenBatch(std::vector<Tokens>{request[0].source}, TokenBatch::Marker::both));
  const std::vector<double> logits = last_row(source.length_logits);
  std::vector<Index> lengths{2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  std::ranges::sort(lengths, std::greater{}, [&](Index n) { return logits[(160 + n - 4) % 160]; });

  for (const Index passes : {1, 4, 20}) {
    std::vector<Hypothesis> expected;
    for (const Index length : std::span(lengths).first(3))
      expected.push_back(by_the_paper(model, source, length, passes));
    std::ranges::sort(expected, std::greater{}, &Hypothesis::score);
    const SearchOptions options{.max_length = 12, .min_length = 2, .n_best = 3, .passes = passes, .length_beam = 3};
    const std::vector<Hypothesis> list = generate_n_best(model, request, options).front();
    for (std::size_t i = 0; i < 3; ++i) {
      CHECK(list.at(i).tokens == expected[i].tokens);
      CHECK(std::abs(list[i].score - expected[i].score) < 1e-5);
    }
  }
}

TEST_CASE("Mask-Predict shows each pass to its own request, and changes only the least certain tokens") {
  std::vector<MaskPredictPass> seen;
  const std::vector<Request> requests{{.source = {5, 9, 3, 4}, .on_pass = [&](const auto& p) { seen.push_back(p); }},
                                      {.source = {7}}};
  const SearchOptions options{.max_length = 9, .min_length = 8, .passes = 4, .length_beam = 1};
  const auto found = generate_n_best(Filler(config(), Rng(1)), requests, options);
  REQUIRE(seen.size() == 4);
  CHECK(seen[0].predicted == std::vector<Index>{0, 1, 2, 3, 4, 5, 6, 7});
  CHECK(seen[3].tokens == found[0][0].tokens);
  for (Index pass = 1; pass < 4; ++pass) {
    CHECK((seen[pass].number == pass + 1 && std::ssize(seen[pass].predicted) == 8 - 2 * pass));
    const MaskPredictPass& before = seen[pass - 1];
    for (Index kept = 0; kept < 8; ++kept) {
      if (std::ranges::binary_search(seen[pass].predicted, kept)) continue;
      CHECK(seen[pass].tokens[kept] == before.tokens[kept]);
      for (const Index t : seen[pass].predicted) CHECK(before.log_probabilities[t] <= before.log_probabilities[kept]);
    }
  }
  CHECK_ERROR(generate_n_best(Continuer(config(), Rng(1)), requests), "on_pass is for Mask-Predict");
}

TEST_CASE("Mask-Predict reports a cut for a length above the limit, but not for one below zero") {
  const Filler model(config(), Rng(1));
  const auto cut = [&](Index difference) {
    model.parameters("length.bias").front().assign(Tensor<>::generate({160}, [&](Index i) {
      return i == (160 + difference) % 160 ? 99 : 0;
    }));
    return generate(model, std::vector<Tokens>{{3, 4}}, {.max_length = 6}).front().truncated;
  };
  CHECK(cut(4));
  CHECK_FALSE(cut(3));
  CHECK_FALSE(cut(-5));
}

TEST_CASE("prefixes, terms, samples and Mask-Predict depend on neither the batch nor the threads") {
  std::vector<Request> requests = some_requests();
  check_independent(Filler(config(), Rng(1)), requests, {});
  requests[1].prefix = {6};
  requests[2].prefix = {3, 3, 8, 16};
  check_independent(Continuer(config(), Rng(1)), requests, {.max_length = 8, .sample = true, .top_p = 0.9});
  const Model<Cpu<float>> model(config(), Rng(1));
  check_independent(model, requests, {.max_length = 3, .sample = true});
  requests[3].terms = {{11, 12}};
  check_independent(model, requests, {.no_repeat = 2});
  check_independent(model, requests, {.repetition_penalty = 2, .copy_bonus = 2, .banned = {{7, 7}}, .end_tokens = {9}});
}

TEST_CASE("options for another kind of model are an error that names the kind") {
  const std::vector<Request> requests{{.source = {3}, .prefix = Tokens(160, 3)}};
  const Filler filler(config(), Rng(1));
  const Model<Cpu<float>> model(config(), Rng(1));
  CHECK_ERROR(generate(filler, {}, {.beam = 3}), "this is a mask-predict model (cmlm), but setting beam");
  CHECK_ERROR(generate(model, {}, {.passes = 4}), "this is an autoregressive model, but setting passes");
  CHECK_ERROR(generate_n_best(filler, std::vector<Request>{{{3}, {3}}}), "need an autoregressive one");
  CHECK_ERROR(generate_n_best(model, requests), "160 given tokens leave no room");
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

TEST_CASE("in each precision, an output depends neither on its batch nor on the threads") {
  ModelConfig wide = config();
  wide.dim = 16;  // the least that is multiplied in a lower precision
  const Model<Cpu<float>> model(wide, Rng(1));
  std::vector<Request> requests = some_requests();
  requests[2].prefix = {4, 5};  // which makes its batch store the logits
  for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::int8}) {
    check_independent(model, requests, {.beam = 3, .max_length = 6}, precision);
  }
}

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
TEST_CASE("a search follows the logits of a derived model") {
  struct Steered : Model<Cpu<float>> {
    using Seq2Seq::Seq2Seq;
    Token output = 9;  // which hides the base's, too
    Var<> logits(const Context<>& context, const Var<>& states) const {
      return Seq2Seq::logits(context, states) +
             Tensor<>::generate({17}, [&](Index t) { return t == output ? 100 : 0; });
    }
  };
  struct Sharpened : Model<Cpu<float>> {
    Var<> logits(const Context<>& context, const Var<>& states) const { return 2 * Seq2Seq::logits(context, states); }
  };
  static_assert(!detail::HasPlainLogits<Sharpened>);
  static_assert(detail::HasPlainLogits<Model<Cpu<float>>> && detail::HasPlainLogits<Continuer>);
  const Steered model(config(), Rng(1));
  CHECK(generate(model, std::vector<Tokens>{{3, 4}}, {.beam = 1, .max_length = 4})[0].tokens == Tokens(3, 9));
}
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

// How a language model reads its prompt, what the search makes of it, and tokens that are shown as they come.
#include <set>

#include "support/models.hpp"
#include "support/numbers.hpp"
#include "support/own_sublayer.hpp"

using namespace maskattn;

namespace {

/// Untied, since an untrained tied model only repeats its input.
ModelConfig prompt_config(bool end_before_prompt = true) {
  ModelConfig untied = support::small_config();
  untied.tie_embeddings = false;
  untied.end_before_prompt = end_before_prompt;
  return untied;
}

/// The identity, which notes how many rows each call has.
template <Backend B>
struct RowCounter {
  static inline std::vector<Index> rows;

  static std::string name() { return "row_counter"; }
  explicit RowCounter(const MaskSetup<B>& /*setup*/) {}
  Var<B> operator()(const Context<B>& /*context*/, const Var<B>& x, const Flow<B>& /*flow*/) const {
    rows.push_back(x.rows());
    return x;
  }
};

using Counted = SublayerOf<RowCounter>;
using Prompted = LanguageModel<Stack<DMAN, FFN>>;

Tokens random_prompt(Index length, int seed) {
  Tokens prompt(length);
  for (Index t = 0; t < length; ++t) prompt[t] = static_cast<Token>(3 + Rng(seed).bits(t) % 14);
  return prompt;
}

/// The scorer has no cache. Returns the rows of each pass through a model of one block.
template <class Sublayer>
std::vector<Index> passes_that_match_the_scorer(ModelConfig config) {
  config.layers = 1;
  const LanguageModel<Stack<Counted, Sublayer, FFN>> model(config, Rng(1));
  const std::vector<Request> requests{{random_prompt(70, 1)}, {random_prompt(70, 2)}};
  RowCounter<Cpu<float>>::rows.clear();
  const auto lists = generate_n_best(model, requests, {.beam = 2, .max_length = 4, .min_length = 3, .n_best = 2});
  std::vector<Index> passes = RowCounter<Cpu<float>>::rows;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    for (const Hypothesis& output : lists[i]) {
      const std::vector<Example> pair{{requests[i].source, output.tokens}};
      CHECK(std::abs(score_pairs(model, pair).front().log_probability - output.log_probability) < 1e-4);
    }
  }
  return passes;
}

}  // namespace

TEST_CASE("prompts are read in one pass") {
  CHECK((passes_that_match_the_scorer<DMAN>(prompt_config()) == std::vector<Index>{142, 4, 4, 4}));
  CHECK(passes_that_match_the_scorer<ForgettingSAN>(prompt_config()).size() == 4);
  ModelConfig pretrained = prompt_config(false);
  pretrained.positions = Positions::rotary;
  pretrained.key_heads = 1;
  CHECK((passes_that_match_the_scorer<DMAN>(pretrained) == std::vector<Index>{140, 4, 4, 4}));
}

TEST_CASE("a sublayer that keeps state only in steps has its prompts read in steps") {
  CHECK(passes_that_match_the_scorer<SublayerOf<support::NearAndFar>>(prompt_config()).size() > 70);
}

TEST_CASE("without an end token before it, a prompt counts as the output's start") {
  const Prompted model(prompt_config(false), Rng(1));
  const std::vector<Tokens> prompt{{0, 3, 4, 5, 6, 7, 8, 9, 10}};
  const Tokens fresh = generate(model, prompt, {.beam = 1, .max_length = 7, .min_length = 6, .no_repeat = 1})[0].tokens;
  CHECK(std::set(fresh.begin(), fresh.end()) == std::set<Token>{11, 12, 13, 14, 15, 16});
  CHECK(generate(model, std::vector<Tokens>{{}}, {.max_length = 9})[0].tokens ==
        generate(model, std::vector<Tokens>{{token::start}}, {.max_length = 9})[0].tokens);
}

TEST_CASE("the total lengths count the prompt") {
  const Prompted model(prompt_config(false), Rng(1));
  const std::vector<Tokens> prompt{random_prompt(5, 1)};
  CHECK(generate(model, prompt, {.min_total = 50, .max_total = 12})[0].tokens.size() == 6);
  CHECK(generate(model, prompt, {.max_length = 3, .min_total = 50, .max_total = 5})[0].tokens.size() == 2);
  CHECK_ERROR(generate(model, prompt, {.max_total = 6}), "a prompt of 5 tokens leaves no room");
  CHECK_ERROR(detail::check_for({.max_total = 9}, Objective::autoregressive), "max_total is for a language model");
}

TEST_CASE("a listener sees each token as it is chosen, and ends only its own output") {
  const Prompted model(prompt_config(), Rng(1));
  for (const bool sample : {false, true}) {
    const SearchOptions options{.beam = 1, .max_length = 9, .min_length = 8, .sample = sample};
    std::vector<Request> requests{{{3, 4}}, {{5, 6}}};
    const auto whole = generate_n_best(model, requests, options);
    Tokens seen;
    requests[0].on_token = [&](Token token) {
      seen.push_back(token);
      return seen.size() < 3;
    };
    const auto stopped = generate_n_best(model, requests, options);
    CHECK(seen == Tokens(whole[0][0].tokens.begin(), whole[0][0].tokens.begin() + 3));
    CHECK(stopped[0][0].tokens == seen);
    CHECK(stopped[1][0].tokens == whole[1][0].tokens);
    CHECK_ERROR(generate_n_best(model, requests, {.beam = 2}), "on_token needs greedy search or one sample");
  }
}

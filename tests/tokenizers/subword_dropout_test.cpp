#include "maskattn/tokenizers/subword_dropout.hpp"

#include <set>
#include <string>

#include "support/numbers.hpp"

using namespace maskattn;

namespace {

constexpr SubwordDropout::Limits loose_limits{100, 100};

Vocabulary of_birds() {
  ParallelText text;
  for (int i = 0; i < 20; ++i) {
    text.sources.push_back(detail::concat("the owls hunt ", i, " mice <s> <unk>"));
    text.targets.push_back(detail::concat("die Eulen jagen ", i, " Mäuse"));
  }
  return Vocabulary::train(text, {.size = 200, .symbols = {"(NP"}});
}

Example split(const SubwordDropout& dropout, Example example, std::uint64_t seed = 1) {
  dropout(example, Rng(seed));
  return example;
}

}  // namespace

TEST_CASE("subword dropout spells the same text in other ways, which its seed decides") {
  const Vocabulary words = of_birds();
  const Example given{words.encode("the owls hunt mice"), words.encode("die Eulen jagen Mäuse")};
  const SubwordDropout dropout(words, 0.5, loose_limits);
  std::set<Tokens> spellings;
  for (int seed = 0; seed < 50; ++seed) {
    const Example made = split(dropout, given, seed);
    CHECK(words.decode(made.source) == "the owls hunt mice");
    CHECK(words.decode(made.target) == "die Eulen jagen Mäuse");
    CHECK(made.target == split(dropout, given, seed).target);
    spellings.insert(made.target);
  }
  CHECK(spellings.size() > 20);
  CHECK(split(SubwordDropout(words, 0, loose_limits), given).source == given.source);
}

TEST_CASE("subword dropout splits at its rate, and at 1 down to characters") {
  const Vocabulary words = of_birds();
  const Example word{words.encode("Mäuse")};
  REQUIRE(word.source.size() == 1);
  const SubwordDropout dropout(words, 0.2, loose_limits);
  int changed = 0;
  for (int seed = 0; seed < 2000; ++seed) changed += split(dropout, word, seed).source.size() > 1 ? 1 : 0;
  CHECK(std::abs(changed - 400) < 60);                                            // its deviation is 18
  CHECK(split(SubwordDropout(words, 1, loose_limits), word).source.size() == 6);  // with the space before it
}

TEST_CASE("subword dropout keeps to its limits and to a tree's words, and leaves what is no text") {
  const Vocabulary words = of_birds();
  const SubwordDropout dropout(words, 1, {.source = 7, .target = 1});
  const Example given{words.encode("owls hunt"), words.encode("Eulen jagen"), {.parents = {1, -1}, .words = {0, 1}}};
  const Example made = split(dropout, given);
  CHECK(made.source.size() == 7);
  CHECK(made.tree.words == std::vector<Index>{0, 0, 0, 0, 0, 1, 1});
  CHECK(made.target == given.target);

  const Tokens special{token::unknown, token::start, token::end, words.symbols().at("(NP")};
  CHECK(split(dropout, {special}).source == special);
  CHECK_ERROR(split(dropout, {{words.size()}}), "is outside the vocabulary");
  CHECK_ERROR(SubwordDropout(words, 1.5, loose_limits), "the rate is 1.5");
}

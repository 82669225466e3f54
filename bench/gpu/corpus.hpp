// Made-up token ids to train on, with sentences about as long as a speech corpus has.
#pragma once

#include <algorithm>
#include <cmath>
#include <maskattn/core/random.hpp>
#include <maskattn/core/shape.hpp>
#include <maskattn/core/tokens.hpp>
#include <vector>

namespace bench {

/// At least `tokens` target tokens. Lengths are log-normal with a mean of 24, and the two sides of a pair differ by
/// about a tenth. Ids have Zipf's frequencies, and a target is its source backward, so there is something to learn.
inline std::vector<maskattn::Example> invent_corpus(maskattn::Index tokens, maskattn::Index vocabulary) {
  using namespace maskattn;
  const auto length = [](double logarithm) { return std::clamp<Index>(std::lround(std::exp(logarithm)), 2, 175); };
  std::vector<Example> corpus;
  for (; tokens > 0; tokens -= std::ssize(corpus.back().target) + 1) {
    const Rng rng = Rng().fold(corpus.size());
    const double typical = 3 + 0.6 * rng.fold("length").normal();
    Example example{Tokens(length(typical + 0.1 * rng.fold("difference").normal())), Tokens(length(typical))};
    const Index words = std::ssize(example.source);
    for (Index i = 0; i < words; ++i) {
      example.source[i] = token::end + static_cast<Token>(std::pow(vocabulary - token::end - 1, rng.uniform(i)));
    }
    for (Index i = 0; i < std::ssize(example.target); ++i) example.target[i] = example.source[words - 1 - i % words];
    corpus.push_back(example);
  }
  return corpus;
}

}  // namespace bench

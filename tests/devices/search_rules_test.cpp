// Penalties, bans and other end tokens, on the emulator and on the CPU.
#include <maskattn/cuda.hpp>
#include <maskattn/maskattn.hpp>

#include "support/numbers.hpp"

using namespace maskattn;

namespace {

/// Each output's tokens, and then its score.
template <Backend B>
std::vector<double> outputs_under(const SearchOptions& options) {
  const LanguageModel<Stack<DMAN, FFN>, B> model(
      {.layers = 1, .dim = 8, .heads = 2, .ffn_dim = 8, .vocabulary = 80, .max_positions = 9, .reach = 2}, Rng(1));
  std::vector<double> all;
  for (const Hypothesis& best : generate(model, std::vector<Tokens>{{3, 4}, {6, 7}}, options)) {
    all.insert(all.end(), best.tokens.begin(), best.tokens.end());
    all.push_back(best.score);
  }
  return all;
}

}  // namespace

TEST_CASE("the rules of a search give on a GPU what they give on the CPU") {
  SearchOptions options{.max_length = 4, .repetition_penalty = 3, .copy_bonus = 1.5, .end_tokens = {5}};
  for (Token id = 8; id < 80; ++id) options.banned.push_back({id});  // more than a beam asks the backend for
  for (const Index beam : {1, 2}) {
    options.beam = beam;
    CHECK(support::distance(outputs_under<Cuda<float>>(options), outputs_under<Cpu<float>>(options)) < 1e-5);
  }
}

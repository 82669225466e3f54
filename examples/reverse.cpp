// Trains a Mask Attention Network to reverse sequences of token ids, and decodes one that it has not seen.
#include <iostream>
#include <maskattn/maskattn.hpp>

using namespace maskattn;

int main() {
  std::vector<Example> corpus(4000);
  for (std::size_t i = 0; i < corpus.size(); ++i) {
    Tokens& source = corpus[i].source;
    for (std::size_t t = 0; t < 2 + i % 4; ++t) source.push_back(static_cast<Token>(3 + Rng(i).bits(t) % 17));
    corpus[i].target.assign(source.rbegin(), source.rend());  // ids 0 to 2 are reserved
  }

  using Model = Seq2Seq<Stack<DMAN, SAN, FFN>, Stack<DMAN, SAN, Cross, FFN>>;
  Model model({.layers = 1, .dim = 32, .heads = 2, .ffn_dim = 64, .vocabulary = 20, .dropout = 0}, Rng(1));
  Trainer(model, corpus, {.steps = 600, .warmup = 60, .batch_tokens = 200, .sort_batches = false}).run();

  const std::vector<Tokens> unseen{{3, 14, 15, 9, 6}};
  const Tokens answer = generate(model, unseen, {.beam = 4}).front().tokens;
  for (const Token id : answer) std::cout << id << ' ';
  std::cout << '\n';
  return answer == Tokens{6, 9, 15, 14, 3} ? 0 : 1;
}

// Lesson 8: Mask-Predict, pass by pass. It writes all tokens at once, and then writes the least certain ones again.
#include <iostream>
#include <maskattn/maskattn.hpp>
#include <string>
#include <string_view>

using namespace maskattn;

constexpr std::string_view alphabet = "???abcdefghABCDEFGH";  // by id; the first three are reserved

Tokens word(const Rng& rng) {
  Tokens letters(6);
  for (std::size_t t = 0; t < letters.size(); ++t) letters[t] = static_cast<Token>(3 + rng.bits(t) % 8);
  return letters;
}

Tokens in_capitals(Tokens letters) {
  for (Token& id : letters) id += 8;
  return letters;
}

std::string spelled(const Tokens& tokens) {
  std::string text;
  for (const Token id : tokens) text += alphabet[id];
  return text;
}

int main() {
  // As in translation, each source has more than one right answer: here itself, or itself in capitals.
  std::vector<Example> corpus(8000);
  for (int i = 0; i < 8000; ++i) corpus[i] = {word(Rng(i)), i % 2 == 0 ? word(Rng(i)) : in_capitals(word(Rng(i)))};
  using Model = Cmlm<Stack<SAN, FFN>, Stack<SAN, Cross, FFN>>;
  Model model({.layers = 1,
               .dim = 32,
               .heads = 2,
               .ffn_dim = 64,
               .vocabulary = alphabet.size(),
               .dropout = 0,
               .scale_embeddings = false},
              Rng(1));
  Trainer(model, corpus, {.steps = 2000, .warmup = 100, .batch_tokens = 300, .sort_batches = false}).run();

  // In the first pass each position chooses an answer by itself, so they mix. Those that are kept then lead the rest.
  Request request{.source = word(Rng(1).fold("shown"))};
  request.on_pass = [](const MaskPredictPass& pass) {
    std::string input = spelled(pass.tokens);
    for (const Index t : pass.predicted) input[t] = '_';
    std::cout << "pass " << pass.number << ": " << input << " -> " << spelled(pass.tokens) << '\n';
  };
  std::cout << "source: " << spelled(request.source) << '\n';
  generate_n_best(model, std::vector{request}, {.passes = 4, .length_beam = 1});

  std::vector<Tokens> sources(100);
  for (int i = 0; i < 100; ++i) sources[i] = word(Rng(i).fold("test"));
  const auto right_after = [&](Index passes) {
    const std::vector<Hypothesis> outputs = generate(model, sources, {.passes = passes, .length_beam = 1});
    int right = 0;
    for (int i = 0; i < 100; ++i)
      right += outputs[i].tokens == sources[i] || outputs[i].tokens == in_capitals(sources[i]) ? 1 : 0;
    std::cout << "With passes = " << passes << ", " << right << " of 100 outputs are one of the two answers.\n";
    return right;
  };
  std::cout << '\n';
  const int at_once = right_after(1);
  return right_after(4) >= std::max(at_once, 90) ? 0 : 1;
}

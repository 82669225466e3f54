// Lesson 8: Mask-Predict, pass by pass. It writes all tokens at once, and then writes the least certain ones again.
#include <iostream>
#include <maskattn/maskattn.hpp>
#include <string>

using namespace maskattn;

constexpr Token first_letter = 3;  // ids 0 to 2 are reserved

/// Six different letters of the first twelve.
Tokens word(const Rng& rng) {
  Tokens letters;
  for (Token i = 0; i < 12; ++i) letters.push_back(first_letter + i);
  rng.shuffle(letters);
  return {letters.begin(), letters.begin() + 6};
}

Tokens reversed(const Tokens& tokens) { return {tokens.rbegin(), tokens.rend()}; }

std::string spelled(const Tokens& tokens) {
  std::string text;
  for (const Token id : tokens) text += static_cast<char>('a' + id - first_letter);
  return text;
}

int main() {
  // As in translation, each source has more than one right answer: here itself, or itself backwards.
  std::vector<Example> corpus;
  for (int i = 0; i < 8000; ++i) corpus.push_back({word(Rng(i)), i % 2 == 0 ? word(Rng(i)) : reversed(word(Rng(i)))});
  using Model = Cmlm<Stack<SAN, FFN>, Stack<Cross, SAN, FFN>>;
  Model model({.layers = 1, .dim = 48, .heads = 4, .ffn_dim = 96, .decoder_layers = 2, .vocabulary = 15, .dropout = 0},
              Rng(1));
  Trainer(model, corpus, {.steps = 1200, .warmup = 100, .batch_tokens = 300, .sort_batches = false}).run();

  // In the first pass each position chooses an answer by itself, so they mix. Those that are kept then lead the rest.
  Request request{.source = word(Rng(1).fold("shown"))};
  request.on_pass = [](const MaskPredictPass& pass) {
    std::string input = spelled(pass.tokens);
    for (const Index t : pass.predicted) input[t] = '_';
    std::cout << "pass " << pass.number << ": " << input << " -> " << spelled(pass.tokens) << '\n';
  };
  std::cout << "source: " << spelled(request.source) << '\n';
  generate_n_best(model, std::vector{request}, {.passes = 6, .length_beam = 1});

  std::vector<Tokens> sources(100);
  for (int i = 0; i < 100; ++i) sources[i] = word(Rng(i).fold("test"));
  const auto right_after = [&](Index passes) {
    const std::vector<Hypothesis> outputs = generate(model, sources, {.passes = passes, .length_beam = 1});
    int right = 0;
    for (int i = 0; i < 100; ++i)
      right += outputs[i].tokens == sources[i] || outputs[i].tokens == reversed(sources[i]) ? 1 : 0;
    std::cout << "With passes = " << passes << ", " << right << " of 100 outputs are one of the two answers.\n";
    return right;
  };
  std::cout << '\n';
  const int at_once = right_after(1);
  return right_after(6) >= std::max(at_once + 1, 90) ? 0 : 1;
}

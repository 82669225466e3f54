// Lesson 9: a pretrained model in your own program. It takes a T5's folder, or its name in the Hugging Face cache.
#include <iostream>
#include <maskattn/translation.hpp>

using namespace maskattn;

/// T5 is two stacks like any other, with a learned bias for each offset as its mask. `Translator<>` would also load
/// BART, Marian and any model of ours, but naming the stacks compiles only their kernels.
using T5 = Seq2Seq<Stack<T5Bias, FFN>, Stack<T5Bias, Cross, FFN>>;

int main(int argc, char** argv) try {
  auto t5 = Translator<T5>::load(argc > 1 ? argv[1] : "google-t5/t5-small");
  t5.text.source_prefix = "translate English to German:";
  t5.search.max_length = 30;
  const std::string sentence = "The ferry leaves at seven.";
  const std::string plain = t5(sentence);
  std::cout << count_weights(t5.model.parameters()) << " parameters\n\n" << sentence << '\n' << plain << '\n';

  // A query may fix how the output starts, and the search may keep its runners-up.
  t5.search.beam = t5.search.n_best = 3;
  const auto lists = t5.translate_n_best(std::vector<Query>{{.text = sentence, .prefix = "Um sieben"}});
  std::cout << "\nThe best outputs with a given start:\n";
  for (const Translation& each : lists.front()) std::cout << each.hypothesis.score << '\t' << each.text << '\n';

  // Within a scope the products run in another precision, with no conversion of the model.
  const CpuScope scope({.precision = Precision::int8});
  std::cout << "\nIn " << (CpuScope::supports(Precision::int8) ? "int8" : "fp32") << ": " << t5(sentence) << '\n';
  return lists.front().size() > 1 && lists.front()[1].text.starts_with("Um sieben") ? 0 : 1;
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

// Lesson 9: a pretrained model in your own program. It takes a T5's folder, or its name in the Hugging Face cache.
#include <iostream>
#include <maskattn/model.hpp>

using namespace maskattn;

int main(int argc, char** argv) try {
  // T5 is two stacks like any other, with a learned bias for each offset as its mask. The same call loads BART, Marian
  // and any model of ours.
  const char* name = argc > 1 ? argv[1] : "google-t5/t5-small";
  AnyModel t5 = load_model(name);
  t5.text.source_prefix = "translate English to German:";
  t5.search.max_length = 30;
  const std::string sentence = "The ferry leaves at seven.";
  const std::string plain = t5(sentence);
  std::cout << t5.count_weights() << " parameters, in blocks of " << t5.config().stack << "\n\n"
            << sentence << '\n'
            << plain << '\n';

  // A query may fix how the output starts, and the search may keep its runners-up.
  t5.search.beam = t5.search.n_best = 3;
  const auto lists = t5.translate_n_best(std::vector<Query>{{.text = sentence, .prefix = "Um sieben"}});
  std::cout << "\nThe best outputs with a given start:\n";
  for (const Translation& each : lists.front()) std::cout << each.hypothesis.score << '\t' << each.text << '\n';

  // The products can run in another precision, with no conversion of the files. That needs AVX2 or Arm's dot product.
  AnyModel in_bytes = load_model(name, {.precision = Precision::int8});
  in_bytes.text = t5.text;
  in_bytes.search.max_length = t5.search.max_length;
  std::cout << "\nIn int8: " << in_bytes(sentence) << '\n';
  return lists.front().size() > 1 && lists.front()[1].text.starts_with("Um sieben") ? 0 : 1;
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

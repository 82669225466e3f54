// Lesson 7: train a translator on text, and look inside it. Spanish adjectives follow their noun, and agree with it.
#include <array>
#include <fstream>
#include <iostream>
#include <maskattn/translation.hpp>
#include <string>

using namespace maskattn;

struct Phrase {
  std::string english, spanish;
};

/// One of 24, such as "the black cow" and "la vaca negra".
Phrase animal(int n) {
  const auto [noun, nombre] = std::to_array<Phrase>({{"dog", "perro"},
                                                     {"cat", "gato"},
                                                     {"horse", "caballo"},
                                                     {"cow", "vaca"},
                                                     {"goat", "cabra"},
                                                     {"sheep", "oveja"}})[n % 6];
  const auto [adjective, stem] =
      std::to_array<Phrase>({{"black", "negr"}, {"white", "blanc"}, {"old", "viej"}, {"fat", "gord"}})[n / 6 % 4];
  return {"the " + adjective + ' ' + noun,
          (nombre.ends_with('a') ? "la " : "el ") + nombre + ' ' + stem + nombre.back()};
}

Phrase sentence(int n) {
  const auto [verb, verbo] =
      std::to_array<Phrase>({{" sees ", " ve "}, {" hears ", " oye "}, {" seeks ", " busca "}})[n % 3];
  const Phrase subject = animal(n / 3);
  const Phrase object = animal(n / 3 / 24);
  return {subject.english + verb + object.english, subject.spanish + verbo + object.spanish};
}

int main() {
  // For files, read_parallel_text("train.en", "train.es") gives the same kind of text.
  TrainingRun run;
  ParallelText unseen;
  for (int n = 0; n < 3 * 24 * 24; ++n) {
    ParallelText& text = n % 97 == 50 ? unseen : run.training;
    text.sources.push_back(sentence(n).english);
    text.targets.push_back(sentence(n).spanish);
  }

  // One call learns the vocabulary and the model. With run.out it would also save them, and could be resumed.
  using Model = Seq2Seq<Stack<DMAN, SAN, FFN>, Stack<DMAN, SAN, Cross, FFN>>;
  run.recipe.model = {.layers = 1, .dim = 32, .heads = 2, .ffn_dim = 64, .vocabulary = 150, .dropout = 0};
  run.recipe.training = {.steps = 500, .warmup = 50, .batch_tokens = 300, .sort_batches = false};
  run.on_step = [](const Progress& now) {
    if (now.report) std::cout << "step " << now.step << ", loss " << now.loss << '\n';
  };
  const Translator<Model> translator = train_translator<Model>(run);

  std::size_t right = 0;
  for (std::size_t i = 0; i < unseen.sources.size(); ++i) {
    const std::string output = translator(unseen.sources[i]);
    right += output == unseen.targets[i] ? 1 : 0;
    if (i < 3) std::cout << '\n' << unseen.sources[i] << '\n' << output << '\n';
  }
  std::cout << '\n' << right << " of " << unseen.sources.size() << " unseen sentences are right.\n\n";

  const Inspection found = inspect(translator, unseen);
  std::ofstream page("translator.html");
  page << html_page(found) << std::flush;
  std::cout << found << (page ? "Open translator.html to see each head.\n" : "Cannot write translator.html.\n");
  return page && right >= unseen.sources.size() - 1 ? 0 : 1;
}

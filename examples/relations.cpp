// The dependency relation of each word, learned with and without a mask that follows the sentence's unlabelled tree.
#include <cctype>
#include <iomanip>
#include <iostream>
#include <map>
#include <maskattn/maskattn.hpp>
#include <maskattn/text/conllu.hpp>

using namespace maskattn;

using Sentences = std::vector<DependencyTree>;

// Numbers the training file's words and relations. Id 0 is for all others, and for words seen once, so it is trained.
class Lexicon {
 public:
  explicit Lexicon(const Sentences& sentences) {
    std::map<std::string, int> counts;
    for (const DependencyTree& sentence : sentences) {
      for (const DependencyWord& word : sentence.words) {
        if (++counts[key(word)] == 2) words_.emplace(key(word), word_count());
        relations_.emplace(word.relation, relation_count());
      }
    }
  }

  static std::string key(const DependencyWord& word) {
    std::string lower = word.form;
    for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return lower;
  }

  Token word_id(const DependencyWord& word) const { return id(words_, key(word)); }
  Token relation_id(const DependencyWord& word) const { return id(relations_, word.relation); }
  Token word_count() const { return static_cast<Token>(words_.size() + 1); }
  Token relation_count() const { return static_cast<Token>(relations_.size() + 1); }

 private:
  using Ids = std::map<std::string, Token>;
  static Token id(const Ids& ids, const std::string& name) { return ids.contains(name) ? ids.at(name) : 0; }

  Ids words_;
  Ids relations_;
};

struct Batch {
  Tokens words;
  Tokens relations;
  Flow<> flow;

  Batch(std::span<const DependencyTree> sentences, const Lexicon& lexicon) {
    std::vector<Index> lengths;
    std::vector<DistanceMatrix> distances;
    for (const DependencyTree& sentence : sentences) {
      for (const DependencyWord& word : sentence.words) {
        words.push_back(lexicon.word_id(word));
        relations.push_back(lexicon.relation_id(word));
      }
      lengths.push_back(std::ssize(sentence.words));
      distances.push_back(tree_distances(sentence.parents()));
    }
    // This is the only way in which the tree reaches the model. A stack without a tree mask ignores it.
    flow = {.sequences = lengths, .distances = distances};
  }
};

template <class Block>
struct Labeller : Module<> {
  Embedding<> input;
  Encoder<Block> encoder{part("encoder"), {.layers = 2, .dim = 64, .heads = 4, .ffn_dim = 128, .dropout = 0.2}};
  Linear<> output;

  Labeller(const Lexicon& lexicon, const Rng& rng)
      : Module(rng),
        input(part("input"), lexicon.word_count(), 64),
        output(part("output"), 64, lexicon.relation_count()) {}

  Var<> operator()(const Context<>& context, const Batch& batch) const {
    return output(context, encoder(context, input(context, batch.words), batch.flow));
  }
};

// The percentage of words that get their relation. `label` maps a sentence to a relation's id for each word.
double accuracy(const Sentences& test, const Lexicon& lexicon, const auto& label) {
  double right = 0, total = 0;
  for (const DependencyTree& sentence : test) {
    const Tokens found = label(sentence);
    for (std::size_t i = 0; i < found.size(); ++i) {
      right += found[i] != 0 && found[i] == lexicon.relation_id(sentence.words[i]);
    }
    total += found.size();
  }
  return 100 * right / total;
}

// Each word gets the relation that it had most often in training, and a new word that of the words seen once.
double baseline_accuracy(const Sentences& train, const Sentences& test, const Lexicon& lexicon) {
  std::map<std::string, std::map<Token, int>> counts;
  std::map<Token, int> rare;
  for (const DependencyTree& sentence : train) {
    for (const DependencyWord& word : sentence.words) {
      ++counts[Lexicon::key(word)][lexicon.relation_id(word)];
      rare[lexicon.relation_id(word)] += lexicon.word_id(word) == 0;
    }
  }
  return accuracy(test, lexicon, [&](const DependencyTree& sentence) {
    Tokens found;
    for (const DependencyWord& word : sentence.words) {
      const auto known = counts.find(Lexicon::key(word));
      const auto& seen = known == counts.end() ? rare : known->second;
      found.push_back(std::ranges::max_element(seen, {}, [](const auto& entry) { return entry.second; })->first);
    }
    return found;
  });
}

template <class Block>
double model_accuracy(Sentences train, const Sentences& test, const Lexicon& lexicon, const Rng& rng) {
  constexpr int steps = 1500;
  const std::size_t batch_size = std::min<std::size_t>(32, train.size());
  const std::size_t batches = train.size() / batch_size;

  const Labeller<Block> model(lexicon, rng.fold("weights"));
  AdamW adam(model.parameters(), {.clip_norm = 1});
  for (int step = 0; step < steps; ++step) {
    if (step % batches == 0) rng.fold("order").fold(step).shuffle(train);
    const Batch batch({&train[step % batches * batch_size], batch_size}, lexicon);
    Tape tape;
    Gradients gradients;
    const Context<> training{.tape = &tape, .gradients = &gradients, .dropout = rng.fold("dropout").fold(step)};
    const Var logits = model(training, batch);
    tape.backward(cross_entropy(logits, batch.relations, {.smoothing = 0.1}).total / logits.rows());
    adam.step(gradients, 0.01 * std::min((step + 1) / 100., 1 - 1. * step / steps));
  }
  return accuracy(test, lexicon, [&](const DependencyTree& sentence) {
    return argmax(model({}, Batch({&sentence, 1}, lexicon)));
  });
}

int main(int argc, char** argv) try {
  if (argc < 3 || argc > 4) throw Error("usage: example_relations TRAIN.conllu TEST.conllu [seed]");
  const Sentences train = read_conllu(argv[1]);
  const Sentences test = read_conllu(argv[2]);
  if (train.empty() || test.empty()) throw Error(std::string(argv[train.empty() ? 1 : 2]) + ": no sentences");
  const Rng rng = Rng().fold(argc == 4 ? argv[3] : "1");
  const Lexicon lexicon(train);

  // The stacks are equal in size. In the second, one sublayer lets a word see only itself, its head and its dependents.
  using Plain = Stack<SAN, SAN, FFN>;
  using Masked = Stack<TreeSMAN<1>, SAN, FFN>;
  std::cout << std::fixed << std::setprecision(1);
  std::cout << "most frequent relation: " << baseline_accuracy(train, test, lexicon) << "%\n";
  std::cout << "without the tree mask: " << model_accuracy<Plain>(train, test, lexicon, rng) << "%\n";
  std::cout << "with the tree mask: " << model_accuracy<Masked>(train, test, lexicon, rng) << "%\n";
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

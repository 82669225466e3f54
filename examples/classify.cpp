// One label for each sequence of floats: is a noisy signal a slow, a medium or a fast wave?
#include <iostream>
#include <maskattn/layers.hpp>

using namespace maskattn;

struct Classifier : Module<> {
  using Module::Module;
  Linear<> input{part("input"), 1, 32};
  Encoder<Stack<DMAN, SAN, FFN>> encoder{part("encoder"), {.layers = 1, .dim = 32, .heads = 2, .ffn_dim = 64}};
  Linear<> output{part("output"), 32, 3};

  Var<> operator()(const Context<>& context, const Var<>& x, const Sequences& sequences) const {
    return output(context, mean_pool(encoder(context, input(context, x), {sequences}), sequences));
  }
};

struct Signals {
  std::vector<float> samples;  ///< Of all signals, end to end.
  std::vector<Index> lengths;
  Tokens labels;

  Signals(Index count, const Rng& rng) {
    for (Index i = 0; i < count; ++i) {
      const Rng own = rng.fold(i);
      labels.push_back(static_cast<Token>(own.bits(0) % 3));
      lengths.push_back(static_cast<Index>(20 + own.bits(1) % 20));
      double phase = 7 * own.uniform(2);
      for (Index t = 0; t < lengths.back(); ++t, phase += 0.3 + labels.back()) {
        samples.push_back(static_cast<float>(std::sin(phase) + 0.1 * own.normal(3 + t)));
      }
    }
  }

  Tensor<> rows() const { return {{std::ssize(samples), 1}, samples}; }
};

int main() {
  const Signals data(1600, Rng(1).fold("training"));
  const Tensor<> x = data.rows();
  Batches batches(data.lengths, {.sequences = 16}, Rng(1));
  const LearningRate rate{.peak = 0.004, .warmup = 50, .schedule = Schedule::cosine, .steps = batches.steps_in(6)};

  const Classifier model(Rng(1));
  AdamW adam(model.parameters());
  for (Index step = 0; step < rate.steps; ++step) {
    const Minibatch batch = batches.at(step);
    Tape tape;
    Gradients gradients;
    const Context<> training{.tape = &tape, .gradients = &gradients, .dropout = Rng(step)};
    const Var logits = model(training, batch.per_row(x), batch.sequences());
    tape.backward(cross_entropy(logits, batch.per_sequence(data.labels)).total / logits.rows());
    adam.step(gradients, rate(step));
  }

  const Signals unseen(200, Rng(1).fold("test"));
  const Tokens found = argmax(model({}, unseen.rows(), unseen.lengths));
  double accuracy = 0;
  for (int i = 0; i < 200; ++i) accuracy += found[i] == unseen.labels[i] ? 1. / 200 : 0;
  std::cout << "accuracy " << accuracy << '\n';
  return accuracy > 0.9 ? 0 : 1;
}

// One label for each event of a log, learned offline and then given live: did an alarm ring in the last three events?
#include <iostream>
#include <maskattn/layers.hpp>

using namespace maskattn;

struct Tagger : Module<> {
  using Module::Module;
  Embedding<> input{part("input"), 6, 32};
  Encoder<Windowed<8, Stack<DMAN, FFN>>> encoder{
      part("encoder"), {.layers = 1, .dim = 32, .heads = 2, .ffn_dim = 64, .positions = Positions::none}};
  Linear<> output{part("output"), 32, 2};

  Var<> operator()(const Context<>& context, std::span<const Token> events, const Sequences& sequences = {}) const {
    return output(context, encoder(context, input(context, events), {sequences}));
  }
};

struct Logs {
  static constexpr Token alarm = 0;
  Sequences sequences;
  Tokens events;
  Tokens labels;

  Logs(Index count, Index length, const Rng& rng) : sequences(Sequences::uniform(count, length)) {
    for (Index i = 0, calm = 0; i < count * length; ++i) {
      events.push_back(static_cast<Token>(rng.bits(i) % 6));
      calm = events.back() == alarm ? 0 : i % length == 0 ? length : calm + 1;
      labels.push_back(calm < 3 ? 1 : 0);
    }
  }
};

int main() {
  const Logs data(800, 32, Rng(1).fold("training"));
  Batches batches(data.sequences, {.rows = 256}, Rng(1));
  const LearningRate rate{.peak = 0.01, .warmup = 20, .schedule = Schedule::constant};

  const Tagger model(Rng(1));
  AdamW adam(model.parameters());
  for (Index step = 0; step < 600; ++step) {
    const Minibatch batch = batches.at(step);
    Tape tape;
    Gradients gradients;
    const Context<> training{.tape = &tape, .gradients = &gradients, .dropout = Rng(step)};
    const Var logits = model(training, batch.per_row(data.events), batch.sequences());
    const Tokens labels = batch.per_row(data.labels);
    tape.backward(cross_entropy(logits, labels, {.class_weights = {1, 1.5}}).total / logits.rows());
    adam.step(gradients, rate(step));
  }

  // The window makes the model causal, and lets it follow a log of any length, one event at a time.
  const Logs live(1, 2000, Rng(1).fold("test"));
  Stream stream;
  double accuracy = 0;
  for (int t = 0; t < 2000; ++t) {
    accuracy += argmax(stream(model, Tokens{live.events[t]})).front() == live.labels[t] ? 1. / 2000 : 0;
  }
  std::cout << "accuracy " << accuracy << '\n';
  return accuracy > 0.98 ? 0 : 1;
}

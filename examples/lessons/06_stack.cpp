// Lesson 6: a block is a type, a Stack of sublayers. What a model can learn depends on the masks in it.
#include <iomanip>
#include <iostream>
#include <maskattn/maskattn.hpp>

using namespace maskattn;

/// Each token is asked one local thing, the value before it, and one global thing, the mean of its sequence.
struct Task {
  Sequences sequences = Sequences::uniform(16, 16);
  Tensor<> x;
  Tensor<> answers;

  explicit Task(const Rng& rng) : x(Tensor<>::normal({sequences.rows(), 1}, rng)) {
    const auto under = [&](auto mask) { return attention(x, x, x, mask, {.sequences = sequences, .scale = 0}); };
    answers = concatenate({under(pos::offset == 1), Var(4 * under(mask::full))}, 1).value();  // of like variance
  }
};

/// One block with one head. It has no position encodings, so only a mask can tell it what is near.
template <class Block>
struct Network : Module<> {
  using Module::Module;
  Linear<> input{part("input"), 1, 16};
  Encoder<Block> encoder{
      part("encoder"), {.layers = 1, .dim = 16, .heads = 1, .ffn_dim = 32, .positions = Positions::none, .dropout = 0}};
  Linear<> output{part("output"), 16, 2};

  /// The mean squared error of each of the two answers.
  Var<> errors(const Context<>& context, const Task& task) const {
    return mean(square(output(context, encoder(context, input(context, task.x), {task.sequences})) - task.answers), 0);
  }
};

template <class Block>
double try_out() {
  const Network<Block> model(Rng(1));
  AdamW adam(model.parameters());
  constexpr int steps = 2000;
  for (int step = 0; step < steps; ++step) {
    Tape tape;
    Gradients gradients;
    tape.backward(sum(model.errors({.tape = &tape, .gradients = &gradients}, Task(Rng(step)))));
    adam.step(gradients, 0.005 * (steps - step) / steps);
  }
  const Var errors = model.errors({}, Task(Rng(1).fold("test")));
  std::cout << std::setw(18) << model.encoder.config().stack << std::setw(12) << count_weights(model.parameters())
            << "  " << reshape(errors, {2}) << '\n';
  return sum(errors).item();
}

int main() {
  std::cout << std::fixed << std::setprecision(2) << "             Stack  Parameters  Errors: local, global\n";
  try_out<Stack<FFN>>();                                         // sees neither
  const double global = try_out<Stack<SAN, SAN, FFN>>();         // sees all tokens, but not their order
  const double local = try_out<Stack<SMAN<1>, SMAN<1>, FFN>>();  // sees its neighbours, but not on which side
  const double both = try_out<Stack<DMAN, SAN, FFN>>();          // the Mask Attention Network
  return both < global / 5 && both < local / 5 ? 0 : 1;
}

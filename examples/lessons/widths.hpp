// The task of lessons 4 and 10, in which the right width of the mask differs from token to token. It names no backend.
#pragma once

#include <iostream>
#include <maskattn/generic.hpp>

#include "draw.hpp"

namespace widths {

using namespace maskattn;

/// Each token has a value and a flag. Its target is the mean of the values within 1 of it, or if flagged within 4.
template <Backend B>
struct Task {
  Tensor<B> values, flags, zeros, targets;

  Task(Index length, const Rng& rng)
      : values(Tensor<B>::normal({length, 1}, rng)),
        flags(Tensor<B>::generate({length, 1}, [&](Index t) { return rng.fold("flags").bits(t) % 2; })),
        zeros(Tensor<B>::zeros({length, 1})),
        targets(mean_under(abs(pos::offset) <= 1 + 3 * per_query(flags)).value()) {}

  /// With all scores equal, attention is a mean that the mask alone weighs.
  Var<B> mean_under(const auto& mask) const { return attention(zeros, zeros, values, mask); }
  Var<B> error_of(const auto& mask) const { return mean(square(mean_under(mask) - targets)); }
};

/// DMAN's mask for one head: sigmoid(x . w + P[t - s]). A token's own term lifts the whole curve P, and so widens it.
template <Backend B>
struct Learned : Module<B> {
  using Module<B>::Module;
  Parameter<B> w = this->setup().parameter("w", {1}, init::constant(0));
  Parameter<B> p = this->setup().parameter("p", {15}, init::constant(0));

  auto operator()(const Context<B>& context, const Tensor<B>& x) const {
    return sigmoid(per_query(x * context(w)) + per_offset(context(p)));
  }
};

/// Trains the mask and draws it. Returns its error on `test`.
template <Backend B>
double learn(const Task<B>& test, int steps) {
  const Learned<B> mask(Rng(1));
  AdamW adam(mask.parameters());
  for (int step = 0; step < steps; ++step) {
    const Task<B> task(64, Rng(step));
    Tape tape;
    Gradients<B> gradients;
    tape.backward(task.error_of(mask({.tape = &tape, .gradients = &gradients}, task.flags)));
    adam.step(gradients, 0.3);
  }

  const auto flags = Tensor<B>::generate({20, 1}, [](Index t) { return t / 5 % 2; });
  const auto zeros = Tensor<B>::zeros({20, 1});
  draw("The learned mask, where tokens 5 to 9 and 15 to 19 are flagged:",
       attention_weights(zeros, zeros, mask({}, flags)));
  const double error = test.error_of(mask({}, test.flags)).item();
  std::cout << "\nIts error is " << error << '\n';
  return error;
}

}  // namespace widths

// Lesson 1: tensors and gradients. A formula is a tree, a computation is a tape, and you can add operations to both.
#include <iostream>
#include <maskattn/maskattn.hpp>

using namespace maskattn;
using B = Cpu<double>;  // Finite differences need double precision.

/// An operation of our own is its value, and what it does to the gradient dy of its result.
Var<B> cube(const Var<B>& x) {
  const Tensor<B>& v = x.value();
  const auto adjoint = [v](const Tensor<B>& dy) { return 3 * v * v * dy; };
  return custom_operation(v * v * v, adjoint, x);
}

int main() {
  // Tensors hold numbers. A tape's variables are the tensors that we want gradients for.
  const Tensor<B> x({2, 3}, {1, 2, 3, 4, 5, 6});
  Tape tape;
  const Var w = tape.variable(Tensor<B>({3}, {1, 0, -1}));

  // Operators compute nothing. They build a tree, whose type the compiler knows, and so can differentiate.
  const auto formula = relu(x * w + 1);
  std::cout << "The tree of relu(x * w + 1):\n" << formula_tree(formula);

  // Making a Var of it runs the whole tree in one pass over memory, which is one entry on the tape.
  const Var y = formula;
  const Var loss = sum(cube(y));
  std::cout << "\nIts value:\n" << y << "\n\nThe tape of sum(cube(y)):\n" << tape;

  // Backward goes up the tape. By hand, the gradient of each w is the sum of 3 y^2 x down its column.
  tape.backward(loss);
  const Var by_hand = reshape(sum(3 * square(y.value()) * x, 0), {3});
  std::cout << "\nThe gradient of w: " << w.grad() << "\nBy hand:           " << by_hand << '\n';

  // Never trust an adjoint that has not been compared with finite differences.
  const GradientReport report = check_gradients(cube, Tensor<B>::normal({4, 5}, Rng(1)));
  std::cout << "\ncube: " << report << '\n';
  return report && max(abs(w.grad() - by_hand)).item() < 1e-12 ? 0 : 1;
}

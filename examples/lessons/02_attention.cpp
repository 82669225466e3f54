// Lesson 2: attention under a mask. Query t gives key s the weight M[t, s] exp(score), over the sum of its row.
#include <iostream>
#include <maskattn/maskattn.hpp>

#include "draw.hpp"

using namespace maskattn;

int main() {
  constexpr Index length = 12;
  constexpr Index width = 16;
  const auto q = Tensor<>::normal({length, width}, Rng(1), 0.5);
  const auto k = Tensor<>::normal({length, width}, Rng(2));
  const auto v = Tensor<>::normal({length, width}, Rng(3));

  // A mask is a formula of positions. A comparison hides keys, and any other number weighs them.
  const auto fading = mask::causal * exp(-0.4 * pos::offset);
  draw("No mask: the scores alone decide.", attention_weights(q, k, mask::full));
  draw("A band: abs(pos::offset) <= 2.", attention_weights(q, k, mask::band(2)));
  draw("Earlier keys only, fading with distance.", attention_weights(q, k, fading));
  std::cout << "\nThat last mask, as the kernel gets it:\n" << formula_tree(fading);

  // The definition, with three length x length matrices.
  const auto m = Tensor<>::generate({length, length}, [](Index i) {
    const Index offset = i / length - i % length;
    return offset >= 0 ? std::exp(-0.4 * static_cast<double>(offset)) : 0;
  });
  const Var raised = m * exp(matmul(q, transpose(k)) / std::sqrt(width));
  const Var plain = matmul(raised / sum(raised, 1), v);

  // The library gives the same and stores none of them. The folder `kernels` shows how, step by step.
  const double gap = max(abs(attention(q, k, v, fading) - plain)).item();
  std::cout << "\nThe fused kernel is within " << gap << " of the definition.\n";
  return gap < 1e-5 ? 0 : 1;
}

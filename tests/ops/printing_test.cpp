// Formulas and tapes as text.
#include <maskattn/maskattn.hpp>

#include "support/doubles.hpp"
#include "support/numbers.hpp"

using namespace maskattn;

TEST_CASE("a formula's tree shows every node, with each kind of leaf") {
  const T table = T::zeros({4});
  CHECK(formula_tree(table) == "Tensor [4]\n");
  CHECK(formula_tree(-V()) == "-\n`- Var (no value)\n");
  CHECK(formula_tree(per_head(with_gradient(table, table.clone()))) == "per_head\n`- with_gradient [4]\n");
  CHECK('\n' + formula_tree(mask::causal * lookup(exp(V(table)), pos::offset / 2.5)) == R"(
*
|- <=
|  |- pos::key
|  `- pos::query
`- lookup
   |- exp
   |  `- Var [4]
   `- /
      |- pos::offset
      `- 2.5
)");
}

TEST_CASE("a tape prints a line for each operation that it holds") {
  Tape tape;
  const V w = tape.variable(T::zeros({3, 2}));
  const V y = matmul(T::zeros({5, 3}), w) * 2 + 1;
  const V constant = V(T::zeros({2})) + 1;
  const V loss = sum(attention(y, y, y, mask::full).slice(0, 1, 2) * constant);
  CHECK(detail::concat(tape) ==
        "1. matmul [5, 2]\n2. formula [5, 2]\n3. attention [5, 2]\n4. slice [2, 2]\n5. sum []\n");
  tape.backward(loss);
  CHECK(detail::concat(tape).empty());
}

// error: with_gradient must stand directly in a leaf
#include <maskattn/layers.hpp>
using namespace maskattn;

void f(const Tensor<>& x) { attention_into(x, x, x, x, per_head(exp(with_gradient(x, x)))); }

// only error: A dense one is mask::dense(keep)
#include <maskattn/layers.hpp>
using namespace maskattn;

Var<> attend(const Tensor<>& x, const Tensor<>& m) { return attention(x, x, x, m); }

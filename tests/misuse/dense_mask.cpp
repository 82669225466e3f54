// error: wrap a dense one in per_pair
#include <maskattn/maskattn.hpp>
using namespace maskattn;

Var<> attend(const Tensor<>& x, const Tensor<>& m) { return attention(x, x, x, m); }

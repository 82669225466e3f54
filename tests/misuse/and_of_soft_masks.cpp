// only error: To apply a soft mask and another, write a * b
#include <maskattn/layers.hpp>
using namespace maskattn;

auto decay(const Tensor<>& slopes) { return mask::causal && mask::alibi(slopes); }

// only error: The union of soft masks is maximum(a, b)
#include <maskattn/layers.hpp>
using namespace maskattn;

auto decay(const Tensor<>& slopes) { return mask::alibi(slopes) || mask::band(2); }

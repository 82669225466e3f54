// only error: a tensor enters a mask through per_query
#include <maskattn/layers.hpp>
using namespace maskattn;

auto decay(const Tensor<>& slope) { return exp(slope * pos::offset); }

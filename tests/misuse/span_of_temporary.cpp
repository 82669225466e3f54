// only error: a span would outlive this temporary tensor
#include <maskattn/attention.hpp>
using namespace maskattn;

std::span<const float> dangling() { return as_span(Tensor<>::zeros({2})); }

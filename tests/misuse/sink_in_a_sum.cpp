// only error: as a factor of the whole formula
#include <maskattn/layers.hpp>
using namespace maskattn;

auto added(const Tensor<>& x, const Tensor<>& logits) { return attention(x, x, x, mask::causal + mask::sink(logits)); }

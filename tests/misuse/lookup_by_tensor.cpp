// only error: the index of a lookup is a mask formula
#include <maskattn/layers.hpp>
using namespace maskattn;

auto bias(const Tensor<>& table, const Tensor<>& buckets) { return exp(lookup(table, buckets)); }

// only error: a View would outlive this temporary tensor
#include <maskattn/attention.hpp>
using namespace maskattn;

View<const float> dangling(const Var<>& x) { return sum(x).view(); }

// only error: write both changes in one mask::rescore
#include <maskattn/layers.hpp>
using namespace maskattn;

auto twice(const Tensor<>& x) { return attention(x, x, x, mask::softcap(30) * mask::softcap(50)); }

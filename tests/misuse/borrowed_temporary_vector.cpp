// only error: nor a vector; give it a name first
#include <maskattn/attention.hpp>
using namespace maskattn;

Tensor<> dangling() { return Tensor<>::borrow(std::vector<float>(2)); }

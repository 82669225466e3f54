// only error: when its references may dangle; capture by value
#include <maskattn/attention.hpp>
#include <maskattn/autodiff/custom.hpp>
using namespace maskattn;

Var<> dangling(const Var<>& x) {
  const Tensor<> y = exp(x.value());
  const auto adjoint = [&](const Tensor<>& dy) { return dy * y; };
  return custom_operation(y, adjoint, x);
}

// error: check_gradients needs double precision
#include <maskattn/maskattn.hpp>
using namespace maskattn;

auto check(const Tensor<>& x) {
  return check_gradients([](auto a) { return a; }, x);
}

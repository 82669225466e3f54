// error: a temporary matrix cannot be borrowed
#include <maskattn/maskattn.hpp>
using namespace maskattn;

Tensor<> dangling() { return Tensor<>::borrow(Eigen::MatrixXf(2, 2)); }

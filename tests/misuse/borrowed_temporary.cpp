// error: a temporary matrix cannot be borrowed
#include <maskattn/layers.hpp>
using namespace maskattn;

Tensor<> dangling() { return Tensor<>::borrow(Eigen::MatrixXf(2, 2)); }

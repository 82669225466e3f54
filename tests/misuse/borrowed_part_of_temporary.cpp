// only error: nor an unnamed block or transpose
#include <maskattn/attention.hpp>
using namespace maskattn;

Tensor<> dangling() { return Tensor<>::borrow(Eigen::Matrix2f().transpose().leftCols(1)); }

// only error: a temporary matrix cannot be borrowed
#include <maskattn/attention.hpp>
using namespace maskattn;

using Matrix = const Eigen::MatrixXf;
Var<> dangling(const Var<>& q) { return attention(q, Matrix(2, 2), q); }

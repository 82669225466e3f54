// only error: check_mask makes its own tensors
#include <maskattn/maskattn.hpp>
using namespace maskattn;

MaskReport check(const Tensor<>& ids) { return check_mask(mask::documents(ids)); }

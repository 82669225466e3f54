// The scenarios on `Cpu<float>`.
#include <maskattn/maskattn.hpp>

#include "conformance/scenarios/parts.hpp"

namespace conformance {

template void add_models<Cpu<float>>(Scenarios&);
template void add_formula_masks<Cpu<float>>(Scenarios&);
template void add_score_masks<Cpu<float>>(Scenarios&);
template void add_dense_masks<Cpu<float>>(Scenarios&);
template void add_log_form_mask<Cpu<float>>(Scenarios&);
template void add_operations<Cpu<float>>(Scenarios&);

}  // namespace conformance

// The scenarios on `Cpu<double>`.
#include <maskattn/maskattn.hpp>

#include "conformance/scenarios/parts.hpp"

namespace conformance {

template void add_models<Cpu<double>>(Scenarios&);
template void add_formula_masks<Cpu<double>>(Scenarios&);
template void add_score_masks<Cpu<double>>(Scenarios&);
template void add_dense_masks<Cpu<double>>(Scenarios&);
template void add_log_form_mask<Cpu<double>>(Scenarios&);
template void add_operations<Cpu<double>>(Scenarios&);

}  // namespace conformance

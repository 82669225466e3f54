// The scenarios on `Reference`, which every program compares its subjects with.
#include <maskattn/maskattn.hpp>

#include "conformance/scenarios/parts.hpp"

const conformance::Scenarios& conformance::reference() { return scenarios_on<Reference>(); }

// A part of maskattn::compiled: training runs, experiments and `inspect`.
#include "maskattn/inspect/inspect_impl.hpp"
#include "maskattn/pipeline/experiment_impl.hpp"
#include "maskattn/pipeline/run_impl.hpp"

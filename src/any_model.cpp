// A part of maskattn::compiled: the run-time model.
#include "maskattn/model_impl.hpp"
#include "maskattn/pipeline/any_model_impl.hpp"
#include "maskattn/pipeline/export_impl.hpp"
#include "maskattn/translation.hpp"

MASKATTN_PIPELINE(template, Cpu<float>)

// From a model and some text to an `Inspection`.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "maskattn/inspect/inspection.hpp"
#include "maskattn/pipeline/any_model.hpp"

namespace maskattn {

struct InspectOptions {
  std::vector<Index> sentences{};  ///< Those to draw, counted from 1. By default the first three that are not blank.
  MapOptions maps{};               ///< Its choice of sublayers also holds for the distance curves.
  std::function<void(const std::string&)> warn = [](const std::string& /*warning*/) {};
  bool measure = true;  ///< Localness and locality entropy. Without them the model reads only the sentences to draw.
};

/// Measures all of the text, and records the maps of some sentences. Without targets the decoder reads the model's own
/// output. Blank sentences are passed over. It leaves the title to the caller, and `training` to `read_training_log`.
MASKATTN_API Inspection inspect(const AnyModel& model, const ParallelText& text, const InspectOptions& options = {});

template <class Model>
struct Translator;

template <class Model>
Inspection inspect(const Translator<Model>& translator, const ParallelText& text, const InspectOptions& options = {}) {
  return inspect(detail::Access::state(translator), text, options);
}

}  // namespace maskattn

#if MASKATTN_DEFINES
#include "maskattn/inspect/inspect_impl.hpp"
#endif

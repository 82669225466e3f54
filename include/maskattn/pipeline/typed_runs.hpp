// Training runs and experiments on a type of model.
#pragma once

#include "maskattn/pipeline/experiment.hpp"
#include "maskattn/pipeline/run.hpp"
#include "maskattn/pipeline/translator.hpp"

namespace maskattn {

/// Trains a `Seq2Seq`, a `Cmlm` or a `LanguageModel` on raw text. At each checkpoint `out` gets the weights that `keep`
/// would choose, and the state to resume from.
template <class Model = AnySeq2Seq<>>
Translator<Model> train_translator(
    const TrainingRun& run, const SublayerRegistry<typename Model::backend_type>& known = Model::default_sublayers()) {
  return Translator<Model>::of(detail::train_on(detail::device_for<Model>(known), run));
}

/// The same for a model of any kind, classifiers included, whose stack the recipe names.
template <Backend B = Cpu<float>>
AnyModel train_model(const TrainingRun& run, const SublayerRegistry<B>& known = SublayerRegistry<B>::standard()) {
  return detail::train_on(detail::device_with(known), run);
}

/// Call it again, after a stop or a crash or with more variants and seeds, and it does only what is left.
template <class Model = AnySeq2Seq<>>
ExperimentReport run_experiment(
    const Experiment& experiment,
    const SublayerRegistry<typename Model::backend_type>& known = Model::default_sublayers()) {
  return detail::experiment_on(detail::device_for<Model>(known), experiment);
}

}  // namespace maskattn

// Makes a `ProgramDevice` from a backend and its sublayers, or from one type of model.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "maskattn/models/cmlm.hpp"
#include "maskattn/models/language_model.hpp"
#include "maskattn/models/seq2seq.hpp"
#include "maskattn/models/text_encoder.hpp"
#include "maskattn/pipeline/device.hpp"
#include "maskattn/pipeline/token_model_of.hpp"

namespace maskattn {
namespace detail {

template <class Model>
std::shared_ptr<TokenModel> build_typed(const ModelConfig& config, std::optional<Rng> rng,
                                        const SublayerRegistry<typename Model::backend_type>& known) {
  const InitialWeights weights = rng ? InitialWeights(*rng) : InitialWeights(uninitialized);
  return token_model_of<CoreOf<Model>>(std::make_shared<Model>(config, weights, known));
}

/// It builds this type alone.
template <class Model>
ProgramDevice device_for(const SublayerRegistry<typename Model::backend_type>& known) {
  return {.sublayers = known,
          .only = objective_of<Model>,
          .fixed_decoder = HasFixedDecoder<Model>,
          .resolve = [known](Objective, const ModelConfig& config) { return Model::resolved(config, known); },
          .build = [known](Objective, const ModelConfig& config,
                           std::optional<Rng> rng) { return build_typed<Model>(config, rng, known); }};
}

/// It builds models of every kind, with the stacks that their configs name.
template <Backend B>
ProgramDevice device_with(const SublayerRegistry<B>& known) {
  const auto resolve = [known](Objective objective, const ModelConfig& config) {
    return resolve_model(objective, config, {}, {}, known).config;
  };
  const auto build = [known](Objective objective, const ModelConfig& config, std::optional<Rng> rng) {
    if (is_encoder(objective)) return build_typed<TextEncoder<AnyStack, B>>(config, rng, known);
    if (objective == Objective::cmlm) return build_typed<AnyCmlm<B>>(config, rng, known);
    if (objective == Objective::lm) return build_typed<AnyLanguageModel<B>>(config, rng, known);
    return build_typed<AnySeq2Seq<B>>(config, rng, known);
  };
  return {.sublayers = known, .resolve = resolve, .build = build};
}

}  // namespace detail

/// The CPU, with sublayers of your own.
template <class S>
ProgramDevice cpu_device(const SublayerRegistry<Cpu<S>>& sublayers) {
  ProgramDevice device = detail::device_with(sublayers);
  device.open = [](Precision precision, Ranks* /*hosts*/) -> ProgramDevice::Opened {
    if (Cpu<S>::Scope::supports(precision)) return {};
    const char* needs = precision == Precision::int8 ? "AVX2, or Arm's dot product" : "AVX-512 BF16";
    return {.warning =
                detail::concat("computing in fp32, as this program is built without instructions for ",
                               detail::name_of(precision), " (", precision == Precision::tf32 ? "a GPU" : needs, ')')};
  };
  return device;
}

}  // namespace maskattn

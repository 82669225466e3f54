// What the types of its stacks add to a model that reads and writes tokens.
#pragma once

#include <type_traits>
#include <utility>

#include "maskattn/models/encoder.hpp"

namespace maskattn::detail {

/// A language model has only the first.
template <Backend B>
using StackTypes = std::pair<StackType<B>, StackType<B>>;

/// `Core` is `Seq2SeqOn`, `CmlmOn` or `LanguageModelOn`.
template <class Core, class First, class Second = First>
class WithStacks : public Core {
  using B = typename Core::backend_type;

 public:
  static constexpr bool fixed_decoder = !std::is_same_v<Second, AnyStack>;

  WithStacks(const ModelConfig& config, InitialWeights weights, const SublayerRegistry<B>& known = default_sublayers())
      : Core(config, weights, {First::template type<B>(), Second::template type<B>()}, known) {}

  static SublayerRegistry<B> default_sublayers() { return default_registry<B, First, Second>(); }

  /// The config that a model made from `config` would report.
  static ModelConfig resolved(const ModelConfig& config, const SublayerTable& known = default_sublayers()) {
    return resolve_model(Core::objective, config, First::template type<B>().infos, Second::template type<B>().infos,
                         known)
        .config;
  }
};

/// A model whose decoder is a `Stack`.
template <class Model>
concept HasFixedDecoder = Model::fixed_decoder;

/// The library's own models specialise this with their `Core`, so that what is compiled for one serves every stack. A
/// class that derives from one may replace its functions, and so stands for itself.
template <class Model>
struct FindCore : std::type_identity<Model> {};

template <class Model>
using CoreOf = typename FindCore<Model>::type;

}  // namespace maskattn::detail

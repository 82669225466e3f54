// What a stack needs of a sublayer, and the one type behind which it holds them all.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>

#include "maskattn/layers/flow.hpp"
#include "maskattn/layers/setup.hpp"

namespace maskattn {
namespace detail {

/// A mask or a layer is built from its setup, and from its own `Settings` if it has any.
template <class T, class B>
concept BuiltFromSetup = (!HasSettings<T> && std::constructible_from<T, const MaskSetup<B>&>) ||
                         std::constructible_from<T, const MaskSetup<B>&, const typename T::Settings&>;

template <class T, Backend B>
T construct(const MaskSetup<B>& setup, [[maybe_unused]] const std::string& name) {
  if constexpr (HasSettings<T>) {
    return T(setup, read_own_settings<typename T::Settings>(name, setup.config.sublayer_settings));
  } else {
    return T(setup);
  }
}

}  // namespace detail

/// `S::Layer<B>` is built from a `MaskSetup` and maps rows to rows of the same shape.
template <class S, class B = Cpu<float>>
concept Sublayer = requires(const typename S::template Layer<B>& layer, const Var<B>& x) {
  { S::template name<B>() } -> std::convertible_to<std::string>;
  requires detail::BuiltFromSetup<typename S::template Layer<B>, B>;
  { layer(Context<B>{}, x, Flow<B>{}) } -> std::same_as<Var<B>>;
};

/// Names a whole sublayer of your own without its backend, for a `Stack` or a registry. `Own<B>` has a `name()`, is
/// built from a `MaskSetup`, and is called with a context, the rows and their `Flow`. Like a mask, it may declare
/// `needs` and `Settings`.
template <template <Backend> class Own>
struct SublayerOf {
  template <Backend B>
  using Layer = Own<B>;

  template <Backend B>
  static std::string name() {
    return Own<B>::name();
  }
};

/// Any sublayer, behind one type. Copies are the same layer.
template <Backend B = Cpu<float>>
using AnySublayer = std::function<Var<B>(const Context<B>&, const Var<B>&, const Flow<B>&)>;

namespace detail {

/// One type for all layers, so that `AnySublayer` is instantiated once, and a layer need not be copyable.
template <Backend B>
struct ErasedSublayer {
  std::shared_ptr<const void> layer;
  Var<B> (*call)(const void*, const Context<B>&, const Var<B>&, const Flow<B>&);

  Var<B> operator()(const Context<B>& context, const Var<B>& x, const Flow<B>& flow) const {
    return call(layer.get(), context, x, flow);
  }
};

/// This is what compiles a sublayer, with its mask's kernels.
template <class S, Backend B>
AnySublayer<B> build_sublayer(const MaskSetup<B>& setup) {
  using Layer = typename S::template Layer<B>;
  const std::shared_ptr<const void> layer(new Layer(construct<Layer>(setup, S::template name<B>())));
  const auto call = [](const void* own, const Context<B>& context, const Var<B>& x, const Flow<B>& flow) -> Var<B> {
    return (*static_cast<const Layer*>(own))(context, x, flow);
  };
  return ErasedSublayer<B>{layer, call};
}

template <Backend B>
using SublayerBuilder = AnySublayer<B> (*)(const MaskSetup<B>&);

/// The library's own sublayers offer `info`, as they pass on what their masks or parts declare.
template <class S, Backend B>
SublayerInfo info_of() {
  if constexpr (requires { S::template info<B>(); }) {
    SublayerInfo info = S::template info<B>();
    info.name = S::template name<B>();
    return info;
  } else {
    return declared_by<typename S::template Layer<B>>(S::template name<B>());
  }
}

}  // namespace detail
}  // namespace maskattn

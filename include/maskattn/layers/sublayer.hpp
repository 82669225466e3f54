// What a stack needs of a sublayer, and a table that builds sublayers from their names.
#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <string>

#include "maskattn/layers/mask_attention.hpp"
#include "maskattn/layers/names.hpp"

namespace maskattn {

/// `S::Layer<B>` is built from a `MaskSetup` and maps rows to rows of the same shape.
template <class S, class B = Cpu<float>>
concept Sublayer = requires(const typename S::template Layer<B>& layer, const Var<B>& x) {
  { S::template name<B>() } -> std::convertible_to<std::string>;
  requires std::constructible_from<typename S::template Layer<B>, const MaskSetup<B>&>;
  { layer(Context<B>{}, x, Flow<B>{}) } -> std::same_as<Var<B>>;
};

/// Any sublayer, behind one type.
template <Backend B = Cpu<float>>
using AnySublayer = std::function<Var<B>(const Context<B>&, const Var<B>&, const Flow<B>&)>;

/// The sublayers that an `AnyStack` can name. `add` is what compiles one, so a program can spread them over its files.
template <Backend B = Cpu<float>>
class SublayerRegistry {
 public:
  /// san, ffn, dman, sman:4 and cross.
  static SublayerRegistry standard() {
    SublayerRegistry registry;
    registry.template add<SAN, FFN, DMAN, SMAN<4>, Cross>();
    return registry;
  }

  template <Sublayer<B>... S>
  void add() {
    ((builders_[detail::split_names(S::template name<B>()).front()] = &build<S>), ...);
  }

  /// Throws unless every name of a list such as "dman,san,ffn" is known.
  void check(const std::string& list) const {
    for (const std::string& name : detail::split_names(list)) {
      if (builders_.contains(name)) continue;
      detail::Names known;
      for (const auto& entry : builders_) known.push_back(entry.first);
      detail::fail("stack: there is no sublayer '", name, "'; the known ones are ", detail::join_names(known));
    }
  }

  AnySublayer<B> make(const std::string& name, const MaskSetup<B>& setup) const {
    check(name);
    return builders_.at(name)(setup);
  }

 private:
  template <class S>
  static AnySublayer<B> build(const MaskSetup<B>& setup) {
    return typename S::template Layer<B>(setup);
  }

  std::map<std::string, AnySublayer<B> (*)(const MaskSetup<B>&)> builders_;
};

}  // namespace maskattn

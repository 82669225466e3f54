// Builds sublayers from their names.
#pragma once

#include <map>
#include <string>

#include "maskattn/layers/ccan.hpp"
#include "maskattn/layers/fading_masks.hpp"
#include "maskattn/layers/gaussian.hpp"
#include "maskattn/layers/mask_attention.hpp"
#include "maskattn/layers/offset_masks.hpp"
#include "maskattn/layers/sublayer_table.hpp"
#include "maskattn/layers/tree.hpp"

namespace maskattn {

template <Backend B = Cpu<float>>
class SublayerRegistry;

namespace detail {

template <Backend B>
SublayerRegistry<B> standard_registry() {
  SublayerRegistry<B> registry;
  registry.template add<SAN, FFN, DMAN, Cross, MaskAttention<AnyBand>, HalfSMAN, RootSMAN>();
  registry.template add<GaussianSAN<>, GaussianSAN<GaussianWindow::layer>, GaussianSAN<GaussianWindow::fixed>>();
  registry.template add<CCAN, ALiBi, T5Bias, MaskAttention<AnyTreeBand>, TreeDMAN, FadingDMAN, ForgettingSAN>();
  return registry;
}

}  // namespace detail

/// The sublayers that an `AnyStack` can name. `add` is what compiles one, so a program can spread them over its files.
template <Backend B>
class SublayerRegistry : public SublayerTable {
 public:
  /// What the program can name: san, ffn, alibi, t5, forget, cross, ccan, and every kind of dman, sman, gaussian and
  /// tree.
  static SublayerRegistry standard() { return detail::standard_registry<B>(); }

  /// A name that ends in ":N" stands for any whole number there, which its mask finds in `MaskSetup::number`.
  template <Sublayer<B>... S>
  void add() {
    (add(detail::info_of<S, B>(), &detail::build_sublayer<S, B>), ...);
  }

  /// The name "a@3/b" is `FirstLayers<3, A, B>`, "a%3/b" is `EveryNth<3, A, B>`, and "+a" is `Grafted<A>`.
  AnySublayer<B> make(const std::string& name, MaskSetup<B> setup) const {
    check(name);
    std::string plain = detail::ungrafted(name);
    while (const auto choice = detail::DepthChoice::parse(plain)) plain = choice->at(setup.depth);
    const auto [known, number] = find(plain);
    setup.number = number;
    setup.grafted = detail::is_grafted(name);
    return builders_.at(known)(setup);
  }

 private:
  void add(const detail::SublayerInfo& info, detail::SublayerBuilder<B> builder) {
    detail::require(builders_.emplace(insert(info), builder).first->second == builder,
                    "SublayerRegistry: two sublayers are named '", info.name,
                    "'; give each mask a `static std::string name()`");
  }

  std::map<std::string, detail::SublayerBuilder<B>> builders_;
};

}  // namespace maskattn

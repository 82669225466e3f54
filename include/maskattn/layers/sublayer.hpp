// What a stack needs of a sublayer, and a table that builds sublayers from their names.
#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "maskattn/layers/ccan.hpp"
#include "maskattn/layers/gaussian.hpp"
#include "maskattn/layers/mask_attention.hpp"
#include "maskattn/layers/names.hpp"
#include "maskattn/layers/offset_masks.hpp"
#include "maskattn/layers/tree.hpp"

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
  /// What the program can name: san, ffn, dman, alibi, t5, cross, ccan, and every kind of sman, gaussian and tree.
  static SublayerRegistry standard() {
    SublayerRegistry registry;
    registry.template add<SAN, FFN, DMAN, Cross, MaskAttention<AnyBand>, HalfSMAN, RootSMAN>();
    registry.template add<GaussianSAN<>, GaussianSAN<GaussianWindow::layer>, GaussianSAN<GaussianWindow::fixed>>();
    registry.template add<CCAN, ALiBi, T5Bias, MaskAttention<AnyTreeBand>, TreeDMAN>();
    return registry;
  }

  /// A name that ends in ":N" stands for any whole number there, which its mask finds in `MaskSetup::number`.
  template <Sublayer<B>... S>
  void add() {
    (insert(S::template name<B>(), &build<S>), ...);
  }

  /// Throws unless every name of a list such as "dman,san,ffn" is known.
  void check(const std::string& list) const {
    for (const std::string& name : detail::split_stack(list)) find(detail::ungrafted(name), 0);
  }

  /// The name "a@3/b" is `FirstLayers<3, A, B>`, and "+a" is `Grafted<A>`.
  AnySublayer<B> make(const std::string& name, MaskSetup<B> setup) const {
    const auto [builder, number] = find(detail::ungrafted(name), setup.depth);
    setup.number = number;
    setup.grafted = detail::is_grafted(name);
    return builder(setup);
  }

 private:
  using Builder = AnySublayer<B> (*)(const MaskSetup<B>&);

  void insert(const std::string& name, Builder builder) {
    const detail::Names parsed = detail::split_names(name);
    detail::require(detail::split_stack(name) == detail::Names{parsed.front()} && name.find('@') == std::string::npos,
                    "SublayerRegistry: the name '", name, "' would be read as several sublayers; add each by itself");
    detail::require(builders_.emplace(parsed.front(), builder).first->second == builder,
                    "SublayerRegistry: two sublayers are named '", name,
                    "'; give each mask a `static std::string name()`");
  }

  /// Both sides of a choice must be known, whichever the depth takes.
  std::pair<Builder, Index> find(const std::string& name, Index depth) const {
    if (const auto choice = detail::DepthChoice::parse(name)) {
      const auto lower = find(choice->lower, depth);
      const auto upper = find(choice->upper, depth);
      return depth < choice->count ? lower : upper;
    }
    if (builders_.contains(name) && !name.ends_with(":n")) return {builders_.at(name), 0};
    const std::size_t digits = name.rfind(':') + 1;
    const auto family = builders_.find(name.substr(0, digits) + 'n');
    const auto number = detail::whole_number(name.substr(digits));
    if (digits > 0 && family != builders_.end() && number) return {family->second, *number};
    detail::Names known;
    for (const auto& entry : builders_) known.push_back(entry.first);
    detail::fail("stack: there is no sublayer '", name, "'; the known ones are ", detail::join_names(known));
  }

  template <class S>
  static AnySublayer<B> build(const MaskSetup<B>& setup) {
    return typename S::template Layer<B>(setup);
  }

  std::map<std::string, Builder> builders_;
};

}  // namespace maskattn

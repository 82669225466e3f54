// What a stack needs of a sublayer, and a table that builds sublayers from their names.
#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <string>
#include <utility>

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
  /// san, ffn, dman, sman:N and cross.
  static SublayerRegistry standard() {
    SublayerRegistry registry;
    registry.template add<SAN, FFN, DMAN, MaskAttention<AnyBand>, Cross>();
    return registry;
  }

  /// A name that ends in ":N" stands for any whole number there, which its mask finds in `MaskSetup::number`.
  template <Sublayer<B>... S>
  void add() {
    (insert(S::template name<B>(), &build<S>), ...);
  }

  /// Throws unless every name of a list such as "dman,san,ffn" is known.
  void check(const std::string& list) const {
    for (const std::string& name : detail::split_names(list)) find(name);
  }

  AnySublayer<B> make(const std::string& name, MaskSetup<B> setup) const {
    const auto [builder, number] = find(name);
    setup.number = number;
    return builder(setup);
  }

 private:
  using Builder = AnySublayer<B> (*)(const MaskSetup<B>&);

  void insert(const std::string& name, Builder builder) {
    const detail::Names parsed = detail::split_names(name);
    detail::require(parsed.size() == 1, "SublayerRegistry: the name '", name, "' holds a comma");
    detail::require(builders_.emplace(parsed.front(), builder).first->second == builder,
                    "SublayerRegistry: two sublayers are named '", name,
                    "'; give each mask a `static std::string name()`");
  }

  std::pair<Builder, Index> find(const std::string& name) const {
    if (builders_.contains(name) && !name.ends_with(":n")) return {builders_.at(name), 0};
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    const auto family = builders_.find(name.substr(0, digits) + 'n');
    if (family != builders_.end() && family->first.ends_with(":n") && digits < name.size() &&
        name.size() - digits < 10) {
      return {family->second, std::stol(name.substr(digits))};
    }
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

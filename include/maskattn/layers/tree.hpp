// Sublayers that follow a sentence's syntax, through `Flow::distances`.
#pragma once

#include <string>

#include "maskattn/layers/mask_attention.hpp"
#include "maskattn/mask/data.hpp"

namespace maskattn {

template <Index Radius>
struct TreeBanded {
  static_assert(Radius >= 0, "TreeSMAN's radius must not be negative");

  template <class B>
  struct Mask {
    static std::string name() { return "tree:" + std::to_string(Radius); }
    static constexpr SublayerNeeds needs{.tree = true};
    auto operator()(const MaskInput<B>& in) const { return mask::tree(in.distances(), Radius); }
  };
};

/// `TreeBanded` with its radius from the stack's text, such as "tree:3".
template <Backend B>
struct AnyTreeBand {
  static std::string name() { return "tree:N"; }
  static constexpr SublayerNeeds needs{.tree = true};
  Index radius;
  explicit AnyTreeBand(const MaskSetup<B>& setup) : radius(setup.number) {}
  auto operator()(const MaskInput<B>& in) const { return mask::tree(in.distances(), radius); }
};

/// DMAN with R[min(distance, reach)] added inside its sigmoid. R starts at zero, so this starts as DMAN.
template <Backend B>
class LearnedTreeMask : DynamicMask<B> {
 public:
  static std::string name() { return "tree:learned"; }
  static constexpr SublayerNeeds needs{.tree = true, .in_decoder = "dman"};

  explicit LearnedTreeMask(const MaskSetup<B>& setup)
      : DynamicMask<B>(setup), r_(setup.parameter("distance", {setup.config.reach + 1}, init::constant(0))) {}

  auto operator()(const MaskInput<B>& in) const {
    return mask::learned_tree(this->by_query(in), this->by_offset(in), this->by_head(in), in(r_), in.distances());
  }

 private:
  Parameter<B> r_;
};

template <Index Radius>
using TreeSMAN = MaskAttention<TreeBanded<Radius>::template Mask>;
using TreeDMAN = MaskAttention<LearnedTreeMask>;

}  // namespace maskattn

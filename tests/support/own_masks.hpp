// A user's mask that needs a tree, and has a setting of each type.
#pragma once

#include <array>
#include <maskattn/layers/mask_attention.hpp>
#include <string>
#include <string_view>

namespace support {

using namespace maskattn;

enum class Fade { linear, square };
constexpr auto names(Fade /*tag*/) { return std::to_array<std::string_view>({"linear", "square"}); }

template <Backend B>
struct Kin {
  static std::string name() { return "kin"; }
  static constexpr SublayerNeeds needs{.tree = true, .in_decoder = "alibi"};

  struct Settings {
    double start = 0.5;
    Index radius = 2;
    bool frozen = false;
    Fade fade = Fade::linear;

    static void describe(auto& self, auto&& visit) {
      visit(self.start, Setting{"start", "each head's first slope", 0, 10});
      visit(self.radius, Setting{"radius", "in steps through the tree", 1, 9});
      visit(self.frozen, Setting{"frozen", "the slopes are not learned"});
      visit(self.fade, Setting{"fade", "square squares the first slope"});
    }
  };

  Index radius;
  Parameter<B> slope;

  Kin(const MaskSetup<B>& setup, const Settings& own)
      : radius(own.radius),
        slope(setup.parameter("slope", {setup.heads},
                              init::constant(own.fade == Fade::square ? own.start * own.start : own.start))) {
    if (own.frozen) slope.freeze();
  }

  auto operator()(const MaskInput<B>& in) const {
    return (per_pair(in.distances()) <= radius) * exp(-per_head(in(slope)) * abs(pos::offset));
  }
};

}  // namespace support

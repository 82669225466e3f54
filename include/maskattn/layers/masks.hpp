// The masks of the Mask Attention Networks paper (Fan et al. 2021), each as its parameters and one formula.
#pragma once

#include <string>

#include "maskattn/layers/flow.hpp"
#include "maskattn/layers/setup.hpp"
#include "maskattn/mask/soft.hpp"
#include "maskattn/ops/matmul.hpp"

namespace maskattn {

// A mask without parameters needs no constructor. `name` is what a saved model and `AnyStack` call the sublayer.

template <Backend B>
struct FullMask {
  static std::string name() { return "san"; }
  auto operator()(const MaskInput<B>& /*in*/) const { return mask::full; }
};

template <Backend B>
struct DiagonalMask {
  static std::string name() { return "diagonal"; }
  auto operator()(const MaskInput<B>& /*in*/) const { return mask::diagonal; }
};

template <Index Radius>
struct Banded {
  static_assert(Radius >= 0, "SMAN's radius must not be negative");

  template <class B>
  struct Mask {
    static std::string name() { return "sman:" + std::to_string(Radius); }
    static constexpr bool is_band = true;
    auto operator()(const MaskInput<B>& /*in*/) const { return mask::band(Radius); }
  };
};

/// `Banded` with its radius from the stack's text, such as "sman:4".
template <Backend B>
struct AnyBand {
  static std::string name() { return "sman:N"; }
  static constexpr bool is_band = true;
  Index radius;
  explicit AnyBand(const MaskSetup<B>& setup) : radius(setup.number) {}
  auto operator()(const MaskInput<B>& /*in*/) const { return mask::band(radius); }
};

template <Backend B>
struct HalfLengthMask {
  static std::string name() { return "sman:half"; }
  auto operator()(const MaskInput<B>& /*in*/) const { return mask::half_length; }
};

template <Backend B>
struct RootLengthMask {
  static std::string name() { return "sman:root"; }
  auto operator()(const MaskInput<B>& /*in*/) const { return mask::root_length; }
};

/// M[t, s] = sigmoid(x_t . w + P[t - s] + U[h]), with P[0] held at zero.
template <Backend B>
class DynamicMask {
 public:
  static std::string name() { return "dman"; }

  explicit DynamicMask(const MaskSetup<B>& setup) : DynamicMask(setup, setup.config.reach) {}

  auto operator()(const MaskInput<B>& in) const { return mask::dynamic(by_query(in), by_offset(in), by_head(in)); }

 protected:
  Var<B> by_query(const MaskInput<B>& in) const { return matmul(in.x, in(w_)); }
  Var<B> by_offset(const MaskInput<B>& in) const { return off_centre_ * in(p_); }
  Var<B> by_head(const MaskInput<B>& in) const { return in(u_); }

 private:
  DynamicMask(const MaskSetup<B>& setup, Index reach)
      : w_(setup.parameter("query", {setup.dim}, init::xavier())),
        p_(setup.parameter("offset", {2 * reach + 1},
                           [reach](const Rng& rng, const Shape&, Index i) { return i == reach ? 0 : rng.normal(i); })),
        u_(setup.parameter("head", {setup.heads}, init::normal())),
        off_centre_(Tensor<B>::generate(p_.shape(), [reach](Index i) { return i != reach; })) {}

  Parameter<B> w_;
  Parameter<B> p_;
  Parameter<B> u_;
  Tensor<B> off_centre_;
};

}  // namespace maskattn

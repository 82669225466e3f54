// A block as a list of sublayers: a type when the list is known at compile time, names when it is not.
#pragma once

#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "maskattn/layers/sublayer.hpp"

namespace maskattn {

namespace detail {

template <template <class> class Layer>
struct AwaitsBackend;

template <class S>
concept NamesLayer = requires { typename AwaitsBackend<S::template Layer>; };

template <class S>
concept ChoosesByDepth = requires { S::lower_blocks; };

}  // namespace detail

/// The sublayer `Lower` in the first `Count` blocks and `Upper` in the rest, as in
/// `Stack<FirstLayers<3, GaussianSAN<>, SAN>, FFN>`. It adds nothing to their parameters' names.
template <Index Count, class Lower, class Upper>
struct FirstLayers {
  static_assert(Count >= 0, "FirstLayers' count must not be negative");
  static_assert(detail::NamesLayer<Lower> && detail::NamesLayer<Upper>,
                "FirstLayers takes sublayers such as SAN or FFN; wrap a mask in MaskAttention<...>");
  static_assert(!detail::ChoosesByDepth<Lower>, "nest FirstLayers in its last argument only");

  static constexpr Index lower_blocks = Count;

  template <Backend B>
  static std::string name() {
    return detail::DepthChoice{Lower::template name<B>(), Count, Upper::template name<B>()}.text();
  }

  template <Backend B>
  class Layer {
   public:
    explicit Layer(const MaskSetup<B>& setup)
        : chosen_(setup.depth < Count ? Either(std::in_place_index<0>, setup) : Either(std::in_place_index<1>, setup)) {
    }

    Var<B> operator()(const Context<B>& context, const Var<B>& x, const Flow<B>& flow) const {
      return std::visit([&](const auto& layer) { return layer(context, x, flow); }, chosen_);
    }

   private:
    using Either = std::variant<typename Lower::template Layer<B>, typename Upper::template Layer<B>>;

    Either chosen_;
  };
};

/// A sublayer that starts as the identity, so that it can join a trained model without changing what that computes.
template <class S>
struct Grafted {
  static_assert(detail::NamesLayer<S>, "Grafted takes a sublayer such as DMAN; wrap a mask in MaskAttention<...>");

  template <Backend B>
  static std::string name() {
    return '+' + S::template name<B>();
  }

  template <Backend B>
  struct Layer : S::template Layer<B> {
    explicit Layer(const MaskSetup<B>& setup) : S::template Layer<B>(marked(setup)) {}

    static MaskSetup<B> marked(MaskSetup<B> setup) {
      setup.grafted = true;
      return setup;
    }
  };
};

/// One block, as in `Stack<DMAN, SAN, FFN>`. It is a flat tuple, and a model repeats it a run-time number of times, so
/// compile time does not grow with depth. Sublayer i names its parameters `i.` and so on.
template <class... Sublayers>
struct Stack {
  static_assert(sizeof...(Sublayers) > 0 && (detail::NamesLayer<Sublayers> && ...),
                "Stack takes sublayers such as SAN or FFN; wrap a mask in MaskAttention<...>");

  /// The sublayers' names. `wanted` is what a config asks for, which only `AnyStack` can follow.
  template <Backend B>
  static std::vector<std::string> names(const detail::Names& /*wanted*/) {
    return detail::split_names(detail::join_names({Sublayers::template name<B>()...}));
  }

// GCC 12 overlooks that a stack is local to a file if its mask is a template in an unnamed namespace.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif
  template <Backend B>
  class Block {
   public:
    explicit Block(const MaskSetup<B>& setup, const detail::Names& /*names*/ = {},
                   const SublayerRegistry<B>& /*known*/ = {})
        : Block(setup, std::index_sequence_for<Sublayers...>{}) {}

    Var<B> operator()(const Context<B>& context, Var<B> x, const Flow<B>& flow) const {
      std::apply([&](const auto&... layer) { ((x = layer(context, x, flow)), ...); }, layers_);
      return x;
    }

   private:
    template <std::size_t... I>
    Block(const MaskSetup<B>& setup, std::index_sequence<I...> /*places*/)
        : layers_{typename Sublayers::template Layer<B>(setup / std::to_string(I))...} {}

    std::tuple<typename Sublayers::template Layer<B>...> layers_;
  };
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
};

/// The same, listed by `ModelConfig::stack` at run time. It has the matching `Stack`'s tensor names and gives its bits.
struct AnyStack {
  template <Backend B>
  static std::vector<std::string> names(const detail::Names& wanted) {
    return wanted;
  }

  template <Backend B>
  class Block {
   public:
    Block(const MaskSetup<B>& setup, const detail::Names& names, const SublayerRegistry<B>& known) {
      for (const std::string& name : names) layers_.push_back(known.make(name, setup / std::to_string(layers_.size())));
    }

    Var<B> operator()(const Context<B>& context, Var<B> x, const Flow<B>& flow) const {
      for (const AnySublayer<B>& layer : layers_) x = layer(context, x, flow);
      return x;
    }

   private:
    std::vector<AnySublayer<B>> layers_;
  };
};

namespace detail {

/// The standard sublayers if any of the stacks needs a registry. Otherwise none, so that none is compiled.
template <Backend B, class... Stacks>
SublayerRegistry<B> default_registry() {
  if constexpr ((std::same_as<Stacks, AnyStack> || ...)) {
    return SublayerRegistry<B>::standard();
  } else {
    return {};
  }
}

}  // namespace detail
}  // namespace maskattn

// A block as a list of sublayers: a type when the list is known at compile time, names when it is not.
#pragma once

#include <string>
#include <vector>

#include "maskattn/layers/registry.hpp"
#include "maskattn/layers/sublayer.hpp"

namespace maskattn {

namespace detail {

template <template <class> class Layer>
struct AwaitsBackend;

template <class S>
concept NamesLayer = requires { typename AwaitsBackend<S::template Layer>; };

template <class S>
concept ChoosesByDepth = requires { S::lower_blocks; };

/// A `DepthChoice` as a type.
template <Index Count, class Lower, class Upper, bool Periodic>
struct ByDepth {
  static_assert(NamesLayer<Lower> && NamesLayer<Upper>,
                "FirstLayers and EveryNth take sublayers such as SAN or FFN; wrap a mask in MaskAttention<...>");
  static_assert(!ChoosesByDepth<Lower>, "nest FirstLayers in its last argument only, and EveryNth too");

  static constexpr Index lower_blocks = Count;

  template <Backend B>
  static std::string name() {
    return DepthChoice{Lower::template name<B>(), Count, Upper::template name<B>(), Periodic}.text();
  }

  template <Backend B>
  static SublayerInfo info() {
    SublayerInfo both = info_of<Lower, B>();
    both.include(info_of<Upper, B>());
    return both;
  }

  template <Backend B>
  struct Layer : AnySublayer<B> {
    explicit Layer(const MaskSetup<B>& setup)
        : AnySublayer<B>(DepthChoice::takes_lower(setup.depth, Count, Periodic) ? build_sublayer<Lower, B>(setup)
                                                                                : build_sublayer<Upper, B>(setup)) {}
  };
};

}  // namespace detail

/// The sublayer `Lower` in the first `Count` blocks and `Upper` in the rest, as in
/// `Stack<FirstLayers<3, GaussianSAN<>, SAN>, FFN>`. It adds nothing to their parameters' names.
template <Index Count, class Lower, class Upper>
struct FirstLayers : detail::ByDepth<Count, Lower, Upper, false> {
  static_assert(Count >= 0, "FirstLayers' count must not be negative");
};

/// The same with `First` in blocks 0, N, 2 N and so on. ModernBERT is `Stack<EveryNth<3, SAN, SMAN<64>>, FFN>`.
template <Index N, class First, class Others>
struct EveryNth : detail::ByDepth<N, First, Others, true> {
  static_assert(N > 0, "EveryNth's N must be above 0");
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
  static detail::SublayerInfo info() {
    return detail::info_of<S, B>();
  }

  template <Backend B>
  struct Layer : AnySublayer<B> {
    explicit Layer(const MaskSetup<B>& setup) : AnySublayer<B>(build(setup)) {}

    static AnySublayer<B> build(MaskSetup<B> setup) {
      setup.grafted = true;
      return detail::build_sublayer<S, B>(setup);
    }
  };
};

namespace detail {

/// A stack's type as a value, so that the models are compiled once for all stacks. That of `AnyStack` is empty.
template <Backend B>
struct StackType {
  std::vector<SublayerInfo> infos{};
  std::vector<SublayerBuilder<B>> builders{};
};

/// Sublayer i names its parameters `i.` and so on.
template <Backend B>
class Block {
 public:
  /// Of `type`, or if that is empty, of the sublayers that `stack` names.
  Block(const MaskSetup<B>& setup, const StackType<B>& type, const std::string& stack = {},
        const SublayerRegistry<B>& known = {}) {
    const auto next = [&] { return setup / std::to_string(layers_.size()); };
    for (const SublayerBuilder<B> build : type.builders) layers_.push_back(build(next()));
    if (!type.builders.empty()) return;
    for (const std::string& name : split_names(stack)) layers_.push_back(known.make(name, next()));
  }

  Var<B> operator()(const Context<B>& context, Var<B> x, const Flow<B>& flow) const {
    for (const AnySublayer<B>& layer : layers_) x = layer(context, x, flow);
    return x;
  }

 private:
  std::vector<AnySublayer<B>> layers_;
};

}  // namespace detail

/// One block, as in `Stack<DMAN, SAN, FFN>`. A model repeats it a run-time number of times, so compile time does not
/// grow with depth.
template <class... Sublayers>
struct Stack {
  static_assert(sizeof...(Sublayers) > 0 && (detail::NamesLayer<Sublayers> && ...),
                "Stack takes sublayers such as SAN or FFN; wrap a mask in MaskAttention<...>");

  template <Backend B>
  static detail::StackType<B> type() {
    return {{detail::info_of<Sublayers, B>()...}, {&detail::build_sublayer<Sublayers, B>...}};
  }

  /// One block by itself.
  template <Backend B>
  struct Block : detail::Block<B> {
    explicit Block(const MaskSetup<B>& setup) : detail::Block<B>(setup, type<B>()) {}
  };
};

/// The same, listed by `ModelConfig::stack` at run time. It has the matching `Stack`'s tensor names and gives its bits.
struct AnyStack {
  template <Backend B>
  static detail::StackType<B> type() {
    return {};
  }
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

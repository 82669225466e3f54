// A hard window on any sublayer, which lets it run frame by frame in constant time and memory.
#pragma once

#include <string>

#include "maskattn/layers/stack.hpp"

namespace maskattn {
namespace detail {

template <Index Size, class Layer>
struct InWindow {
  static_assert(!std::same_as<Layer, Layer>,
                "only a MaskAttention has a mask to put a window on; wrap those one by one");
  static constexpr bool adapts = false;
  using type = Layer;
};

template <Index Size, class Mask, Role R, Backend B, Index Window>
struct InWindow<Size, MaskAttentionLayer<Mask, R, B, Window>> {
  /// A window means nothing where a row sees only itself, or only another sequence.
  static constexpr bool stays = Pointwise<Mask, R, B> || R == Role::cross || (0 < Window && Window < Size);
  static constexpr bool adapts = requires(const Mask& mask, const MaskInput<B>& in) { mask.in_window(in, Size); };
  using type = MaskAttentionLayer<Mask, R, B, (stays ? Window : Size)>;
};

template <Index Size, class S>
struct WindowedSublayer {
  template <Backend B>
  using Layer = typename InWindow<Size, typename S::template Layer<B>>::type;

  template <Backend B>
  static std::string name() {
    constexpr bool unchanged = std::same_as<Layer<B>, typename S::template Layer<B>>;
    return (unchanged ? "" : concat("window", Size, ':')) + S::template name<B>();
  }

  /// A mask with a form for windows takes the window for the sentence.
  template <Backend B>
  static SublayerInfo info() {
    SublayerInfo declared = info_of<S, B>();
    if (InWindow<Size, typename S::template Layer<B>>::adapts) declared.needs.whole_sentence = false;
    return declared;
  }
};

template <Index Size, class S>
struct AddWindow {
  static_assert(Size >= 1, "a window must hold at least the query's own position");
  static_assert(NamesLayer<S>, "Windowed takes a Stack, or a sublayer such as DMAN; wrap a mask in MaskAttention<...>");
  using type = WindowedSublayer<Size, S>;
};

template <Index Size, class... Sublayers>
struct AddWindow<Size, Stack<Sublayers...>> {
  using type = Stack<typename AddWindow<Size, Sublayers>::type...>;
};

template <Index Size, Index Count, class Lower, class Upper>
struct AddWindow<Size, FirstLayers<Count, Lower, Upper>> {
  using type = FirstLayers<Count, typename AddWindow<Size, Lower>::type, typename AddWindow<Size, Upper>::type>;
};

template <Index Size, Index N, class First, class Others>
struct AddWindow<Size, EveryNth<N, First, Others>> {
  using type = EveryNth<N, typename AddWindow<Size, First>::type, typename AddWindow<Size, Others>::type>;
};

}  // namespace detail

/// `S` with its mask times `mask::sliding_window(Size)`: a query sees itself and the `Size - 1` rows before it.
/// `S` is a sublayer or a whole `Stack`. Parameters keep their names, and `FFN` and `Cross` stay as they are.
template <Index Size, class S>
using Windowed = typename detail::AddWindow<Size, S>::type;

}  // namespace maskattn

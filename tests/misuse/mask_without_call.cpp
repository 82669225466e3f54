// only error: a mask needs `auto operator()(const MaskInput<B>& in) const`
#include <maskattn/layers.hpp>
using namespace maskattn;

template <Backend B>
struct Near {
  auto operator()(const MaskInput<B>& /*in*/) { return mask::band(2); }  // not const
};

Encoder<Stack<MaskAttention<Near>>> encoder({}, Rng(1));

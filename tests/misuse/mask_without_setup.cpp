// only error: a mask with members needs a MaskSetup<B> constructor
#include <maskattn/layers.hpp>
using namespace maskattn;

template <Backend B>
struct Near {
  Index radius = 2;
  auto operator()(const MaskInput<B>& /*in*/) const { return mask::band(radius); }
};

Encoder<Stack<MaskAttention<Near>>> encoder({}, Rng(1));

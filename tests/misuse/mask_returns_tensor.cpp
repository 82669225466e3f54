// only error: a mask must return a formula of pos:: and per_ leaves
#include <maskattn/layers.hpp>
using namespace maskattn;

template <Backend B>
struct Gate {
  auto operator()(const MaskInput<B>& in) const { return sigmoid(in.x); }
};

Encoder<Stack<MaskAttention<Gate>>> encoder({}, Rng(1));

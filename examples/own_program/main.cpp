// The whole maskattn program with one more sublayer: try `own_program train --stack decay,san,ffn ...`.
#include <maskattn/program.hpp>

using namespace maskattn;

/// Keys fade with distance, at a rate that each head learns.
template <Backend B>
struct Decay {
  static std::string name() { return "decay"; }
  Parameter<B> slope;
  explicit Decay(MaskSetup<B> setup) : slope(setup.parameter("slope", {setup.heads}, init::constant(0.5))) {}
  auto operator()(const MaskInput<B>& in) const { return exp(-per_head(in(slope)) * abs(pos::offset)); }
};

int main(int argc, char** argv) {
  auto sublayers = SublayerRegistry<>::standard();
  sublayers.add<MaskAttention<Decay>>();
  return run_program(argc, argv, sublayers);
}

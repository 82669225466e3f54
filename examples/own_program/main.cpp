// The whole maskattn program with one more sublayer: try `own_program train --stack decay,san,ffn ...`.
#include <maskattn/program.hpp>

using namespace maskattn;

/// Keys fade with distance, at a rate that each head learns.
template <Backend B>
struct Decay {
  static std::string name() { return "decay"; }

  /// `--set decay.start=0.1` changes it, and the model's config.json keeps it.
  struct Settings {
    double start = 0.5;
    static void describe(auto& self, auto&& visit) {
      visit(self.start, Setting{"start", "each head's first rate", 0, 10});
    }
  };

  Parameter<B> slope;
  Decay(MaskSetup<B> setup, const Settings& settings)
      : slope(setup.parameter("slope", {setup.heads}, init::constant(settings.start))) {}
  auto operator()(const MaskInput<B>& in) const { return exp(-per_head(in(slope)) * abs(pos::offset)); }
};

int main(int argc, char** argv) {
  auto sublayers = SublayerRegistry<>::standard();
  sublayers.add<MaskAttention<Decay>>();
  return run_program(argc, argv, sublayers);
}

// --device cpu
#include <maskattn/maskattn.hpp>

#include "engine.hpp"

namespace cli {

using namespace maskattn;

/// What `--stack` can name. They have a file to themselves, which halves the wait for this one.
SublayerRegistry<> cpu_sublayers();

std::unique_ptr<Engine> cpu_engine() { return std::make_unique<EngineOn<Cpu<float>>>(cpu_sublayers()); }

void check_stacks(const ModelConfig& config) {
  const ModelConfig model = AnySeq2Seq<>::resolved(config);
  const SublayerRegistry<> known = cpu_sublayers();
  known.check(model.stack);
  known.check(model.decoder_stack);
}

}  // namespace cli

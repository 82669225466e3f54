// What the backend asks of the GPU, by the emulator's counts: waits, memory and tiles.
#include <emulator.hpp>

#include "conformance/attention_problems.hpp"
#include "conformance/cuda/precisions.hpp"

using namespace conformance;
using emulator::counters;
using emulator::Counters;

namespace {

struct Cost {
  std::size_t products;  ///< On tensor cores.
  std::size_t bytes;     ///< At the peak, with the inputs and results.
};

Cost cost_of(Mask mask, Index length, bool causal = false) {
  AttentionProblem p = self_attention(mask, {length}, 1);
  p.options.causal = causal;
  p.wanted.weights = false;
  const CudaScope scope({.precision = Precision::bf16});
  Cuda<float>::release_cached_memory();
  const Counters before = counters();
  scenarios_on<Cuda<float>>().attend.at(mask)(p);
  return {counters().tensor_core_products - before.tensor_core_products, counters().pool_bytes - before.pool_bytes};
}

}  // namespace

TEST_CASE("a training step waits only to read its loss and norm, and takes its memory from the pool") {
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    const CudaScope scope({.precision = precision});
    std::vector<Counters> after;
    scenarios_on<Cuda<float>>().train(
        {.steps = 7, .batch_tokens = 1000, .shard_tokens = 1000, .after_step = [&] { after.push_back(counters()); }});
    // By then the few tables of sequences that a thread keeps are all in use. The last step saves its weights.
    const Counters& start = after.at(4);
    const Counters& end = after.at(5);
    CHECK(end.downloads - start.downloads == 2);
    CHECK(end.host_waits - start.host_waits == 4);  // a download to ordinary memory, and the check after it
    CHECK(end.pool_growths == start.pool_growths);
    CHECK(end.live_bytes == start.live_bytes);
  }
}

TEST_CASE("attention visits only the tiles that its mask leaves visible") {
  const std::size_t per_tile = cost_of(Mask::full, 64).products;
  REQUIRE(per_tile > 0);
  CHECK(cost_of(Mask::full, 256).products == 16 * per_tile);
  CHECK(cost_of(Mask::full, 256, true).products == 10 * per_tile);
  // The band lies just below the diagonal and takes 2 n - 1 tiles. One key of the second tile adds n - 2.
  for (const Index n : {4, 40}) CHECK(cost_of(Mask::narrow, 64 * n).products == (3 * n - 3) * per_tile);
}

TEST_CASE("attention's memory grows with the length, not with its square") {
  const std::size_t shorter = cost_of(Mask::dman, 256).bytes;
  const std::size_t middle = cost_of(Mask::dman, 512).bytes;
  const std::size_t longer = cost_of(Mask::dman, 768).bytes;
  REQUIRE(middle > shorter);
  // A single float for each pair would bend the line by 512 KiB.
  CHECK(longer - middle < middle - shorter + 65536);
}

TEST_CASE("a mask with one leaf that varies by pair fits the 99 KiB of shared memory on the smaller GPUs") {
  const emulator::Scope scope({.shared_limit = 99 << 10});
  const auto attend = [](Mask mask) { scenarios_on<Cuda<float>>().attend.at(mask)(self_attention(mask, {3})); };
  CHECK_NOTHROW(attend(Mask::dense_bias));
  CHECK_NOTHROW(attend(Mask::mixed));
  CHECK_THROWS(attend(Mask::tabled));  // which has three
}

TEST_CASE("batches of one shape share the GPU's table of their sequences") {
  const auto table = [](const Sequences& sequences) {
    return detail::gpu::DeviceSequences::of(sequences).table().offsets;
  };
  const Index* first = table(Sequences::uniform(2, 5));
  CHECK(table({5, 5}) == first);
  CHECK(table({5, 4}) != first);
  CHECK(table({4, 4}) != first);
  CHECK(table(Sequences(std::vector{5, 5}, std::vector<Index>{1, 0})) != first);
}

// Sums over ranks on the emulator, whose other ranks mirror this one.
#include <maskattn/cuda.hpp>
#include <maskattn/maskattn.hpp>
#include <maskattn/nccl.hpp>

#include "support/numbers.hpp"
#include "support/ranks.hpp"
#include "support/small_model.hpp"

using namespace maskattn;

TEST_CASE("ranks on GPUs train as ranks on CPUs do") {
  const auto train = []<class B>(B /*backend*/, Ranks& ranks) {
    const ModelConfig config{.layers = 1, .dim = 8, .heads = 2, .ffn_dim = 8, .vocabulary = 17, .reach = 2};
    Seq2Seq<Stack<DMAN>, Stack<Cross, FFN>, B> model(config, Rng(1));
    const auto corpus = support::reversals(4, 3);
    Trainer(model, corpus, {.steps = 2, .rate = 0.1, .warmup = 0, .epsilon = 0.1, .bucket_size = 300}, {}, &ranks)
        .run();
    return support::all_weights(model);
  };
  support::MirrorRanks hosts;
  choose_gpu(hosts.place());
  NcclRanks gpus(hosts);
  CHECK(support::distance(train(Cuda<float>(), gpus), train(Cpu<float>(), hosts)) < 1e-5);
  CHECK_ERROR(train(Cuda<float>(), hosts), "a model on a GPU needs NcclRanks");
  CHECK_ERROR(train(Cpu<float>(), gpus), "a model on the CPU needs MpiRanks");
}

TEST_CASE("a sum on the GPU follows the work before it, and is there once it has finished") {
  support::MirrorRanks hosts;
  NcclRanks gpus(hosts);
  auto numbers = Tensor<Cuda<float>>::zeros({2});
  Cuda<float>::synchronize();
  numbers.assign(3);
  gpus.start_sum({numbers.mutable_view().data(), 2});
  gpus.finish_sums();
  numbers += 1;
  CHECK(numbers.to_vector() == std::vector<float>{7, 7});
}

TEST_CASE("a sum on the GPU waits no longer than the hosts' timeout") {
  struct Impatient : support::MirrorRanks {
    double timeout() const override { return 0; }
  } hosts;
  NcclRanks gpus(hosts);
  auto numbers = Tensor<Cuda<float>>::zeros({2});
  gpus.start_sum({numbers.mutable_view().data(), 2});
  CHECK_ERROR(gpus.finish_sums(), "NCCL: waited 0 s");
}

// All-reduce of gradients in GPU memory, with NCCL.
#pragma once

#include <nccl.h>

#include <chrono>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <type_traits>

#include "maskattn/backend/cuda/runtime.hpp"
#include "maskattn/distributed/ranks.hpp"

namespace maskattn {

/// Gives each rank of a machine a GPU of its own, unless the launcher has left it only one. Call it before any other
/// use of the GPU.
inline void choose_gpu(const RankPlace& place) {
  int count = 0;
  detail::gpu::check(cudaGetDeviceCount(&count), "looking for a GPU");
  if (count <= 1) return;
  detail::require(place.local_count <= count, "CUDA: this machine has ", place.local_count, " ranks but ", count,
                  " GPUs; each rank needs its own");
  detail::gpu::check(cudaSetDevice(place.local_rank), "choosing GPU ", place.local_rank);
}

/// All-reduces gradients on a separate stream, overlapped with the backward pass. All other communication goes through
/// `hosts`, such as `MpiRanks`.
class NcclRanks final : public Ranks {
 public:
  explicit NcclRanks(Ranks& hosts) : hosts_(hosts), watch_(&hosts, "NcclRanks: its hosts have been destroyed") {
    detail::gpu::device();
    cudaStream_t stream = nullptr;
    detail::gpu::check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating NCCL's stream");
    stream_.reset(stream);
    cudaEvent_t event = nullptr;
    detail::gpu::check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating NCCL's event");
    computed_.reset(event);

    ncclUniqueId id{};
    if (place().rank == 0) check(ncclGetUniqueId(&id), "starting");
    std::string bytes(reinterpret_cast<const char*>(&id), sizeof id);
    hosts.broadcast(bytes);
    std::memcpy(&id, bytes.data(), sizeof id);
    ncclComm_t all = nullptr;
    check(ncclCommInitRank(&all, place().count, id, place().rank), "connecting the GPUs");
    all_.reset(all);
  }

  RankPlace place() const override { return live_hosts().place(); }
  double timeout() const override { return live_hosts().timeout(); }
  void broadcast(std::string& bytes) override { live_hosts().broadcast(bytes); }
  void sum(std::span<double> values) override { live_hosts().sum(values); }
  void abort(int status) override { live_hosts().abort(status); }
  bool sums_on_gpu() const override { return true; }

  /// The sum follows all that the calling thread has queued.
  void start_sum(std::span<float> values) override {
    detail::gpu::check(cudaEventRecord(computed_.get(), detail::gpu::stream()), "handing gradients to NCCL");
    detail::gpu::check(cudaStreamWaitEvent(stream_.get(), computed_.get(), 0), "handing gradients to NCCL");
    check(ncclAllReduce(values.data(), values.data(), values.size(), ncclFloat, ncclSum, all_.get(), stream_.get()),
          "starting a sum");
  }

  void advance() override {}

  /// A stream whose peer has failed never finishes, so this also polls for NCCL's asynchronous errors.
  void finish_sums() override {
    const auto start = std::chrono::steady_clock::now();
    cudaError_t status = cudaSuccess;
    while ((status = cudaStreamQuery(stream_.get())) == cudaErrorNotReady) {
      (void)cudaGetLastError();  // so that no later check takes that for a failure
      ncclResult_t failure = ncclSuccess;
      check(ncclCommGetAsyncError(all_.get(), &failure), "waiting for the other ranks");
      check(failure, "waiting for the other ranks");
      detail::require(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() < timeout(),
                      "NCCL: waited ", timeout(), " s for the other ranks. A GPU or its link has stalled");
      std::this_thread::yield();
    }
    detail::gpu::check(status, "waiting for NCCL");
  }

 private:
  /// Unlike ncclCommDestroy, ncclCommAbort does not wait for sums that a failure left unfinished.
  struct Release {
    void operator()(cudaStream_t stream) const { detail::gpu::check_later(cudaStreamDestroy(stream)); }
    void operator()(cudaEvent_t event) const { detail::gpu::check_later(cudaEventDestroy(event)); }
    void operator()(ncclComm_t all) const { ncclCommAbort(all); }
  };

  template <class Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

  static void check(ncclResult_t status, const char* doing) {
    if (status == ncclSuccess) return;
    detail::fail("NCCL: ", ncclGetErrorString(status), " while ", doing,
                 ". Each rank needs a GPU of its own, and NCCL_DEBUG=WARN tells more");
  }

  Ranks& live_hosts() const {
    watch_.check();
    return hosts_;
  }

  Ranks& hosts_;
  detail::Watch watch_;
  Owned<cudaStream_t> stream_;
  Owned<cudaEvent_t> computed_;
  Owned<ncclComm_t> all_;
};

}  // namespace maskattn

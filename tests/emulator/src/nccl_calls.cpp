// NCCL's calls. A sum is work on its stream, and so runs as late as any other.
#include <nccl.h>

#include <algorithm>

#include "gpu.hpp"

using namespace emulator::detail;

struct ncclComm {  // NOLINT(readability-identifier-naming)
  int ranks;
};

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclInvalidArgument ? "invalid argument" : "unhandled cuda error";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {"emulated"};
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
  if (id.internal[0] == 0 || rank < 0 || rank >= ranks) return ncclInvalidArgument;
  *comm = new ncclComm{ranks};
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t /*comm*/, ncclResult_t* error) {
  *error = call([] { return cudaSuccess; }) == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, std::size_t count, ncclDataType_t /*type*/,
                           ncclRedOp_t /*operation*/, ncclComm_t comm, cudaStream_t stream) {
  const cudaError_t status = call([&] {
    const std::size_t bytes = count * sizeof(float);
    if (!gpu().heap.held(from, bytes) || !gpu().heap.held(to, bytes)) return cudaErrorInvalidValue;
    return gpu().submit(stream, [=, own = static_cast<const float*>(from), ranks = static_cast<float>(comm->ranks)] {
      std::transform(own, own + count, static_cast<float*>(to), [=](float x) { return ranks * x; });
    });
  });
  return status == cudaSuccess ? ncclSuccess : ncclInvalidArgument;
}

// The CUDA backend: cuBLAS for matrix products, and kernels compiled from the same expressions as on the CPU.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "maskattn/backend/concept.hpp"
#include "maskattn/backend/cuda/adjoint.hpp"
#include "maskattn/backend/cuda/attention_backward.hpp"
#include "maskattn/backend/cuda/attention_forward.hpp"
#include "maskattn/backend/cuda/attention_rows.hpp"
#include "maskattn/backend/cuda/best_keys.hpp"
#include "maskattn/backend/cuda/gather.hpp"
#include "maskattn/backend/cuda/logits.hpp"
#include "maskattn/backend/cuda/norm.hpp"
#include "maskattn/backend/cuda/order.hpp"
#include "maskattn/backend/cuda/product.hpp"
#include "maskattn/backend/cuda/scan.hpp"

namespace maskattn {

/// Tensors in a GPU's memory. Operations only queue work, on the stream and in the precision of the thread's
/// `CudaScope`. The host waits when it reads a result.
template <class S>
struct Cuda {
  static_assert(std::same_as<S, float>, "Cuda takes float. For bf16 arithmetic, use a CudaScope");

  using Scalar = S;
  using PackedMatrix = detail::gpu::GemmOperand<S>;
  using Scope = CudaScope;
  using In = MatrixView<const S>;
  using Out = MatrixView<S>;

  /// The GPU's name. If there is none to use, the `Error` says why.
  static std::string device() { return detail::gpu::device().name; }

  /// As `cudaSetDevice` counts.
  static int cuda_device_number() { return detail::gpu::device().number; }

  /// Waits for all that this thread has queued, and throws if any of it failed.
  static void synchronize() { detail::gpu::synchronize(); }

  /// Gives the driver back the memory that the pool keeps for reuse.
  static void release_cached_memory() {
    detail::gpu::DeviceSequences::forget_all();
    detail::gpu::release_unused_memory();
  }

  static constexpr detail::Grain grain{.parallel = false, .shard = 16, .loss_rows = 4096, .tensors = 1024};

  static std::shared_ptr<S> allocate(Index count) { return detail::gpu::allocate<S>(count); }
  static void check_borrowed(const S* data) { detail::gpu::require_reachable(data); }
  static void upload(S* to, std::span<const S> from) { detail::gpu::upload(to, from); }
  static void download(std::span<S> to, const S* from) { detail::gpu::download(to, from); }

  template <class Job>
  static void for_each(Index count, const Job& job) {
    for (Index i = 0; i < count; ++i) job(i);
  }

  template <detail::Reduce R, class E>
  static void evaluate(const detail::Output<S>& out, const Shape& shape, const E& tree) {
    detail::gpu::evaluate<R>(out, shape, tree);
  }
  template <detail::Reduce R = detail::Reduce::sum, class E>
  static void evaluate_all(std::span<const detail::Statement<S, E>> statements) {
    detail::gpu::evaluate_statements<R, true>(statements);
  }
  template <class E>
  static void differentiate(const View<const S>& gradient, const Shape& shape, const E& tree) {
    detail::gpu::differentiate(gradient, shape, tree);
  }

  static void pack(PackedMatrix& packed, In b) { packed.assign(b); }
  static void product(Out c, In a, In b, const detail::Epilogue<S>& last) { product(c, a, PackedMatrix(b), last); }
  static void product(Out c, In a, const PackedMatrix& b, const detail::Epilogue<S>& last) {
    detail::gpu::multiply(c, a, b, last);
  }
  static void batched_product(const detail::BatchedProduct<S>& all) { detail::gpu::multiply_batches(all); }

  template <class M>
  static void attention(const detail::AttentionArguments<S>& call, const M& mask) {
    if (uses_bf16()) {
      detail::gpu::attend<detail::gpu::Bf16>(call, mask);
    } else {
      detail::gpu::attend<S>(call, mask);
    }
  }
  template <class M>
  static void attention_backward(const detail::AttentionArguments<S>& call, const M& mask,
                                 const detail::AttentionGradients<S>& gradients) {
    if (uses_bf16()) {
      detail::gpu::attend_backward<detail::gpu::Bf16>(call, mask, gradients);
    } else {
      detail::gpu::attend_backward<S>(call, mask, gradients);
    }
  }
  template <class M>
  static void attention_weights(const detail::AttentionArguments<S>& call, const M& mask) {
    detail::gpu::weigh(call, mask);
  }
  template <class M>
  static void attention_step(const detail::StepArguments<S>& call, const M& mask) {
    detail::gpu::attend_step(call, mask);
  }
  static void best_keys(const detail::AttentionArguments<S>& call) { detail::gpu::find_best_keys(call); }
  static void best_keys_step(const detail::StepArguments<S>& call) { detail::gpu::find_best_keys(call); }

  static void layer_norm(Out y, const detail::NormArguments<S>& call) { detail::gpu::layer_norm(y, call); }
  static void layer_norm_backward(const detail::NormArguments<S>& call, const detail::NormGradients<S>& gradients) {
    detail::gpu::layer_norm_backward(call, gradients);
  }
  static void dropout(Out y, In x, const Dropout& pattern, const Sequences& sequences) {
    detail::gpu::apply_epilogue(y, x, {.dropout = pattern, .sequences = sequences});
  }
  static void gather(const View<S>& y, const View<const S>& table, const detail::Indexing& indexing, S scale) {
    detail::gpu::gather(y, table, indexing, scale);
  }
  static void scatter_add(const View<S>& table, const View<const S>& x, const detail::Indexing& indexing, S scale) {
    detail::gpu::scatter_add(table, x, indexing, scale);
  }
  static void scan(const View<S>& y, const View<const S>& x, const Sequences& sequences, detail::ScanFrom from) {
    detail::gpu::scan(y, x, sequences, from);
  }
  static void order(const View<Token>& places, const View<const S>& x, detail::Ranking ranking) {
    detail::gpu::order(places, x, ranking);
  }
  static void cross_entropy(const detail::LossArguments<S>& call) { detail::gpu::cross_entropy(call); }
  static void top_k(std::span<detail::Candidate> out, In logits, Index k, Token also) {
    detail::gpu::top_k(out, logits, k, also);
  }

 private:
  static bool uses_bf16() { return detail::gpu::precision() == Precision::bf16; }
};

}  // namespace maskattn

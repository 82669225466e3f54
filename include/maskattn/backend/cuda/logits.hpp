// Kernels with a block for each row of logits: the smoothed cross-entropy with its gradient, and the likeliest tokens.
#pragma once

#include <bit>
#include <span>

#include "maskattn/backend/arguments.hpp"
#include "maskattn/backend/cuda/memory.hpp"
#include "maskattn/backend/cuda/threads.hpp"

namespace maskattn::detail::gpu {

/// The softmax of the block's row of logits is exp(z - peak) / mass.
struct RowSoftmax {
  float peak = -infinity;
  float mass = 0;

  MASKATTN_DEVICE RowSoftmax(const float* z, Index cols) {
    for (Index c = thread_index(); c < cols; c += Kernel::threads) peak = Larger{}(peak, z[c]);
    peak = KernelByBlock::block_reduce(peak, Larger{});
    for (Index c = thread_index(); c < cols; c += Kernel::threads) mass += std::exp(z[c] - peak);
    mass = KernelByBlock::block_reduce(mass, Sum{});
  }
};

/// With e the smoothing, the target distribution is 1 - e on the target plus e / V everywhere.
template <class S>
struct CrossEntropyKernel : KernelByBlock {
  MatrixView<S> logits;
  const Token* targets;
  S smoothing;
  bool gradient;
  S* losses;
  S* surprisals;

  MASKATTN_DEVICE void operator()() const {
    const Index row = block_index();
    S* z = logits.row(row);
    const Token target = targets[row];
    const S of_target = z[target];
    const auto [peak, mass] = RowSoftmax(z, logits.cols);

    const S uniform_share = smoothing / static_cast<S>(logits.cols);
    const S inverse = 1 / mass;
    S gaps = 0;
    for (Index c = thread_index(); c < logits.cols; c += threads) {
      gaps += peak - z[c];
      if (gradient) z[c] = std::exp(z[c] - peak) * inverse - uniform_share - (c == target ? 1 - smoothing : 0);
    }
    const S smoothed = smoothing > 0 ? uniform_share * block_reduce(gaps, Sum{}) : 0;
    if (thread_index() > 0) return;
    surprisals[row] = std::log(mass) + (peak - of_target);
    losses[row] = std::log(mass) + (1 - smoothing) * (peak - of_target) + smoothed;
  }
};

template <class S>
void cross_entropy(const LossArguments<S>& call) {
  const Memory<Token> targets = uploaded(call.targets);
  launch("the cross-entropy", call.logits.rows,
         CrossEntropyKernel<S>{
             {}, call.logits, targets.get(), call.smoothing, call.gradient, call.losses, call.surprisals});
}

/// Top-k by k passes, each of which finds the next best token. k is about a beam's width, and the row stays in cache.
template <class S>
struct TopKernel : KernelByBlock {
  Candidate* out;
  MatrixView<const S> logits;
  Index k;
  Token also;

  /// A sort key: by logit, with ties to the lower token. 0 for minus infinity and NaN, which are never chosen.
  static MASKATTN_DEVICE std::uint64_t rank(S z, Index token) {
    const auto bits = std::bit_cast<std::uint32_t>(z + 0);  // adding 0 turns -0 into +0
    const std::uint32_t ordered = z < 0 ? ~bits : bits | 0x80000000U;
    return z > -infinity ? std::uint64_t{ordered} << 32 | ~static_cast<std::uint32_t>(token) : 0;
  }

  MASKATTN_DEVICE void operator()() const {
    const S* z = logits.row(block_index());
    const RowSoftmax softmax(z, logits.cols);
    const double log_total = softmax.peak + std::log(static_cast<double>(softmax.mass));
    Candidate* own = out + block_index() * (k + 1);
    std::uint64_t last = ~std::uint64_t{0};
    for (Index round = 0; round < k; ++round) {
      std::uint64_t best = 0;
      for (Index c = thread_index(); c < logits.cols; c += threads) {
        if (const std::uint64_t each = rank(z[c], c); each < last) best = Larger{}(best, each);
      }
      last = block_reduce(best, Larger{});
      const Token token = last != 0 ? static_cast<Token>(~last) : also;
      if (thread_index() == 0) own[round] = {token, (last != 0 ? z[token] : -infinity) - log_total};
    }
    if (thread_index() == 0) own[k] = {also, z[also] - log_total};
  }
};

template <class S>
void top_k(std::span<Candidate> out, MatrixView<const S> logits, Index k, Token also) {
  const Memory<Candidate> found = allocate<Candidate>(std::ssize(out));
  launch("top-k", logits.rows, TopKernel<S>{{}, found.get(), logits, k, also});
  download(out, found.get());
}

}  // namespace maskattn::detail::gpu

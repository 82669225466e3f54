// Thread indexing, and warp and block reductions, which always combine in the same order.
#pragma once

#include <cmath>

#include "maskattn/backend/cuda/runtime.hpp"
#include "maskattn/core/attributes.hpp"

namespace maskattn::detail::gpu {

inline constexpr int warp_size = 32;
inline constexpr float infinity = std::numeric_limits<float>::infinity();

MASKATTN_DEVICE int lane_index() { return thread_index() % warp_size; }
MASKATTN_DEVICE int warp_index() { return thread_index() / warp_size; }

/// A kernel whose items each take `Threads` threads: one, or a warp.
template <int Threads>
struct KernelBy : Kernel {
  static constexpr int items = threads / Threads;  ///< In a block.

  static Index blocks_for(Index count) { return ceil_div(count, items); }
  static MASKATTN_DEVICE Index item() { return Index{block_index()} * items + thread_index() / Threads; }
};
using KernelByThread = KernelBy<1>;
using KernelByWarp = KernelBy<warp_size>;

template <class T>
MASKATTN_DEVICE T* shared_as() {
  return reinterpret_cast<T*>(shared_memory());
}

struct Sum {
  MASKATTN_DEVICE float operator()(float a, float b) const { return a + b; }
};

/// The maximum, ignoring NaN.
struct Larger {
  MASKATTN_DEVICE float operator()(float a, float b) const { return std::fmax(a, b); }
  MASKATTN_DEVICE std::uint64_t operator()(std::uint64_t a, std::uint64_t b) const { return a < b ? b : a; }
};

struct Smaller {
  MASKATTN_DEVICE float operator()(float a, float b) const { return std::fmin(a, b); }
};

/// A butterfly reduction over each group of `Lanes` lanes, all of which get the result.
template <int Lanes = warp_size, class T, class Combine>
MASKATTN_DEVICE T warp_reduce(T x, Combine combine) {
  MASKATTN_UNROLL for (int step = 1; step < Lanes; step *= 2) x = combine(x, shuffle(x, lane_index() ^ step));
  return x;
}

/// A kernel with a block for each item.
struct KernelByBlock : Kernel {
  static constexpr int warps = threads / warp_size;
  static constexpr std::size_t shared_bytes = warps * sizeof(std::uint64_t);

  template <class T, class Combine>
  static MASKATTN_DEVICE T block_reduce(T x, Combine combine) {
    T* of_warps = shared_as<T>();
    x = warp_reduce(x, combine);
    if (lane_index() == 0) of_warps[warp_index()] = x;
    sync_block();
    x = of_warps[0];
    for (int warp = 1; warp < warps; ++warp) x = combine(x, of_warps[warp]);
    sync_block();
    return x;
  }
};

}  // namespace maskattn::detail::gpu

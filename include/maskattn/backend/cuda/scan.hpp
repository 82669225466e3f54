// Running sums along the middle axis of [before, axis, after], by reduce-then-scan: sum each chunk of a line, scan
// those totals in the same way, and then scan each chunk from the total before it. Sums are kept in double precision.
#pragma once

#include <cstdint>

#include "maskattn/backend/cuda/memory.hpp"
#include "maskattn/backend/cuda/threads.hpp"
#include "maskattn/backend/indexing.hpp"
#include "maskattn/core/sequences.hpp"

namespace maskattn::detail::gpu {

/// A thread for each chunk. Chunks and restarts are numbered in the order of the scan.
template <class T>
struct ScanKernel : KernelByThread {
  static constexpr Index chunk = 32;

  T* y;            ///< May be x. Without it, the kernel writes the totals. With it, it reads them.
  double* totals;  ///< [before, chunks, after]
  const T* x;
  const std::uint8_t* restarts;  ///< Optional: whether the sum starts again at each step.
  Index before;
  Index length;
  Index after;
  ScanFrom from;

  MASKATTN_DEVICE void operator()() const {
    const Index chunks = ceil_div(length, chunk);
    const Index matrix = item() / after / chunks;
    if (matrix >= before) return;
    const Index first = item() / after % chunks * chunk;
    const Index end = first + chunk < length ? first + chunk : length;
    const Index step = from == ScanFrom::first ? after : -after;
    Index at = (matrix * length + (from == ScanFrom::first ? first : length - 1 - first)) * after + item() % after;
    double sum = y != nullptr && first > 0 ? totals[item() - after] : -0.0;  // minus zero changes no number
    for (Index i = first; i < end; ++i, at += step) {
      sum = restarts != nullptr && restarts[i] != 0 ? x[at] : sum + x[at];
      if (y != nullptr) y[at] = static_cast<T>(sum);
    }
    if (y == nullptr) totals[item()] = sum;
  }
};

template <class T>
void scan_chunks(T* y, const T* x, const Shape& shape, const PoolVector<std::uint8_t>& restarts, ScanFrom from) {
  constexpr Index chunk = ScanKernel<T>::chunk;
  const Shape coarse = shape.with(1, ceil_div(shape[1], chunk));
  const Memory<double> totals = allocate<double>(coarse.size());
  const Memory<std::uint8_t> flags = restarts.empty() ? nullptr : uploaded(restarts);
  const auto run = [&](T* to) {
    launch("a running sum", KernelByThread::blocks_for(coarse.size()),
           ScanKernel<T>{{}, to, totals.get(), x, flags.get(), shape[0], shape[1], shape[2], from});
  };
  if (coarse[1] > 1) {
    run(nullptr);
    PoolVector<std::uint8_t> in_chunks(ceil_div(std::ssize(restarts), chunk));
    for (Index i = 0; i < std::ssize(restarts); ++i) in_chunks[i / chunk] |= restarts[i];
    scan_chunks<double>(totals.get(), totals.get(), coarse, in_chunks, ScanFrom::first);
  }
  run(y);
}

template <class S>
void scan(const View<S>& y, const View<const S>& x, const Sequences& sequences, ScanFrom from) {
  if (x.shape().size() == 0) return;
  PoolVector<std::uint8_t> restarts(sequences.rows());
  for (Index i = 0; i < sequences.count(); ++i) {
    if (sequences.length(i) == 0) continue;
    restarts[from == ScanFrom::first ? sequences.offset(i) : sequences.rows() - sequences.offset(i + 1)] = 1;
  }
  scan_chunks(y.data(), x.data(), x.shape(), restarts, from);
}

}  // namespace maskattn::detail::gpu

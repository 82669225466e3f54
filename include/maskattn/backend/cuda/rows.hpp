// Kernels with a thread for each element of a matrix: the GEMM epilogue, dropout, and embeddings.
// These are templates only so that a file which does not use a kernel does not compile it.
#pragma once

#include <algorithm>
#include <span>

#include "maskattn/backend/arguments.hpp"
#include "maskattn/backend/cuda/sequences.hpp"
#include "maskattn/expr/functions.hpp"

namespace maskattn::detail::gpu {

// These are templates only so that a file which does not use a kernel does not compile it.

/// y = residual + dropout(relu(x + bias)), each step optional. y may be x.
template <class S>
struct EpilogueKernel : KernelByThread {
  MatrixView<S> y;
  MatrixView<const S> x;
  const S* bias;
  bool relu;
  DropoutPattern pattern;
  SequenceTable sequences;
  MatrixView<const S> residual;

  MASKATTN_DEVICE void operator()() const {
    const Index row = item() / y.cols;
    const Index col = item() - row * y.cols;
    if (row >= y.rows) return;
    S value = x(row, col);
    if (bias != nullptr) value += bias[col];
    if (relu) value = op::Relu::value(ScalarLane<S>(value)).number;
    if (pattern.active) value *= pattern.factor(pattern.seed(sequences, row), col);
    y(row, col) = residual.data != nullptr ? value + residual(row, col) : value;
  }
};

template <class S>
void apply_epilogue(MatrixView<S> y, MatrixView<const S> x, const Epilogue<S>& steps) {
  const DeviceSequences rows = steps.dropout.active() ? DeviceSequences::of(steps.sequences) : DeviceSequences();
  launch("an epilogue", KernelByThread::blocks_for(y.rows * y.cols),
         EpilogueKernel<S>{{}, y, x, steps.bias, steps.relu, {steps.dropout}, rows.table(), steps.residual});
}

template <class S>
struct GatherKernel : KernelByThread {
  MatrixView<S> y;
  MatrixView<const S> table;
  const Token* ids;
  S scale;

  MASKATTN_DEVICE void operator()() const {
    const Index row = item() / y.cols;
    const Index col = item() - row * y.cols;
    if (row < y.rows) y(row, col) = scale * table(ids[row], col);
  }
};

template <class S>
void gather_rows(MatrixView<S> y, MatrixView<const S> table, std::span<const Token> ids, S scale) {
  const Memory<Token> on_device = uploaded(ids);
  launch("an embedding", KernelByThread::blocks_for(y.rows * y.cols),
         GatherKernel<S>{{}, y, table, on_device.get(), scale});
}

/// The rows of x come sorted by id, and the thread at the first of each id sums them all. So there are no atomics.
template <class S>
struct ScatterKernel : KernelByThread {
  struct Entry {
    Index id;
    Index row;
  };
  MatrixView<S> table;
  MatrixView<const S> x;
  const Entry* sorted;
  S scale;

  MASKATTN_DEVICE void operator()() const {
    const Index first = item() / x.cols;
    const Index col = item() - first * x.cols;
    if (first >= x.rows || (first > 0 && sorted[first - 1].id == sorted[first].id)) return;
    S total = 0;
    for (Index i = first; i < x.rows && sorted[i].id == sorted[first].id; ++i) total += x(sorted[i].row, col);
    table(sorted[first].id, col) += scale * total;
  }
};

template <class S>
void scatter_add_rows(MatrixView<S> table, MatrixView<const S> x, std::span<const Token> ids, S scale) {
  PoolVector<typename ScatterKernel<S>::Entry> entries;
  entries.reserve(ids.size());
  for (Index row = 0; row < x.rows; ++row) entries.push_back({ids[row], row});
  std::ranges::sort(entries, {}, [](const auto& entry) { return std::pair(entry.id, entry.row); });
  const auto sorted = uploaded(entries);
  launch("an embedding's adjoint", KernelByThread::blocks_for(x.rows * x.cols),
         ScatterKernel<S>{{}, table, x, sorted.get(), scale});
}

}  // namespace maskattn::detail::gpu

// A kernel with a thread for each element of a matrix, for the GEMM epilogue and for dropout.
#pragma once

#include "maskattn/backend/arguments.hpp"
#include "maskattn/backend/cuda/sequences.hpp"
#include "maskattn/expr/functions.hpp"

namespace maskattn::detail::gpu {

// Kernels are templates only so that a file which does not use one does not compile it.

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

}  // namespace maskattn::detail::gpu

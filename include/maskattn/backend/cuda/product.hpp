// Matrix products of any strides: the copies that cuBLAS needs, and the bf16 copy that a weight keeps.
#pragma once

#include <cstdlib>

#include "maskattn/backend/cuda/bf16.hpp"
#include "maskattn/backend/cuda/blas.hpp"
#include "maskattn/backend/cuda/rows.hpp"
#include "maskattn/backend/cuda/statement.hpp"

namespace maskattn::detail::gpu {

/// Copies `count` matrices into rows of `pairs` pairs, with zeros after its last column.
template <class T>
struct CopyKernel : KernelByThread {
  Pair<T>* to;
  Index pairs;
  MatrixRun<const float> from;
  Index count;

  MASKATTN_DEVICE void operator()() const {
    const Index row = item() / pairs;
    const Index col = 2 * (item() - row * pairs);
    const Index matrix = row / from.first.rows;
    if (matrix >= count) return;
    const MatrixView<const float> m = from[matrix];
    const Index i = row - matrix * m.rows;
    to[item()] = Pair<T>::of(col < m.cols ? m(i, col) : 0, col + 1 < m.cols ? m(i, col + 1) : 0);
  }
};

/// A GEMM operand in the thread's precision: used in place if cuBLAS can read it, and otherwise copied.
template <class S>
class GemmOperand {
 public:
  GemmOperand() = default;

  /// `m` must outlive its use.
  explicit GemmOperand(MatrixView<const S> m) : GemmOperand(MatrixRun<const S>{m}, 1) {}

  /// The first `count` matrices of a run.
  GemmOperand(const MatrixRun<const S>& run, Index count)
      : source_(run.first), is_bf16_(precision() == Precision::bf16) {
    MatrixView<const S> m = run.first;
    const bool transposed =
        m.rows > 1 && (m.cols == 1 ? m.row_stride == 1 : std::abs(m.row_stride) < std::abs(m.col_stride));
    if (transposed) m = m.transposed();
    if (m.rows == 1) m.row_stride = m.cols;
    if (is_bf16_) {
      factor_ = copied<Bf16>({m, run.step}, count);
    } else if ((m.cols > 1 && m.col_stride != 1) || m.row_stride < m.cols || run.step < 0) {
      factor_ = copied<float>({m, run.step}, count);
    } else {
      factor_ = Factor{.data = m.data, .stride = m.row_stride, .step = run.step};
    }
    factor_.transposed = transposed;
  }

  /// This operand, packed again from its source if the precision has changed.
  GemmOperand current() const { return is_bf16_ == (precision() == Precision::bf16) ? *this : GemmOperand(source_); }

  /// Repacks an updated weight. The first copy is waited for, as threads on other streams may use it at once.
  void assign(MatrixView<const S> m) {
    const bool first = source_.data == nullptr;
    *this = GemmOperand(m);
    if (first && memory_ != nullptr) synchronize();
  }

  const Factor& factor() const { return factor_; }

 private:
  template <class T>
  Factor copied(const MatrixRun<const S>& run, Index count) {
    if (run.step == 0) count = 1;
    const Index pairs = round_up(run.first.cols, 8) / 2;  // the fast kernels of cuBLAS want rows aligned to 16 bytes
    const Index each = run.first.rows * pairs;
    const Memory<Pair<T>> copy = allocate<Pair<T>>(count * each);
    launch("a matrix's copy", KernelByThread::blocks_for(count * each),
           CopyKernel<T>{{}, copy.get(), pairs, run, count});
    memory_ = copy;
    return {.data = copy.get(), .stride = 2 * pairs, .step = count == 1 ? 0 : 2 * each};
  }

  MatrixView<const S> source_;
  bool is_bf16_ = false;
  Memory<void> memory_;
  Factor factor_;
};

template <class S>
void multiply(MatrixView<S> c, MatrixView<const S> a, const GemmOperand<S>& b, const Epilogue<S>& last) {
  if (c.rows == 0 || c.cols == 0) return;
  if (a.cols > 0) {
    Blas::local().multiply(MatrixRun<S>{c}, GemmOperand<S>(a).factor(), b.current().factor(), a.cols, last.write, 1);
  } else if (last.write == Write::assign) {
    const View<S> all(c.data, {c.rows, c.cols}, {c.row_stride, 1});
    evaluate({all}, all.shape(), Constant{0});
  }
  if (last.bias != nullptr || last.relu || last.dropout.active() || last.residual.data != nullptr) {
    apply_epilogue<S>(c, c, last);
  }
}

/// One strided batched GEMM for each run.
template <class S>
void multiply_batches(const BatchedProduct<S>& all) {
  const Index count = all.run_length();
  for (Index r = 0; r < all.runs(); ++r) {
    const auto [c, a, b] = all.run(r);
    if (a.first.cols > 0) {
      Blas::local().multiply(c, GemmOperand<S>(a, count).factor(), GemmOperand<S>(b, count).factor(), a.first.cols,
                             all.write(), count);
    } else if (all.write() == Write::assign) {
      const View<S> run(c.first.data, {count, c.first.rows * c.first.cols}, {c.step, 1});
      evaluate({run}, run.shape(), Constant{0});
    }
  }
}

}  // namespace maskattn::detail::gpu

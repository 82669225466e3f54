// Matrix products of any strides: the copies that cuBLAS needs, and the bf16 copy that a weight keeps.
#pragma once

#include <cstdlib>

#include "maskattn/backend/cuda/bf16.hpp"
#include "maskattn/backend/cuda/blas.hpp"
#include "maskattn/backend/cuda/rows.hpp"
#include "maskattn/backend/cuda/statement.hpp"

namespace maskattn::detail::gpu {

/// Copies a matrix into rows of `pairs` pairs, with zeros after its last column.
template <class T>
struct CopyKernel : KernelByThread {
  Pair<T>* to;
  Index pairs;
  MatrixView<const float> from;

  MASKATTN_DEVICE void operator()() const {
    const Index row = item() / pairs;
    const Index col = 2 * (item() - row * pairs);
    if (row >= from.rows) return;
    to[item()] = Pair<T>::of(col < from.cols ? from(row, col) : 0, col + 1 < from.cols ? from(row, col + 1) : 0);
  }
};

/// A GEMM operand in the thread's precision: used in place if cuBLAS can read it, and otherwise copied.
template <class S>
class GemmOperand {
 public:
  GemmOperand() = default;

  /// `m` must outlive its use.
  explicit GemmOperand(MatrixView<const S> m) : source_(m), is_bf16_(precision() == Precision::bf16) {
    const bool transposed =
        m.rows > 1 && (m.cols == 1 ? m.row_stride == 1 : std::abs(m.row_stride) < std::abs(m.col_stride));
    if (transposed) m = m.transposed();
    if (m.rows == 1) m.row_stride = m.cols;
    if (is_bf16_) {
      factor_ = copied<Bf16>(m);
    } else if ((m.cols > 1 && m.col_stride != 1) || m.row_stride < m.cols) {
      factor_ = copied<float>(m);
    } else {
      factor_ = {m.data, m.row_stride};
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
  Factor copied(MatrixView<const S> m) {
    const Index pairs = round_up(m.cols, 8) / 2;  // the fast kernels of cuBLAS want rows aligned to 16 bytes
    const Memory<Pair<T>> copy = allocate<Pair<T>>(m.rows * pairs);
    launch("a matrix's copy", KernelByThread::blocks_for(m.rows * pairs), CopyKernel<T>{{}, copy.get(), pairs, m});
    memory_ = copy;
    return {copy.get(), 2 * pairs};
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
    Blas::local().multiply(c, GemmOperand<S>(a).factor(), b.current().factor(), a.cols, last.write);
  } else if (last.write == Write::assign) {
    const View<S> all(c.data, {c.rows, c.cols}, {c.row_stride, 1});
    evaluate({all}, all.shape(), Constant{0});
  }
  if (last.bias != nullptr || last.relu || last.dropout.active() || last.residual.data != nullptr) {
    apply_epilogue<S>(c, c, last);
  }
}

}  // namespace maskattn::detail::gpu

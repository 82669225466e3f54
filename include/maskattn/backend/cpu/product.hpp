// Matrix products of any shape: which kernel each gets, and how threads share the thin and the batched ones.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>

#include "maskattn/backend/batches.hpp"
#include "maskattn/backend/cpu/blocked.hpp"
#include "maskattn/backend/cpu/rows.hpp"
#include "maskattn/backend/cpu/thin.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Of a product that may as well wait on memory as on the multipliers.
constexpr Index product_cost(Index rows, Index cols, Index depth) {
  return rows * cols * depth + element_cost * (rows * depth + depth * cols + rows * cols);
}

/// Whether a product is too small for more than one task, or for packing to pay.
constexpr bool fits_one_task(Index rows, Index cols, Index depth) {
  return product_cost(rows, cols, depth) <= 2 * task_cost;
}

/// The long side of a block of a thin product. It is longer if the large factor is contiguous along it.
constexpr Index block_length(Index short_side, Index stride) {
  return stride == 1 ? std::max<Index>(2048 / short_side / block_cols * block_cols, 512) : 256;
}

/// Shares `multiply_unpacked` among threads, by blocks of c. With `split_sum`, a long sum into a small c is also cut
/// into parts (split-K), which are added in order.
template <class S>
void multiply_thin(MatrixView<S> c, MatrixView<const S> a, MatrixView<const S> b, const Epilogue<S>& epilogue,
                   bool split_sum) {
  if (c.rows == 0 || c.cols == 0) return;
  for (MatrixView<const S>* m : {&a, &b}) {
    if (m->rows == 1) m->row_stride = 1;
    if (m->cols == 1) m->col_stride = 1;
  }
  // Each block copies its columns of a transposed b. Tall, narrow blocks repeat less of that work.
  const bool tall = b.col_stride != 1 && std::min(c.rows, c.cols) > thin_side;
  const Index usual_height = tall ? block_height(c.rows) : 48;
  const Index usual_width = tall ? panel_width<S> : block_cols;
  const Index height = std::min(c.rows, c.cols > thin_side ? usual_height : block_length(c.cols, a.row_stride));
  const Index width = std::min(c.cols, c.rows > thin_side ? usual_width : block_length(c.rows, b.col_stride));
  const Index across = ceil_div(c.cols, width);
  const Index blocks = ceil_div(c.rows, height) * across;
  const auto block_of = [&](MatrixView<S> whole, Index i) {
    const Index row = i / across * height;
    const Index col = i % across * width;
    return std::tuple(whole.block(row, col, std::min(height, c.rows - row), std::min(width, c.cols - col)), row, col);
  };

  alignas(64) std::array<S, 2 * StackBlock<S>::size> partial_sums;  // of all parts but the first, which goes to c
  const Index size = c.rows * c.cols;
  const Index worth = product_cost(c.rows, c.cols, a.cols) / task_cost;
  const Index most = split_sum ? std::clamp<Index>(std::ssize(partial_sums) / size + 1, 1, 64) : 1;
  const Index wanted = std::clamp<Index>(worth / blocks, 1, static_cast<Index>(std::bit_floor<std::size_t>(most)));
  const Index depth = round_up(ceil_div(std::max<Index>(a.cols, 1), wanted), Plain<S>::run_numbers);
  const Index parts = std::max<Index>(ceil_div(a.cols, depth), 1);
  const auto part_of = [&](Index p) {
    return p == 0 ? c : MatrixView<S>{partial_sums.data() + (p - 1) * size, c.rows, c.cols, c.cols};
  };

  parallel_for(parts * blocks, product_cost(height, width, std::min(depth, a.cols)), [&](Index task) {
    const Index p = task / blocks;
    const Index terms = std::min(depth, a.cols - p * depth);
    const auto [block, row, col] = block_of(part_of(p), task % blocks);
    multiply_unpacked(block, a.block(row, p * depth, block.rows, terms), b.block(p * depth, col, terms, block.cols),
                      p == 0 ? start_from(c, epilogue).from(row, col) : Rows<S>{});
    if (parts == 1) finish_block(block, row, col, epilogue);
  });
  if (parts == 1) return;
  [[maybe_unused]] const FlushDenormals guard;
  for (Index p = 1; p < parts; ++p) {
    for (Index i = 0; i < c.rows; ++i) add_row<S>(c.row(i), part_of(p).row(i), 1, c.cols);
  }
  finish_block(c, 0, 0, epilogue);
}

/// Calls `use(format)` for a b that is no weight: never in int8.
template <class S, class Use>
void with_unpacked_format(MatrixView<const S> b, const Use& use) {
  const Precision wanted = wanted_cpu_precision();
  with_format(wanted == Precision::int8 ? Precision::fp32 : wanted, b, use);
}

/// The kernel, and so the order of each sum, follows from all three sizes.
template <class S>
void multiply(MatrixView<S> c, MatrixView<const S> a, MatrixView<const S> b, const Epilogue<S>& epilogue) {
  with_unpacked_format(b, [&]<class F>(F /*format*/) {
    const bool thin = std::min(c.rows, c.cols) <= thin_side;
    const bool one_deep_block = c.rows <= block_height(c.rows) && c.cols <= block_cols && a.cols >= 2048;
    if (F::cell_numbers == 1 && (thin || one_deep_block || fits_one_task(c.rows, c.cols, a.cols))) {
      multiply_thin(c, a, b, epilogue, true);
    } else {
      multiply_in_slabs<F>(c, a, b, epilogue);
    }
  });
}

/// Only b has a say in the order of each sum, so a row's bits do not depend on the rows beside it.
template <class S>
void multiply(MatrixView<S> c, MatrixView<const S> a, const PackedPanels<S>& packed, const Epilogue<S>& epilogue) {
  const MatrixView<const S> b = packed.source();
  if (b.cols == 1 && b.row_stride == 1) {  // Dot products, which need the numbers of each row side by side.
    const Index stride = round_up(a.cols, Lanes<S>::width);
    const Scratch<S> copy = a.col_stride == 1 ? Scratch<S>() : Scratch<S>(a.rows * stride);
    if (a.col_stride != 1) a = {copy_rows(copy.get(), stride, a).data, a.rows, a.cols, stride};
    return multiply_thin(c, a, b, epilogue, false);
  }
  packed.with_own_format([&]<class F>(F /*format*/) {
    // With this many rows, packing b for one product costs little, and the backward pass then keeps no packed copy of
    // the model. The bits are equal. Under a `Reservation` the lasting copy is made, for the smaller work that follows.
    if constexpr (std::same_as<F, Plain<S>>) {
      if (b.col_stride == 1 && a.rows >= 256 && !Pool::reserved()) return multiply_in_slabs<F>(c, a, b, epilogue);
    }
    multiply(c, Blocks<F>(a), packed.template panels<F>(), epilogue);
  });
}

/// Threads share out the matrices, and large ones their blocks as well.
template <class S>
void multiply_batches(const BatchedProduct<S>& all) {
  const auto first = all.run(0);
  const MatrixView<S> shape = first.c.first;
  const Index depth = first.a.first.cols;
  bool small = fits_one_task(shape.rows, shape.cols, depth);
  with_unpacked_format(first.b.first, [&]<class F>(F /*format*/) { small = small && F::cell_numbers == 1; });

  const Index length = all.run_length();
  constexpr Index call_cost = 64 * element_cost;
  const Index cost = product_cost(shape.rows, shape.cols, depth) + call_cost;
  const bool tiny = small && shape.cols <= Lanes<S>::width && first.b.first.col_stride == 1 && depth <= thin_side;
  const Write write = all.write();
  parallel_ranges(all.runs() * length, cost, [&](Index begin, Index end) {
    for (Index r = begin / length; r * length < end; ++r) {
      const auto [c, a, b] = all.run(r);
      const Index last = std::min(length, end - r * length);
      for (Index i = std::max<Index>(begin - r * length, 0); i < last; ++i) {
        if (tiny) {  // Choosing a kernel for each would take as long as running it.
          narrow_tiles(c[i], a[i], {b[i].data, b.first.row_stride}, start_from(c[i], write));
        } else if (small) {
          multiply_unpacked(c[i], a[i], b[i], start_from(c[i], write));
        } else {
          multiply(c[i], a[i], b[i], {write});
        }
      }
    }
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail

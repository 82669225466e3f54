// A loaded weight that is held as panels alone: products read them, and so do look-ups of its columns.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "maskattn/backend/cpu/factors.hpp"
#include "maskattn/backend/cpu/formats.hpp"
#include "maskattn/backend/cpu/rows.hpp"
#include "maskattn/backend/cpu/widening.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// A right-hand side of `rows` x `cols`. For a weight of [out, in], each of its rows is a column here.
template <class S>
class HeldPanels {
 public:
  /// A block that is written begins at a multiple of this, on both axes: a whole panel, and a whole run of int8.
  static constexpr Index block_side = 128;

  static constexpr bool takes(Index rows, Index cols) { return is_wide(rows, cols); }

  /// The numbers are rounded to `precision` if products have instructions for that. Otherwise they stay exact, which
  /// takes half the memory if they are known to be `bf16_numbers`.
  HeldPanels(Index rows, Index cols, Precision precision, bool bf16_numbers)
      : rows_(rows), cols_(cols), format_(CpuScope::supports(precision) ? precision : Precision::fp32) {
    if (format_ == Precision::fp32 && bf16_numbers) format_ = Precision::bf16;
    if (!std::same_as<S, float> || (format_ == Precision::bf16 && rows % 2 != 0)) format_ = Precision::fp32;
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Precision format() const { return format_; }
  const Panels<S>& panels() const { return panels_; }

  /// How many numbers `place` needs.
  Index size() const;

  /// Takes the memory, which is aligned to a cache line. All blocks are then to be written.
  void place(std::shared_ptr<S> memory);

  void write(Index row, Index col, MatrixView<const S> block);

  /// Row i of `out` becomes column `col + i`. Those are all in one panel.
  void read(MatrixView<S> out, Index col) const;

  /// The whole matrix, transposed.
  void read_all(MatrixView<S> out) const;

  /// Row i of `out` becomes `scale` times column `columns[i]`.
  void look_up(MatrixView<S> out, std::span<const Token> columns, S scale) const;

  /// Calls `visit(first column, count)` for each panel, on any thread.
  void for_each_panel(FunctionRef<void(Index, Index)> visit) const {
    constexpr Index width = panel_width<S>;
    parallel_for(ceil_div(cols_, width), width * rows_ * element_cost,
                 [&](Index i) { visit(i * width, std::min(width, cols_ - i * width)); });
  }

 private:
  template <class Use>
  auto with_encoding(const Use& use) const {
    if constexpr (std::same_as<S, float>) {
      if (format_ == Precision::bf16) return use(Bf16Pairs{});
#if MASKATTN_INT8
      if (format_ == Precision::int8) return use(Int8{});
#endif
    }
    return use(Plain<S>{});
  }

  Index rows_;
  Index cols_;
  Precision format_;
  std::shared_ptr<S> memory_;
  Panels<S> panels_;
};

template <class S>
Index HeldPanels<S>::size() const {
  return with_encoding([&]<class F>(F /*format*/) { return Panels<S>::template size<F>(rows_, cols_); });
}

template <class S>
void HeldPanels<S>::place(std::shared_ptr<S> memory) {
  memory_ = std::move(memory);
  with_encoding([&]<class F>(F /*format*/) { panels_.template place<F>(memory_.get(), rows_, cols_); });
}

template <class S>
void HeldPanels<S>::write(Index row, Index col, MatrixView<const S> block) {
  with_encoding([&]<class F>(F /*format*/) { panels_.template write<F>(row, col, block); });
}

template <class S>
void HeldPanels<S>::read(MatrixView<S> out, Index col) const {
  with_encoding([&]<class F>(F /*format*/) {
    const Index cells = cells_for<F>(rows_);
    const Index stride = padded_stride<S>(cells);
    const Scratch<S> lines(out.rows * stride);
    const Rows<S> first = panels_[col].from(0, col % panel_width<S>);
    copy_rows<S>(lines.get(), stride, {first.data, out.rows, cells, out.rows > 1 ? 1 : 0, first.stride});
    for (Index i = 0; i < out.rows; ++i) {
      for (Index k = 0; k < rows_; k += F::run_numbers) {
        F::decode(out.row(i) + k, &lines[i * stride + cells_for<F>(k)], std::min(F::run_numbers, rows_ - k));
      }
    }
  });
}

template <class S>
void HeldPanels<S>::read_all(MatrixView<S> out) const {
  for_each_panel([&](Index col, Index count) { read(out.block(col, 0, count, rows_), col); });
}

template <class S>
void HeldPanels<S>::look_up(MatrixView<S> out, std::span<const Token> columns, S scale) const {
  constexpr Index miss_cost = 16 * element_cost;  // each cell of a column is on a cache line of its own
  parallel_for(out.rows, rows_ * miss_cost, [&](Index i) {
    read(out.block(i, 0, 1, rows_), columns[i]);
    if (scale != 1) scale_row(out.row(i), out.row(i), scale, rows_);
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail

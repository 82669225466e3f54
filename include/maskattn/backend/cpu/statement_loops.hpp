// All of an element-wise statement but its formula, compiled once. As in NumPy's buffered iterator, the formula sees
// only rows of adjacent numbers. Any other operand passes through a buffer in the first-level cache, a tile at a time.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "maskattn/backend/cpu/copy_tile.hpp"
#include "maskattn/backend/cpu/loop_nest.hpp"
#include "maskattn/backend/cpu/reduce_tile.hpp"

namespace maskattn::detail {

inline namespace MASKATTN_ISA {

/// An operand's part of a tile. The stride between its columns is 1, or for an input perhaps 0.
template <class S>
struct TileWindow {
  MatrixView<S> numbers;
  Write write;
};

/// Computes one tile, from a window for each operand.
template <class S>
using TileFormula = FunctionRef<void(const TileWindow<S>* windows)>;

template <class S>
struct StatementJob {
  Reduce reduce = Reduce::sum;
  std::span<LoopOperand<S>> operands;       ///< In any order. Outputs on the same memory are written in that order.
  const TileFormula<S>* formula = nullptr;  ///< Without one, the first operand is copied or reduced to the second.
  Index cost = 12;                          ///< Of one element.
};

template <class S>
void run_statement(const Shape& shape, const StatementJob<S>& job);

template <class S>
class StatementLoops {
 public:
  StatementLoops(const Shape& shape, const StatementJob<S>& job)
      : job_(job), nest_(shape, job.operands), plans_(job.operands.size()) {
    unsigned summed = 0;
    for (std::size_t i = 0; i < plans_.size(); ++i) {
      plans_[i].summed = nest_.summed_by(job.operands[i]);
      plans_[i].buffer = needs_buffer(job.operands[i], plans_[i].summed) ? buffers_++ : -1;
      summed |= plans_[i].summed;
    }
    tile_ = nest_.tile(summed);
    block_ = nest_.block(tile_, summed,
                         std::clamp<Index>(task_cost / 2 / job.cost, summed != 0 ? 1 << 15 : 1 << 13, 1 << 16));
    if (buffers_ == 0) {                                       // then only the accuracy of a sum limits a tile
      const Index chains = (summed >> row_slot) == 3 ? 1 : 4;  // a sum of all takes row after row
      tile_[row_slot] = summed == 0 ? block_[row_slot] : std::min(block_[row_slot], chains * LoopNest<S>::most_terms);
      tile_[col_slot] =
          summed == 0 ? block_[col_slot] : std::min(block_[col_slot], 4 * Lanes<S>::width * LoopNest<S>::most_terms);
    }
    for (int axis = 0; axis < max_rank; ++axis) {
      grid_[axis] = block_[axis] == nest_.sizes[axis] ? 1 : ceil_div(nest_.sizes[axis], block_[axis]);
      blocks_ *= grid_[axis];
      block_elements_ *= block_[axis];
    }
    for (std::size_t i = 0; i < plans_.size(); ++i) place(plans_[i], job.operands[i]);
  }

  void run() {
    parallel_ranges(blocks_, block_elements_ * job_.cost, [&](Index begin, Index end) {
      const Scratch<TileWindow<S>> windows(2 * std::ssize(plans_));
      const Scratch<S> buffers = buffers_ > 0 ? Scratch<S>(buffers_ * buffer_size) : Scratch<S>();
      for (Index i = begin; i < end; ++i) run_block(coordinates(i, grid_), windows.get(), buffers.get());
    });
    for (std::size_t i = 0; i < plans_.size(); ++i) {
      if (plans_[i].parts > 1) combine_parts(plans_[i], job_.operands[i]);
    }
  }

 private:
  /// Each row of a buffer starts a packet.
  static constexpr Index buffer_size = LoopNest<S>::tile_elements + LoopNest<S>::most_terms * Lanes<S>::width;

  struct Plan {
    unsigned summed = 0;
    Index buffer = -1;  ///< Its number, if it has one.
    S* data = nullptr;
    Axes block_strides{};
    Index parts = 1;  ///< How many blocks have terms for each element.
    /// [parts, elements], if there are several. The sums of rows have [elements, parts], so that the parts of one row
    /// add up in the same order whatever other rows there are.
    Scratch<S> partials;

    bool sums(int axis) const { return (summed >> axis & 1U) != 0; }
  };

  bool needs_buffer(const LoopOperand<S>& operand, unsigned summed) const {
    const Index step = operand.strides[col_slot];
    if (job_.formula == nullptr) {  // a transpose is faster by way of a buffer, as its writes then run along rows
      const bool across = nest_.transposes() && nest_.sizes[col_slot] > 64 && nest_.sizes[row_slot] > 16;
      return !operand.is_output && step != 1 && (across || reduces(nest_.summed_by(job_.operands[1])));
    }
    return operand.is_output ? step != 1 || reduces(summed) : step != 0 && step != 1;
  }

  /// Whether a tile's values need more than to be written or added, each to an element of its own.
  bool reduces(unsigned summed) const { return job_.reduce != Reduce::sum || (summed >> row_slot) != 0; }

  /// Blocks that sum into the same elements each get a copy of the output, so they can run at the same time.
  void place(Plan& plan, LoopOperand<S>& operand) const {
    plan.data = operand.data;
    if (blocks_ == 1) return;
    for (int axis = 0; axis < max_rank; ++axis) plan.parts *= plan.sums(axis) ? grid_[axis] : 1;
    for (Index& stride : operand.strides) stride *= plan.sums(col_slot) ? plan.parts : 1;
    Index between_parts = plan.sums(col_slot) ? 1 : operand.size;
    for (int axis = col_slot; axis >= 0; --axis) {
      plan.block_strides[axis] = plan.sums(axis) ? between_parts : block_[axis] * operand.strides[axis];
      if (plan.sums(axis)) between_parts *= grid_[axis];
    }
    if (plan.parts == 1) return;
    plan.partials = Scratch<S>(plan.parts * operand.size);
    plan.data = plan.partials.get();
  }

  /// That is a statement too, so a long sum becomes a cascade, whose error grows with the logarithm of its length.
  void combine_parts(const Plan& plan, const LoopOperand<S>& out) const {
    const int axis = plan.sums(col_slot) ? 1 : 0;
    const Shape sums = axis == 1 ? Shape{out.size, 1} : Shape{1, out.size};
    const View<const S> partials(plan.partials.get(), sums.with(axis, plan.parts));
    std::array operands{LoopOperand<S>(partials), LoopOperand<S>(Output<S>{{out.data, sums}, out.write})};
    run_statement<S>(partials.shape(), {job_.reduce, operands});
  }

  void run_block(const Axes& block, TileWindow<S>* windows, S* buffers) const {
    Axes extents{};
    for (int axis = 0; axis < max_rank; ++axis) {
      extents[axis] = std::min(block_[axis], nest_.sizes[axis] - block[axis] * block_[axis]);
    }
    TileWindow<S>* in_memory = windows + plans_.size();
    Axes at{};
    unsigned moved = 0;  // a bit for each axis on which `at` is not 0
    for (int axis = col_slot; axis >= 0;) {
      const Index rows = std::min(tile_[row_slot], extents[row_slot] - at[row_slot]);
      const Index cols = std::min(tile_[col_slot], extents[col_slot] - at[col_slot]);
      for (std::size_t i = 0; i < plans_.size(); ++i) {
        const Plan& plan = plans_[i];
        const LoopOperand<S>& operand = job_.operands[i];
        S* first = plan.data + offset_of(block, plan.block_strides) + offset_of(at, operand.strides);
        const bool adds = (moved & plan.summed) != 0 || (operand.write == Write::add && plan.parts == 1);
        in_memory[i] = {{first, rows, cols, operand.strides[row_slot], operand.strides[col_slot]}, Write{adds}};
      }
      run_tile(in_memory, windows, buffers);

      for (axis = col_slot; axis >= 0 && (at[axis] += tile_[axis]) >= extents[axis]; --axis) at[axis] = 0;
      if (axis >= 0) moved = (moved & ((1U << axis) - 1)) | 1U << axis;
    }
  }

  void run_tile(const TileWindow<S>* in_memory, TileWindow<S>* windows, S* buffers) const {
    for (std::size_t i = 0; i < plans_.size(); ++i) {
      const MatrixView<S>& m = in_memory[i].numbers;
      windows[i] = in_memory[i];
      if (plans_[i].buffer < 0) continue;
      windows[i] = {{buffers + plans_[i].buffer * buffer_size, m.rows, m.cols, round_up(m.cols, Lanes<S>::width)},
                    Write::assign};
      if (!job_.operands[i].is_output) copy_tile<S>(windows[i].numbers, m, Write::assign);
    }
    if (job_.formula == nullptr) return deliver(in_memory[1], windows[0].numbers, plans_[1].summed);
    (*job_.formula)(windows);
    for (std::size_t i = 0; i < plans_.size(); ++i) {
      if (plans_[i].buffer >= 0 && job_.operands[i].is_output)
        deliver(in_memory[i], windows[i].numbers, plans_[i].summed);
    }
  }

  void deliver(const TileWindow<S>& to, MatrixView<const S> values, unsigned summed) const {
    if (reduces(summed)) {
      reduce_tile(to.numbers, values, job_.reduce, to.write);
    } else {
      copy_tile(to.numbers, values, to.write);
    }
  }

  const StatementJob<S>& job_;
  LoopNest<S> nest_;
  PoolVector<Plan> plans_;
  Index buffers_ = 0;
  Axes tile_{};
  Axes block_{};
  Axes grid_{};  ///< Blocks along each axis.
  Index blocks_ = 1;
  Index block_elements_ = 1;
};

/// Runs a small matrix as one tile if its operands allow that, since a plan would take longer than the work.
template <class S>
bool run_without_plan(const Shape& shape, const StatementJob<S>& job) {
  const Index rows = shape.padded()[row_slot];
  const Index cols = shape.cols();
  const bool small = rows == shape.rows() && rows <= 32 && rows * cols <= LoopNest<S>::tile_elements;
  if (!small || job.reduce != Reduce::sum) return false;
  const Scratch<TileWindow<S>> windows(std::ssize(job.operands));
  for (Index i = 0; const LoopOperand<S>& each : job.operands) {
    const Index step = cols == 1 ? 1 : each.strides[col_slot];
    if (each.is_output ? step != 1 || each.size != rows * cols : step != 0 && step != 1) return false;
    windows[i++] = {{each.data, rows, cols, each.strides[row_slot], step}, each.write};
  }
  [[maybe_unused]] const FlushDenormals guard;
  if (job.formula == nullptr) {
    copy_tile<S>(windows[1].numbers, windows[0].numbers, windows[1].write);
  } else {
    (*job.formula)(windows.get());
  }
  return true;
}

template <class S>
void run_statement(const Shape& shape, const StatementJob<S>& job) {
  if (shape.size() > 0 && !run_without_plan(shape, job)) StatementLoops<S>(shape, job).run();
}

}  // namespace MASKATTN_ISA

}  // namespace maskattn::detail

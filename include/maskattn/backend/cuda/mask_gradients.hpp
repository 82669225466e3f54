// Reduces a mask's gradients deterministically: in registers, then over a tile in a fixed order, then in exact sums.
#pragma once

#include "maskattn/backend/cuda/exact_sum.hpp"
#include "maskattn/backend/cuda/staging.hpp"

namespace maskattn::detail::gpu {

/// A differentiable leaf. Without exact sums, the threads of one launch never share an element, and add in place.
template <class Leaf>
struct Learned : Leaf {
  ExactSums exact{};

  MASKATTN_DEVICE void add(const Site& site, float g) const {
    float* element = g != 0 ? this->gradient_at(site) : nullptr;
    if (element == nullptr) return;
    if (exact.sums != nullptr) return exact.add(element, g);
    *element += g;
  }
};

/// Whether a leaf's gradient is reduced after each tile. One that is the same for all keys stays in registers instead.
template <class Leaf>
inline constexpr bool reduced_per_tile =
    Leaf::kind.differentiable && Leaf::varies != Varies::never && Leaf::varies != Varies::by_query;

template <class M>
inline constexpr bool needs_scratch =
    sum_over_leaves<M>([]<class Leaf>(std::type_identity<Leaf>) { return reduced_per_tile<Leaf> ? 1 : 0; }) > 0;

/// A row of the shared-memory tile in which those leaves reduce their gradients, one leaf after another.
using ScratchRow = std::remove_extent_t<decltype(SharedTile<float>::at)>;

/// A staged leaf with this thread's share of its gradient, in a block that owns queries.
template <class Leaf>
struct LearningLeaf : StagedLeaf<Leaf> {
  using StagedLeaf<Leaf>::StagedLeaf;
  using StagedLeaf<Leaf>::leaf;
  static constexpr Varies varies = Leaf::varies;

  Cells sums;

  MASKATTN_INLINE void accumulate(const InTile& at, FastLane g) {
    const int cell = reduced_per_tile<Leaf> ? at.cell : varies == Varies::by_query ? Cells::half(at.cell) : 0;
    sums[cell] += at.visible ? g.number : 0;
  }

  /// Reduces the tile's gradients. There must be a barrier between this call and the previous tile's.
  MASKATTN_DEVICE void end_tile([[maybe_unused]] const Region& tile, [[maybe_unused]] ScratchRow* scratch,
                                [[maybe_unused]] bool& used) {
    if constexpr (reduced_per_tile<Leaf>) {
      if (!leaf.wants_gradient()) return;
      if (used) sync_block();
      used = true;
      MASKATTN_UNROLL for (int cell = 0; cell < Cells::count; ++cell) {
        scratch[Cells::row(cell)][Cells::col(cell)] = sums[cell];
      }
      sync_block();
      Slots<varies>::for_each([&](int /*slot*/, int query, int key) {
        if (Slots<varies>::inside(tile, query, key)) leaf.add(tile.at(query, key), total(scratch, query, key));
      });
    }
  }

  MASKATTN_DEVICE void begin_tile() {
    if constexpr (reduced_per_tile<Leaf>) sums = {};
  }

  MASKATTN_DEVICE void end_walk([[maybe_unused]] const Region& own) const {
    if constexpr (Leaf::kind.differentiable && !reduced_per_tile<Leaf>) {
      if (!leaf.wants_gradient()) return;
      MASKATTN_UNROLL for (int half = 0; half < 2; ++half) leaf.add(own.at(Cells::row_of_half(half), 0), sums[half]);
    }
  }

 private:
  /// The sum over the pairs that read the same value as this one: the pair alone, its column or its diagonal.
  static MASKATTN_DEVICE float total(const ScratchRow* pairs, int query, int key) {
    if constexpr (varies == Varies::by_pair) return pairs[query][key];
    float sum = 0;
    for (int row = 0; row < tile_size; ++row) {
      const int col = varies == Varies::by_key ? key : row - query;
      if (col >= 0 && col < tile_size) sum += pairs[row][col];
    }
    return sum;
  }
};

/// The host's part: gives each leaf its sums before the kernel, and adds them to the gradients after it.
class MaskGradients {
 public:
  template <class M>
  auto attach(const M& mask) {
    return map_leaves(mask, [&]<class Leaf>(const Leaf& leaf) {
      if constexpr (!Leaf::kind.differentiable) {
        return leaf;
      } else if constexpr (LooksUp<Leaf>) {
        return Learned<Leaf>{leaf, open(leaf.table.gradient, false)};
      } else {
        return Learned<Leaf>{leaf, open(leaf.gradient, std::same_as<decltype(leaf.rule), PerPair>)};
      }
    });
  }

  bool wanted() const { return wanted_; }

  /// The axes along which a large dense bias is broadcast. Their blocks must run in separate launches.
  const Sharing& serial_axes() const { return serial_axes_; }

  template <class S>
  void finish() const {
    for (const auto& [sums, memory] : open_) {
      launch("a mask's gradient", KernelByThread::blocks_for(sums.size), ExactSumKernel<S>{{}, sums});
    }
  }

  MaskGradients(Index sequences, Index heads) : sequences_(sequences), heads_(heads) {}

 private:
  /// Exact sums take 16 times the memory of their tensor, which a dense bias can afford only if it is small.
  static constexpr Index most_dense = Index{1} << 18;

  ExactSums open(const View<float>& gradient, bool per_pair) {
    const Index size = gradient.shape().size();
    if (gradient.data() == nullptr || size == 0) return {};
    wanted_ = true;
    const FourAxes sizes = last_four(gradient.shape().padded());
    const bool by_sequences = sizes[0] < sequences_;
    const bool by_heads = sizes[1] < heads_;
    if (per_pair && sizes[2] > 1 && sizes[3] > 1 && (size > most_dense || (!by_sequences && !by_heads))) {
      serial_axes_ = {serial_axes_.sequences || by_sequences, serial_axes_.heads || by_heads};
      return {};
    }
    const int copies = ExactSums::copies_for(size);
    const Memory<ExactSum> memory = allocate_zeros<ExactSum>(copies * size);
    return open_.emplace_back(ExactSums{gradient.data(), size, copies, memory.get()}, memory).first;
  }

  Index sequences_;
  Index heads_;
  bool wanted_ = false;
  Sharing serial_axes_;
  PoolVector<std::pair<ExactSums, Memory<ExactSum>>> open_;
};

}  // namespace maskattn::detail::gpu

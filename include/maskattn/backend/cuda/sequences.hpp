// The device's copy of a batch's `Sequences`, which is uploaded once and not for every kernel.
#pragma once

#include <algorithm>
#include <array>

#include "maskattn/backend/cuda/memory.hpp"
#include "maskattn/backend/cuda/threads.hpp"
#include "maskattn/core/sequences.hpp"

namespace maskattn::detail::gpu {

/// Queries and keys in a tile of attention, and columns in a chunk of a head.
inline constexpr int tile_size = 64;

/// What kernels read of `Sequences`, with a list of all their tiles.
struct SequenceTable {
  const Index* offsets = nullptr;
  const Index* row_ids = nullptr;
  const Index* tile_starts = nullptr;  ///< For each tile, its sequence and its first row within that.
  Index tiles = 0;

  MASKATTN_INLINE Index offset(Index i) const { return offsets[i]; }
  MASKATTN_INLINE Index length(Index i) const { return offsets[i + 1] - offsets[i]; }
  MASKATTN_INLINE std::uint64_t row_id(Index row) const { return static_cast<std::uint64_t>(row_ids[row]); }
  MASKATTN_INLINE Index sequence_of(Index tile) const { return tile_starts[2 * tile]; }
  MASKATTN_INLINE Index start_of(Index tile) const { return tile_starts[2 * tile + 1]; }
};

class DeviceSequences {
 public:
  DeviceSequences() = default;

  /// Looks in the thread's small LRU cache, and uploads only on a miss.
  static DeviceSequences of(const Sequences& sequences) {
    auto& all = recent();
    auto* found = std::ranges::find_if(all, [&](const DeviceSequences& each) { return each.holds(sequences); });
    if (found == all.end()) *--found = DeviceSequences(sequences);
    std::rotate(all.begin(), found, found + 1);
    return all.front();
  }

  static void forget_all() { recent().fill({}); }

  const SequenceTable& table() const { return table_; }

 private:
  explicit DeviceSequences(const Sequences& sequences) : host_(sequences) {
    PoolVector<Index> all;
    for (Index i = 0; i <= sequences.count(); ++i) all.push_back(sequences.offset(i));
    for (Index row = 0; row < sequences.rows(); ++row) all.push_back(static_cast<Index>(sequences.row_id(row)));
    const Index before_tiles = std::ssize(all);
    for (Index i = 0; i < sequences.count(); ++i) {
      // Later queries see more keys if attention is causal, and long work should start first.
      for (Index n = ceil_div(sequences.length(i), tile_size); n-- > 0;) all.insert(all.end(), {i, n * tile_size});
    }
    memory_ = uploaded(all);
    const Index* start = memory_.get();
    table_ = {start, start + sequences.count() + 1, start + before_tiles, (std::ssize(all) - before_tiles) / 2};
  }

  static std::array<DeviceSequences, 8>& recent() {
    thread_local std::array<DeviceSequences, 8> all;
    return all;
  }

  bool holds(const Sequences& other) const { return host_.specified() && Access::state(host_) == Access::state(other); }

  Sequences host_;
  Memory<Index> memory_;
  SequenceTable table_;
};

/// `Dropout` with its threshold and scale precomputed, so that kernels need no double precision.
struct DropoutPattern {
  Dropout dropout{};
  bool active = dropout.active();
  std::uint32_t threshold = dropout.threshold();
  float scale = static_cast<float>(dropout.scale());

  MASKATTN_INLINE std::uint32_t seed(const SequenceTable& sequences, Index row, Index head = 0) const {
    return active ? dropout.row_seed(sequences.row_id(row), head) : 0;
  }
  MASKATTN_INLINE bool drops(std::uint32_t row_seed, Index column) const {
    return Dropout::draw(row_seed, static_cast<std::uint32_t>(column)) < threshold;
  }
  MASKATTN_INLINE float factor(std::uint32_t row_seed, Index column) const {
    return drops(row_seed, column) ? 0 : scale;
  }
};

}  // namespace maskattn::detail::gpu

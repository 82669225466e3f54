// Packs q, k, v and dy into the layout that the attention kernels read: aligned, padded, finite, in fp32 or bf16.
#pragma once

#include <array>

#include "maskattn/backend/arguments.hpp"
#include "maskattn/backend/cuda/tile.hpp"

namespace maskattn::detail::gpu {

/// The note of a query whose outputs have no gradient, such as padding. It has no part in any gradient, whatever it
/// holds.
inline constexpr float unused = -infinity;

/// [head, row, chunk, 64]. In a product 0 x NaN is NaN, so a masked row must not contain one. Numbers that are not
/// finite are packed as zero, and their row's `note` becomes NaN, which the kernels add where the row is visible.
template <class T>
struct PackedHeads {
  T* data = nullptr;
  float* notes = nullptr;  ///< [head, row]: NaN as above; otherwise 0, or for dy the row's baseline, or `unused`.
  Index rows = 0;
  int chunks = 0;
  int group = 1;

  MASKATTN_INLINE Index place(Index head, Index row) const { return static_cast<int>(head) / group * rows + row; }
  MASKATTN_INLINE float note(Index head, Index row) const { return notes[place(head, row)]; }

  MASKATTN_INLINE PaddedRows<T> from(Index head, Index row, Index count) const {
    return {data + place(head, row) * chunks * tile_size, static_cast<int>(count), chunks};
  }
  MASKATTN_INLINE PaddedRows<T> of_queries(const Region& r) const {
    return from(r.first.head, r.first.query_row, r.queries);
  }
  MASKATTN_INLINE PaddedRows<T> of_keys(const Region& r) const { return from(r.first.head, r.first.key_row, r.keys); }
};

/// A block for each tile and head of each tensor, and a warp for each row in turn.
template <class T>
struct PackKernel : Kernel {
  struct Job {
    Heads<const float> from;
    Heads<float> y;  ///< For dy.
    SequenceTable sequences;
    PackedHeads<T> to;
    Index end_block;
  };
  std::array<Job, 4> jobs;
  const float* d_lse;
  bool divides;

  MASKATTN_DEVICE void operator()() const {
    int n = 0;
    while (block_index() >= jobs[n].end_block) ++n;
    const Job& job = jobs[n];
    const Index block = job.end_block - 1 - block_index();
    const Index tile = block % job.sequences.tiles;
    const Site site{.sequence = job.sequences.sequence_of(tile), .head = block / job.sequences.tiles * job.from.group};
    const Index first = job.sequences.offset(site.sequence) + job.sequences.start_of(tile);
    const Index last = std::min(first + tile_size, job.sequences.offset(site.sequence + 1));
    for (Index row = first + warp_index(); row < last; row += threads / warp_size) pack(job, site, row);
  }

  MASKATTN_DEVICE void pack(const Job& job, const Site& site, Index row) const {
    const float* from = job.from.row(site, row);
    const float* y = job.y.data != nullptr ? job.y.row(site, row) : nullptr;
    const Index place = job.to.place(site.head, row);
    auto* to = reinterpret_cast<Pair<T>*>(job.to.data + place * job.to.chunks * tile_size);
    float note = 0;
    bool nonzero = false;
    for (int col = 2 * lane_index(); col < job.to.chunks * tile_size; col += tile_size) {
      const auto read = [&](const float* x, Index stride, int c) {
        return x != nullptr && c < job.from.width ? x[c * stride] : 0;
      };
      const auto pair = Pair<T>::of(read(from, job.from.col_stride, col), read(from, job.from.col_stride, col + 1));
      note += pair.first() * read(y, 1, col) + pair.second() * read(y, 1, col + 1);  // without y, 0 or NaN
      nonzero = nonzero || pair.first() != 0 || pair.second() != 0;
      to[col / 2] = std::isfinite(pair.first()) && std::isfinite(pair.second()) ? pair : Pair<T>::of(0, 0);
    }
    note = warp_reduce(note, Sum{});
    if (y != nullptr) {
      const float of_lse = d_lse != nullptr ? d_lse[place] : 0;
      const float baseline = (divides ? note : 0 * note) - of_lse;
      note = ballot(nonzero) == 0 && of_lse == 0 ? unused : baseline + 0 * baseline;  // an overflow becomes NaN
    }
    if (lane_index() == 0) job.to.notes[place] = note;
  }
};

/// What the tiled kernels receive of a call. `whole_region` takes it.
template <class T>
struct PackedCall {
  SequenceTable queries;
  SequenceTable keys;
  Index heads;
  Align align;
  bool causal;
  float scale;
  DropoutPattern dropout;
  Denominator<float> denominator;
  float* statistics;
  PackedHeads<T> q{};
  PackedHeads<T> k{};
  PackedHeads<T> v{};
  PackedHeads<T> dy{};

  MASKATTN_INLINE float& shift(Index head, Index row) const { return statistics[head * q.rows + row]; }
  MASKATTN_INLINE float& inverse_mass(Index head, Index row) const { return shift(heads + head, row); }
};

/// Packs a call's tensors, in one allocation and one launch, and holds them.
template <class T>
class Packing {
 public:
  explicit Packing(const AttentionArguments<float>& from, const AttentionGradients<float>& d = {})
      : queries_(DeviceSequences::of(from.queries)),
        keys_(DeviceSequences::of(from.keys)),
        call_{queries_.table(), keys_.table(),  from.heads,       from.align,     from.causal,
              from.scale,       {from.dropout}, from.denominator, from.statistics} {
    PackKernel<T> kernel{};
    kernel.d_lse = d.lse;
    kernel.divides = from.denominator.divides;
    kernel.jobs[0] = {from.q, {}, call_.queries, {}, 0};
    kernel.jobs[1] = {from.k, {}, call_.keys, {}, 0};
    kernel.jobs[2] = {from.v, {}, call_.keys, {}, 0};
    if (d.y.data != nullptr) kernel.jobs[3] = {d.y, from.y, call_.queries, {}, 0};

    const auto rows = [&](const Heads<const float>& x) { return from.heads / x.group * x.rows; };
    const auto numbers = [&](const Heads<const float>& x) { return rows(x) * round_up(x.width, tile_size); };
    const auto bytes = [&](const Heads<const float>& x) {
      return round_up(numbers(x) * sizeof(T) + rows(x) * sizeof(float), 256);
    };
    Index total = 0;
    for (const auto& job : kernel.jobs) total += bytes(job.from);
    memory_ = allocate<std::byte>(total);

    std::byte* next = memory_.get();
    Index blocks = 0;
    for (auto& job : kernel.jobs) {
      T* data = reinterpret_cast<T*>(std::exchange(next, next + bytes(job.from)));
      job.to = {data, reinterpret_cast<float*>(data + numbers(job.from)), job.from.rows,
                static_cast<int>(ceil_div(job.from.width, tile_size)), static_cast<int>(job.from.group)};
      job.end_block = blocks += from.heads / job.from.group * job.sequences.tiles;
    }
    launch("attention's packing", blocks, kernel);
    call_.q = kernel.jobs[0].to;
    call_.k = kernel.jobs[1].to;
    call_.v = kernel.jobs[2].to;
    call_.dy = kernel.jobs[3].to;
  }

  const PackedCall<T>& call() const { return call_; }

 private:
  DeviceSequences queries_;
  DeviceSequences keys_;
  PackedCall<T> call_;
  Memory<std::byte> memory_;
};

}  // namespace maskattn::detail::gpu

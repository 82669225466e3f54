// Reads a table at given indices, or adds to it there. Embeddings, `take`, `gather` and `scatter_add` are all this.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "maskattn/backend/cuda/merge_sort.hpp"
#include "maskattn/backend/indexing.hpp"

namespace maskattn::detail::gpu {

inline Memory<Token> uploaded_indices(const Indexing& indexing) {
  return uploaded(std::span(indexing.indices.data(), indexing.indices.shape().size()));
}

template <class S>
struct GatherKernel : KernelByThread {
  S* y;
  const S* table;
  const Token* indices;
  IndexingLoops nest;
  Index size;
  Index step;
  S scale;

  MASKATTN_DEVICE void operator()() const {
    if (item() >= size) return;
    const IndexingOffsets at = nest.at(item());
    y[at.dense] = scale * table[at.table + indices[at.index] * step];
  }
};

template <class S>
void gather(const View<S>& y, const View<const S>& table, const Indexing& indexing, S scale) {
  const IndexingLoops nest = IndexingLoops::of(y, table, indexing);
  const Memory<Token> indices = uploaded_indices(indexing);
  launch("a gather", KernelByThread::blocks_for(nest.size()),
         GatherKernel<S>{{}, y.data(), table.data(), indices.get(), nest, nest.size(), indexing.step(table), scale});
}

/// An entry's key is its destination in the table, followed by its own number in the low `shift` bits.
template <class Key>
struct DestinationKernel : KernelByThread {
  Key* keys;
  const Token* indices;
  IndexingLoops entries;
  Index count;
  Index step;
  int shift;

  MASKATTN_DEVICE void operator()() const {
    if (item() >= count) return;
    const IndexingOffsets at = entries.at(item());
    keys[item()] = static_cast<Key>(at.table + indices[at.index] * step) << shift | item();
  }
};

/// The entries come sorted by destination, and the thread at the first of each sums them all. So there are no atomics.
template <class S>
struct ScatterKernel : KernelByThread {
  S* table;
  const S* x;
  const std::uint64_t* keys;
  IndexingLoops entries;
  IndexingLoops columns;
  Index count;
  Index width;
  int shift;
  S scale;

  MASKATTN_DEVICE void operator()() const {
    const Index first = item() / width;
    if (first >= count) return;
    const std::uint64_t destination = keys[first] >> shift;
    if (first > 0 && keys[first - 1] >> shift == destination) return;
    const IndexingOffsets column = columns.at(item() - first * width);
    S total = 0;
    for (Index i = first; i < count && keys[i] >> shift == destination; ++i) {
      total += x[entries.at(static_cast<Index>(keys[i] - (destination << shift))).dense + column.dense];
    }
    table[static_cast<Index>(destination) + column.table] += scale * total;
  }
};

template <class S>
void scatter_add(const View<S>& table, const View<const S>& x, const Indexing& indexing, S scale) {
  if (x.shape().size() == 0) return;
  // Columns share their indices and never meet in the table, as those of an embedding, so one sort serves them all.
  IndexingLoops entries;
  IndexingLoops columns;
  for (const auto& loop : IndexingLoops::of(x, table, indexing).loops) {
    (loop.stride.index == 0 && loop.stride.table != 0 ? columns : entries).enclose(loop);
  }
  const Index count = entries.size();
  const auto bits_of = [](Index n) { return 64 - std::countl_zero(static_cast<std::uint64_t>(n)); };
  const int shift = bits_of(count);
  require(shift + bits_of(table.shape().size()) <= 64, "CUDA: ", count, " indices are too many to add to shape ",
          table.shape(), " at once");

  const Memory<Token> indices = uploaded_indices(indexing);
  auto keys = allocate<std::uint64_t>(count);
  launch("a scatter's keys", KernelByThread::blocks_for(count),
         DestinationKernel<std::uint64_t>{{}, keys.get(), indices.get(), entries, count, indexing.step(table), shift});
  keys = lowest_keys(std::move(keys), 1, count, count);
  launch(
      "a scatter", KernelByThread::blocks_for(x.shape().size()),
      ScatterKernel<S>{{}, table.data(), x.data(), keys.get(), entries, columns, count, columns.size(), shift, scale});
}

}  // namespace maskattn::detail::gpu

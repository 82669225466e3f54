// The places of the first k numbers of each line, in the order of a `Ranking`: argmax, top-k and argsort.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "maskattn/backend/cuda/merge_sort.hpp"
#include "maskattn/backend/indexing.hpp"

namespace maskattn::detail::gpu {

/// A key has a number's rank in its upper half and its place in the lower, so no two tie. Key i of a line is the lowest
/// of those of its elements i, i + count, ...
template <class S>
struct RankKeyKernel : KernelByThread {
  std::uint64_t* keys;  ///< [lines, count]
  const S* x;
  Index lines;
  Index length;
  Index after;
  Index count;
  Ranking ranking;

  MASKATTN_DEVICE void operator()() const {
    if (item() >= lines * count) return;
    const Index col = item() % after;
    const Index first = item() / after % count;
    const Index matrix = item() / after / count;
    std::uint64_t lowest = ~std::uint64_t{0};
    for (Index i = first; i < length; i += count) {
      const auto rank = ranking.key<S>(std::bit_cast<SortKey<S>>(x[(matrix * length + i) * after + col]));
      const std::uint64_t key = std::uint64_t{static_cast<std::uint32_t>(rank) ^ 0x80000000U} << 32 | i;
      lowest = key < lowest ? key : lowest;
    }
    keys[(matrix * after + col) * count + first] = lowest;
  }
};

template <class Key>
struct PlacesKernel : KernelByThread {
  Token* places;    ///< [before, k, after]
  const Key* keys;  ///< [before, after, k]
  Index size;
  Index k;
  Index after;

  MASKATTN_DEVICE void operator()() const {
    if (item() >= size) return;
    const Index line = item() / after / k * after + item() % after;
    places[item()] = static_cast<Token>(keys[line * k + item() / after % k]);
  }
};

template <class S>
void order(const View<Token>& places, const View<const S>& x, Ranking ranking) {
  const Index size = places.shape().size();
  if (size == 0) return;
  const Index length = x.shape()[1];
  const Index after = x.shape()[2];
  const Index lines = x.shape()[0] * after;
  const Index k = places.shape()[1];
  const Index count = k == 1 ? ceil_div(length, 64) : length;  // for one winner, most need no key in memory
  auto keys = allocate<std::uint64_t>(lines * count);
  launch("a sort's keys", KernelByThread::blocks_for(lines * count),
         RankKeyKernel<S>{{}, keys.get(), x.data(), lines, length, after, count, ranking});
  keys = lowest_keys(std::move(keys), lines, count, k);
  const Memory<Token> found = allocate<Token>(size);
  launch("a sort's places", KernelByThread::blocks_for(size),
         PlacesKernel<std::uint64_t>{{}, found.get(), keys.get(), size, k, after});
  download(std::span(places.data(), size), found.get());
}

}  // namespace maskattn::detail::gpu

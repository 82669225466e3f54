// The places of the first k numbers of each line, in the order of a `Ranking`: argmax, top-k and argsort.
#pragma once

#include <algorithm>

#include "maskattn/backend/cpu/key_sort.hpp"
#include "maskattn/backend/cpu/parallel.hpp"
#include "maskattn/backend/cpu/tile.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// For each lane, the lowest key that it was offered, and the place that came with its first offer.
template <class S>
struct LowestKeys {
  using K = KeyLanes<S>;

  typename K::Keys keys = K::all(K::last);
  typename K::Keys places{};

  MASKATTN_INLINE void offer(typename K::Keys next, typename K::Keys at) {
    places = next < keys ? at : places;
    keys = next < keys ? next : keys;
  }

  /// The first place of the lowest key in any lane.
  MASKATTN_INLINE Token winner() const {
    auto lowest = K::last;
    for (Index i = 0; i < Lanes<S>::width; ++i) lowest = std::min(lowest, +keys[i]);
    const auto tied = keys == lowest ? places : K::all(K::last);
    auto place = K::last;
    for (Index i = 0; i < Lanes<S>::width; ++i) place = std::min(place, +tied[i]);
    return static_cast<Token>(place);
  }
};

/// Orders lines of one length, in bundles of at most as many as a packet has lanes.
template <class S>
class LineOrderer {
 public:
  LineOrderer(Index length, Index k, Ranking ranking)
      : length_(length),
        k_(k),
        ranking_(ranking),
        groups_(round_up(2 * k, width)),
        entries_(k > 1 ? length : 0),
        minima_(k > 1 && filters() ? groups_ : 0) {}

  /// Each row of x is a line, and gives that row of `places`. Either its rows or its columns are adjacent.
  void order(MatrixView<Token> places, MatrixView<const S> x) {
    if (k_ == 1 && (x.col_stride != 1 || length_ <= 2 * width)) return first_of_each(places, by_rows(x.transposed()));
    x = by_rows(x);
    for (Index line = 0; line < x.rows; ++line) {
      if (k_ == 1) {
        places(line, 0) = first_of(x.row(line));
      } else {
        sort_first_k(x.row(line));
        for (Index i = 0; i < k_; ++i) places(line, i) = entries_.places()[i];
      }
    }
  }

 private:
  using L = Lanes<S>;
  using K = KeyLanes<S>;
  using Key = SortKey<S>;
  static constexpr Index width = L::width;

  /// `x` with adjacent columns.
  MatrixView<const S> by_rows(MatrixView<const S> x) {
    if (x.col_stride == 1) return x;
    const Index pitch = round_up(x.cols, width);
    if (x.rows * pitch > room_) copy_ = Scratch<S>(room_ = x.rows * pitch);
    if (x.rows == 1) {
      for (Index i = 0; i < x.cols; ++i) copy_[i] = x(0, i);
    } else {
      copy_rows(copy_.get(), pitch, x);
    }
    return {copy_.get(), x.rows, x.cols, pitch};
  }

  /// For k = 1, with a line in each lane. The lines are the columns of x.
  void first_of_each(MatrixView<Token> places, MatrixView<const S> x) const {
    LowestKeys<S> lowest;
    for (Index i = 0; i < length_; ++i) lowest.offer(K::of(L::load(x.row(i), x.cols), ranking_), K::all(i));
    for (Index line = 0; line < x.cols; ++line) places(line, 0) = static_cast<Token>(lowest.places[line]);
  }

  /// For k = 1, with a line along the lanes. Its last packet overlaps the one before.
  Token first_of(const S* line) const {
    LowestKeys<S> lowest;
    const auto offer = [&](Index i) { lowest.offer(K::of(L::load(line + i), ranking_), K::ramp(i)); };
    for (Index i = 0; i < length_ - width; i += width) offer(i);
    offer(length_ - width);
    return lowest.winner();
  }

  /// Whether k is so small that it pays to drop most of a line before the sort.
  bool filters() const { return 3 * groups_ <= length_; }

  /// The keys of a packet from place `first` on. Lanes past the end of the line come last.
  MASKATTN_INLINE typename K::Keys keys_at(const S* line, Index first) const {
    const Index left = length_ - first;
    if (left >= width) return K::of(L::load(line + first), ranking_);
    return K::ramp(0) < K::all(left) ? K::of(L::load(line + first, left), ranking_) : K::all(K::last);
  }

  void sort_first_k(const S* line) {
    if (filters()) return entries_.sort(keep_up_to(line, bound_on_kth(line)));
    for (Index i = 0; i < length_; i += width) K::store(entries_.keys() + i, keys_at(line, i));
    entries_.number_and_sort(length_);
  }

  /// Deals the keys out to about 2 k groups. At least k keys are no higher than the k-th lowest of the groups' minima,
  /// and as a rule few more than k are.
  Key bound_on_kth(const S* line) {
    for (Index group = 0; group < groups_; group += width) {
      auto lowest = K::all(K::last);
      for (Index i = group; i < length_; i += groups_) {
        const auto next = keys_at(line, i);
        lowest = next < lowest ? next : lowest;
      }
      K::store(minima_.keys() + group, lowest);
    }
    minima_.number_and_sort(groups_);
    return minima_.keys()[k_ - 1];
  }

  /// Lists the keys that may be among the first k, with their places. Returns how many they are.
  Index keep_up_to(const S* line, Key bound) {
    Index kept = 0;
    for (Index first = 0; first < length_; first += width) {
      const Key limit = kept < k_ ? bound + 1 : bound;  // a tie with the bound loses to k earlier keys
      const auto next = keys_at(line, first);
      if (!K::any_below(next, limit)) continue;
      for (Index i = 0; i < width; ++i) {
        entries_.keys()[kept] = next[i];
        entries_.places()[kept] = static_cast<Token>(first + i);
        kept += next[i] < limit ? 1 : 0;
      }
    }
    return kept;
  }

  Index length_;
  Index k_;
  Ranking ranking_;
  Index groups_;
  KeyList<S> entries_;
  KeyList<S> minima_;
  Scratch<S> copy_;
  Index room_ = 0;  ///< In `copy_`.
};

template <class S>
void order_lines(const View<Token>& places, const View<const S>& x, Ranking ranking) {
  if (places.shape().size() == 0) return;
  constexpr Index width = Lanes<S>::width;
  const Index length = x.shape()[1];
  const Index after = x.shape()[2];
  const Index k = places.shape()[1];
  // Along the last axis the lines are the rows of one matrix. Otherwise they are the columns of many.
  const Index matrices = after == 1 ? 1 : x.shape()[0];
  const Index lines = after == 1 ? x.shape()[0] : after;
  const auto lines_of = [&]<class T>(T* data, Index matrix, Index size) {
    return after == 1 ? MatrixView<T>{data, lines, size, size, 1}
                      : MatrixView<T>{data + matrix * size * after, lines, size, 1, after};
  };
  // Threads can share a few long lines only if each goes alone, which is cheap if it is nearly contiguous.
  const bool alone = length > 1024 && after <= (k == 1 ? 1 : 8);
  const Index bundle = alone ? 1 : std::min(width, lines);
  const Index bundles = ceil_div(lines, bundle);
  const Index cost = bundle * length * element_cost * (k == 1 ? 1 : 8);
  parallel_ranges(matrices * bundles, cost, [&](Index begin, Index end) {
    LineOrderer<S> orderer(length, k, ranking);
    for (Index task = begin; task < end; ++task) {
      const Index first = task % bundles * bundle;
      const Index count = std::min(bundle, lines - first);
      orderer.order(lines_of(places.data(), task / bundles, k).block(first, 0, count, k),
                    lines_of(x.data(), task / bundles, length).block(first, 0, count, length));
    }
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail

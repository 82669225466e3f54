// Some sequences of a data set, and their rows and labels packed into a batch.
#pragma once

#include <limits>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "maskattn/ops/embedding.hpp"

namespace maskattn {

/// It picks its part of the data set's tensors and lists, as a `Shard` does of a batch's. These parts are copies.
class Minibatch {
 public:
  /// The sequences of `data` at these places, in this order.
  Minibatch(Sequences data, std::span<const Index> places)
      : data_(std::move(data)), places_(places.begin(), places.end()) {
    detail::PoolVector<Index> lengths;
    for (const Index i : places_) {
      detail::require(0 <= i && i < data_.count(), "Minibatch: sequence ", i, " lies outside the ", data_.count(),
                      " of the data set");
      lengths.push_back(data_.length(i));
    }
    sequences_ = Sequences(lengths, places_);
  }

  /// Their ids are their places, so the dropout of a sequence does not depend on the batch that it is in.
  const Sequences& sequences() const& { return sequences_; }
  Sequences sequences() && { return sequences_; }  // a reference into a temporary would dangle

  /// Where each sequence is in the data set.
  const std::vector<Index>& places() const& { return places_; }
  std::vector<Index> places() && { return places_; }

  /// This batch's part of a tensor or a range that has an entry for each row of the data set. A range gives a vector.
  auto per_row(const auto& all) const {
    Selection rows{.total = data_.rows(), .unit = "row"};
    for (const Index i : places_) rows.add(data_.offset(i), data_.length(i));
    return rows.of(all);
  }

  /// The same with an entry for each sequence.
  auto per_sequence(const auto& all) const {
    Selection members{.total = data_.count(), .unit = "sequence"};
    for (const Index i : places_) members.add(i, 1);
    return members.of(all);
  }

 private:
  /// Runs of adjacent entries, out of `total`.
  struct Selection {
    struct Run {
      Index first;
      Index count;
    };

    Index total;
    const char* unit;
    detail::PoolVector<Run> runs{};
    Index size = 0;

    void add(Index first, Index count) {
      runs.push_back({first, count});
      size += count;
    }

    void check(Index entries) const {
      detail::require(entries == total, "Minibatch::per_", unit, ": ", entries, " entries for a data set of ", total,
                      " ", unit, "s");
    }

    template <std::ranges::random_access_range Range>
    auto of(const Range& all) const {
      check(std::ssize(all));
      std::vector<std::ranges::range_value_t<Range>> picked;
      picked.reserve(size);
      for (const auto& [first, count] : runs) {
        for (Index i = first; i < first + count; ++i) picked.push_back(std::begin(all)[i]);
      }
      return picked;
    }

    template <Backend B>
    Tensor<B> of(const Tensor<B>& all) const {
      check(all.shape()[0]);
      const bool is_table = all.size() > 0 && all.view().contiguous() && total <= std::numeric_limits<Token>::max();
      return is_table ? gathered(all) : copied_by_run(all);
    }

    /// In one kernel.
    template <Backend B>
    Tensor<B> gathered(const Tensor<B>& all) const {
      detail::PoolVector<Token> ids;
      ids.reserve(size);
      for (const auto& [first, count] : runs) {
        for (Index i = first; i < first + count; ++i) ids.push_back(static_cast<Token>(i));
      }
      const Var<B> table = all.reshape({total, -1});
      return embedding(table, ids).value().reshape(all.shape().with(0, size));
    }

    /// For any strides. Making a table of them would copy the whole data set for each batch.
    template <Backend B>
    Tensor<B> copied_by_run(const Tensor<B>& all) const {
      auto picked = Tensor<B>::empty(all.shape().with(0, size));
      for (Index next = 0; const auto& [first, count] : runs) {
        picked.slice(0, next, count).assign(all.slice(0, first, count));
        next += count;
      }
      return picked;
    }
  };

  Sequences data_;
  std::vector<Index> places_;
  Sequences sequences_;
};

}  // namespace maskattn

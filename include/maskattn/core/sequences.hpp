// How the rows of a packed batch divide into sequences. There is no padding, so there is no padding mask.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <tuple>
#include <utility>

#include "maskattn/core/access.hpp"
#include "maskattn/core/pool.hpp"
#include "maskattn/core/random.hpp"
#include "maskattn/core/shape.hpp"

namespace maskattn {

/// Lengths {2, 3} mean that rows 0-1 are one sequence and rows 2-4 the next. Immutable, and cheap to copy.
class Sequences {
 public:
  /// Unspecified. Operations that accept this treat all their rows as one sequence.
  Sequences() = default;

  Sequences(std::initializer_list<Index> lengths) : Sequences(std::span(lengths.begin(), lengths.size())) {}

  /// `ids` tell the sequences apart for dropout, and default to 0, 1, 2, ... Give a sentence its number in the corpus,
  /// and its dropout does not depend on the batch that it is in.
  template <std::ranges::sized_range Lengths>
    requires std::integral<std::ranges::range_value_t<Lengths>>
  Sequences(const Lengths& lengths, std::span<const Index> ids = {}) {
    detail::require(ids.empty() || ids.size() == std::size(lengths), "Sequences: ", ids.size(), " ids for ",
                    std::size(lengths), " lengths");
    auto table = detail::make_pooled<Table>();
    table->offsets.reserve(std::size(lengths) + 1);
    table->offsets.push_back(0);
    for (const auto each : lengths) {
      const Index i = std::ssize(table->offsets) - 1;
      const auto size = static_cast<Index>(each);
      detail::require(size >= 0, "Sequences: sequence ", i, " has length ", size);
      table->offsets.push_back(table->offsets.back() + size);
      table->longest = std::max(table->longest, size);
    }
    table_ = table;
    if (ids.empty() && rows() == count() * longest()) return;
    table->row_ids.reserve(rows());
    for (Index i = 0; i < count(); ++i) {
      const Rng stream(ids.empty() ? i : ids[i]);
      for (Index t = 0; t < length(i); ++t) table->row_ids.push_back(stream.bits(t));
    }
  }

  /// `count` sequences of one length, as in a [count, length, ...] tensor.
  static Sequences uniform(Index count, Index length) {
    detail::require(count >= 0, "Sequences: the count is ", count);
    return {detail::PoolVector<Index>(count, length)};
  }

  bool specified() const { return table_ != nullptr; }
  Index count() const { return specified() ? std::ssize(table_->offsets) - 1 : 0; }
  Index rows() const { return specified() ? table_->offsets.back() : 0; }
  Index longest() const { return specified() ? table_->longest : 0; }

  /// The first row of sequence i, for 0 <= i <= count().
  Index offset(Index i) const { return table_->offsets[i]; }
  Index length(Index i) const { return offset(i + 1) - offset(i); }

  /// A hash of a row's sequence id and position.
  std::uint64_t row_id(Index row) const {
    return table_->row_ids.empty() ? Rng(row / longest()).bits(row % longest()) : table_->row_ids[row];
  }

  /// `number` sequences from `first` on. They keep their ids, and so their dropout.
  Sequences slice(Index first, Index number) const {
    detail::require(specified() && first >= 0 && number >= 0 && number <= count() - first, "Sequences: ", number,
                    " from ", first, " on lie outside the ", count(), " that there are");
    auto table = detail::make_pooled<Table>();
    for (Index i = first; i <= first + number; ++i) table->offsets.push_back(offset(i) - offset(first));
    for (Index i = first; i < first + number; ++i) table->longest = std::max(table->longest, length(i));
    table->row_ids.reserve(table->offsets.back());
    for (Index row = offset(first); row < offset(first + number); ++row) table->row_ids.push_back(row_id(row));
    Sequences part;
    part.table_ = std::move(table);
    return part;
  }

  /// These sequences, checked against the rows of a tensor, or one sequence of all the rows if unspecified.
  Sequences over(Index tensor_rows, const char* operation) const {
    if (!specified()) return {tensor_rows};
    detail::require(rows() == tensor_rows, operation, ": the sequence lengths add up to ", rows(), " but there are ",
                    tensor_rows, " rows");
    return *this;
  }

 private:
  friend detail::Access;

  /// The same for all copies, and for batches of one shape. For a backend that keeps its own table of them.
  std::tuple<const void*, Index, Index> state() const {
    return {specified() && !table_->row_ids.empty() ? table_.get() : nullptr, count(), longest()};
  }

  struct Table {
    detail::PoolVector<Index> offsets;
    detail::PoolVector<std::uint64_t> row_ids;  ///< None if the lengths are equal and the ids are the default.
    Index longest = 0;
  };
  std::shared_ptr<const Table> table_;
};

}  // namespace maskattn

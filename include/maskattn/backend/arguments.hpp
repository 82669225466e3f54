// What the kernels of every backend receive. Views point into the backend's memory; spans and `Sequences` are the
// host's.
#pragma once

#include <atomic>
#include <limits>
#include <span>

#include "maskattn/core/random.hpp"
#include "maskattn/core/sequences.hpp"
#include "maskattn/core/tokens.hpp"
#include "maskattn/core/view.hpp"
#include "maskattn/expr/node.hpp"
#include "maskattn/mask/weighing.hpp"

namespace maskattn {

/// Where the queries stand when a sequence has more or fewer of them than keys.
enum class Align {
  end,    ///< The last query stands on the last key: queries that continue earlier ones.
  start,  ///< The first query stands on the first key: cross-attention.
};

namespace detail {

/// How much work a backend likes to be given at once: what fits a CPU's cache, or what fills a GPU.
struct Grain {
  bool parallel;    ///< Whether `for_each` may run its jobs at the same time.
  Index shard;      ///< Tokens in a shard of a batch, in units of the setting `shard_tokens`.
  Index loss_rows;  ///< Rows of logits.
  Index tensors;    ///< Parameters that an optimiser updates together.
};

/// Whether a kernel replaces what its destination holds, or adds to it.
enum class Write : bool { assign, add };

/// A kernel's destination. Without data, the result is not wanted. One that a statement sums into is contiguous.
template <class T>
struct Output {
  View<T> view{};
  Write write = Write::assign;

  constexpr bool wanted() const { return view.data() != nullptr; }
};

/// A leaf of an element-wise statement. It broadcasts to the statement's shape, and its gradient sums back.
template <class S, Kind K>
struct BoundTensor {
  static constexpr Kind kind = K;
  View<const S> values{};
  Output<S> gradient{};
};

/// One of many statements that are independent of each other, and so may run as one kernel.
template <class S, class E>
struct Statement {
  Output<S> out;
  Shape shape;
  E tree;
  const S* gate = nullptr;  ///< If given, the statement runs only if this number is finite.
};

/// How a statement's values meet a destination that is smaller than the statement. An empty statement writes nothing.
enum class Reduce { sum, max, min };

/// What a reduction starts from.
template <class S>
constexpr S identity_of(Reduce reduce) {
  constexpr S infinity = std::numeric_limits<S>::infinity();
  if (reduce == Reduce::sum) return -S{0};  // which leaves every term as it is, even a zero of either sign
  return reduce == Reduce::max ? -infinity : infinity;
}

/// Whether a softmax gives the probabilities or their logarithms.
enum class Softmax { plain, log };

/// c = residual + dropout(relu(a b + bias)), each step optional, while the product is still in the cache.
template <class S>
struct Epilogue {
  Write write = Write::assign;  ///< `Write::add` goes with none of the others.
  const S* bias = nullptr;
  bool relu = false;
  Dropout dropout{};
  Sequences sequences{};  ///< Needed for dropout.
  MatrixView<const S> residual{};
};

/// y = (x - mean) / sqrt(variance + epsilon) * gain + bias, over each row. Columns are adjacent.
template <class S>
struct NormArguments {
  MatrixView<const S> x{};
  const S* gain = nullptr;
  const S* bias = nullptr;  ///< Without one the mean counts as 0, which makes it an RMS norm.
  S epsilon{};
  S* statistics = nullptr;  ///< [rows, 2]: the mean and 1 / deviation. Forward writes them, backward reads them.
};

template <class S>
struct NormGradients {
  MatrixView<const S> y{};
  Output<S> x{};
  S* gain = nullptr;  ///< Added to.
  S* bias = nullptr;
};

/// q, k, v, y or a gradient of theirs, as [sequence, head, row, column] with any strides. Rows are numbered through the
/// whole batch, so packed rows and rectangular batches are read alike.
template <class T>
struct Heads {
  T* data = nullptr;
  Index rows = 0;
  Index width = 0;
  Index group = 1;         ///< How many heads of the queries share one of these.
  Index sequence_gap = 0;  ///< What each sequence's start adds to the strides of the rows before it.
  Index head_stride = 0;
  Index row_stride = 0;
  Index col_stride = 1;

  /// The rows that belong to a region's queries.
  constexpr MatrixView<T> of_queries(const Region& region) const {
    return {row(region.first, region.first.query_row), region.queries, width, row_stride, col_stride};
  }
  constexpr MatrixView<T> of_keys(const Region& region) const {
    return {row(region.first, region.first.key_row), region.keys, width, row_stride, col_stride};
  }
  constexpr T* row(const Site& site, Index number) const {
    return data + (site.sequence * sequence_gap + site.head / group * head_stride + number * row_stride);
  }
};

template <class S>
struct AttentionInputs {
  Heads<const S> q{};
  Heads<const S> k{};
  Heads<const S> v{};
  Index heads = 1;  ///< Of the queries.
  S scale = 1;
  bool causal = false;
  Denominator<S> denominator{};
  /// [2, heads, queries]: each row's `RowScale::shift` and `inverse_mass`. Forward writes them and backward reads them.
  /// A step may have none.
  S* statistics = nullptr;
  std::atomic<Index>* computed_pairs = nullptr;  ///< As in `AttentionOptions`.
};

template <class S>
struct AttentionArguments : AttentionInputs<S> {
  Sequences queries{};
  Sequences keys{};
  Align align = Align::end;
  Dropout dropout{};
  Heads<S> y{};  ///< With adjacent columns. Forward writes it, backward reads it.
};

/// Backward reads y's, and overwrites those of q, k and v that have data. These do not overlap, and have adjacent
/// columns.
template <class S>
struct AttentionGradients {
  Heads<const S> y{};
  Heads<S> q{};
  Heads<S> k{};
  Heads<S> v{};
  const S* lse = nullptr;  ///< [heads, queries]: that of the log-sum-exp, if it has one.
};

/// For each lone query of a decoding step, the rows of k and v that it sees, by position. Beams share rows through
/// this table, so the cache is never copied when they reorder.
struct KeyTable {
  PoolVector<Index> offsets{0};  ///< Query i owns rows[offsets[i]] up to rows[offsets[i + 1]].
  PoolVector<Index> rows{};
  PoolVector<Index> sequences{};  ///< Query i's sentence in the batch.

  std::span<const Index> of(Index i) const { return std::span(rows).subspan(offsets[i], offsets[i + 1] - offsets[i]); }
};

template <class S>
struct StepArguments : AttentionInputs<S> {
  const KeyTable* table = nullptr;
  Index position = 0;  ///< Of every query.
  Heads<S> y{};
  Index first_key = 0;  ///< The position of each query's first row in the table.
  bool bf16 = false;    ///< k and v are as `pack_bf16` writes them, and so have half their width.
};

/// The turns of rotary positions.
template <class S>
struct Rotation {
  MatrixView<const S> cosines;  ///< [positions, pairs], or one row for all positions.
  MatrixView<const S> sines;
  bool adjacent;  ///< Whether the columns of a pair are neighbours, and not a half of those that turn apart.
  S direction;    ///< 1, or -1 to turn back.
};

/// Per row: the smoothed loss, then the target's negative log-probability.
template <class S>
struct LossArguments {
  MatrixView<S> logits{};  ///< Replaced by the gradient of the smoothed loss, if that is wanted.
  std::span<const Token> targets{};
  S smoothing = 0;
  bool gradient = false;
  S* losses = nullptr;
  S* surprisals = nullptr;
};

/// A possible next token.
struct Candidate {
  Token token = 0;
  double log_probability = 0;
};

}  // namespace detail
}  // namespace maskattn

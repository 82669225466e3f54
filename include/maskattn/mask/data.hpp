// The hard masks that read tensors. They are predicates, so the tiles that they hide are skipped.
#pragma once

#include <utility>

#include "maskattn/mask/operands.hpp"
#include "maskattn/mask/static.hpp"

namespace maskattn {
namespace detail::op {

/// x != 0, for a tensor that says which keys to keep. Its own type lets a call check the tensor.
struct IsKept : Test {
  static constexpr const char* name = "!= 0";
  static MASKATTN_INLINE auto value(auto x) { return select(x == decltype(x){0}, {0}, decltype(x){1}); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return Interval::truth(x.always(), x.never()); }
};

}  // namespace detail::op

namespace mask {

/// The keys at which `keep` is not zero. It is [sequences, heads, queries, keys], or broadcasts to that.
/// A tensor of 0 and minus infinity is refused: that is for `bias`.
///
///     1 0 1     # . #
///     0 0 0     . . .
///     0 7 0     . # .
template <Expression A>
auto dense(A keep) {
  return detail::node<detail::op::IsKept>(per_pair(std::move(keep)));
}

/// The same for square blocks: `layout` has one entry for each `block_size` queries and keys.
///
///             # # . .
///     1 0     # # . .     block_size 2
///     1 1     # # # #
///             # # # #
template <Expression A>
auto block_sparse(A layout, Index block_size) {
  detail::require_at_least(1, block_size, "mask::block_sparse: the block size");
  return detail::node<detail::op::IsKept>(per_block(std::move(layout), block_size));
}

/// The keys that have the query's id, with one id for each packed row. An id that the scalar may have rounded is
/// refused. `document_ids` takes ids of any size.
///
///     7     # # . .
///     7     # # . .
///     2     . . # #
///     2     . . # #
template <Expression A, Expression B>
auto documents(A query_ids, B key_ids) {
  return per_query(std::move(query_ids)) == per_key(std::move(key_ids));
}

template <Expression A>
auto documents(const A& ids) {
  return documents(ids, ids);
}

/// The rows of a rectangular batch that are not padding, with a length for each sequence. Padded queries give zeros.
///
///     # # .
///     # # .     length 2
///     . . .
template <Expression A, Expression B>
auto padding(A query_lengths, B key_lengths) {
  return pos::query < per_sequence(std::move(query_lengths)) && pos::key < per_sequence(std::move(key_lengths));
}

template <Expression A>
auto padding(const A& lengths) {
  return padding(lengths, lengths);
}

/// `prefix_lm` with a length for each sequence.
template <Expression A>
auto prefix_lm(A lengths) {
  return pos::key < per_sequence(std::move(lengths)) || causal;
}

/// `global_window` for the tokens at which `marked` is not zero, with one entry for each packed row.
///
///     0     # . # .
///     0     . # # .     radius 0
///     1     # # # #
///     0     . . # #
template <Expression A>
auto global_window(const A& marked, Index radius) {
  detail::require_at_least(0, radius, "mask::global_window: the radius");
  return per_query(marked) != 0 || per_key(marked) != 0 || band(radius);
}

/// The keys within `radius` of the query by any measure, such as the path between two words in a dependency tree.
/// `distances` broadcasts as in `dense`.
///
///     0 1 2     # # .
///     1 0 1     # # #     radius 1
///     2 1 0     . # #
template <Expression A>
auto tree(A distances, Index radius) {
  detail::require_at_least(0, radius, "mask::tree: the radius");
  return per_pair(std::move(distances)) <= radius;
}

}  // namespace mask
}  // namespace maskattn

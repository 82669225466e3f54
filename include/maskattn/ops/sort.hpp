// The order of the numbers along an axis: all of it, or the k largest. Ties go to the lower index, and NaN counts as
// larger than any number.
#pragma once

#include <limits>
#include <utility>

#include "maskattn/ops/gather.hpp"

namespace maskattn {

struct SortOptions {
  bool descending = false;
};

/// What `topk` finds. Both have the input's shape, with k on the axis.
template <Backend B>
struct TopK {
  Var<B> values;
  Indices indices;
};

namespace detail {

/// The places of the first k numbers of each line along an axis.
template <Backend B>
Indices ordered(const Var<B>& x, int axis, Index k, Ranking ranking, const char* operation) {
  const Shape lines = around(x.shape(), checked_axis(x.shape(), axis, operation));
  require(lines[1] <= std::numeric_limits<Token>::max(), operation, ": axis ", axis, " of ", x.shape(),
          " is too long for indices of 32 bits");
  require(0 <= k && k <= lines[1], operation, ": cannot choose ", k, " along axis ", axis, " of ", x.shape());
  const Shape shape = x.shape().with(axis, k);
  const Tensor<B> adjacent = x.value().contiguous();
  Scratch<Token> places(shape.size());
  B::order({places.get(), lines.with(1, k)}, {adjacent.view().data(), lines}, ranking);
  return Access::make<Indices>(shape, std::move(places));
}

inline constexpr Ranking smallest_first{.descending = false, .nan_first = false};
inline constexpr Ranking largest_first{.descending = true, .nan_first = true};

}  // namespace detail

/// The indices with which `gather` sorts each line along an axis. The sort is stable in either direction.
template <TensorExpression E>
Indices argsort(const E& e, int axis = -1, const SortOptions& options = {}) {
  const detail::VarOf<E> x = e;
  const Index length = x.shape()[detail::checked_axis(x.shape(), axis, "argsort")];
  return detail::ordered(x, axis, length, options.descending ? detail::largest_first : detail::smallest_first,
                         "argsort");
}

template <TensorExpression E>
detail::VarOf<E> sort(const E& e, int axis = -1, const SortOptions& options = {}) {
  const detail::VarOf<E> x = e;
  return gather(x, argsort(x, axis, options), axis);
}

/// The k largest numbers of each line along an axis, largest first: `auto [values, indices] = topk(x, 5)`.
template <TensorExpression E>
TopK<detail::BackendOf<E>> topk(const E& e, Index k, int axis = -1) {
  const detail::VarOf<E> x = e;
  const Indices indices = detail::ordered(x, axis, k, detail::largest_first, "topk");
  return {gather(x, indices, axis), indices};
}

}  // namespace maskattn

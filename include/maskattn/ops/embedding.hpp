// Rows of a table, chosen by token.
#pragma once

#include <span>

#include "maskattn/ops/gather.hpp"

namespace maskattn {
namespace detail {

inline void check_tokens(std::span<const Token> ids, Index count, const char* operation) {
  if (TokenRange(ids).lies_below(count)) return;
  for (Index i = 0; i < std::ssize(ids); ++i) {
    require(ids[i] >= 0 && ids[i] < count, operation, ": token ", ids[i], " at row ", i, " lies outside the ", count,
            " entries of the vocabulary");
  }
}

/// table[ids[i]] += scale * rows[i], for a contiguous table.
template <Backend B, class S = typename B::Scalar>
void add_to_rows(const View<S>& table, std::span<const Token> ids, const Tensor<B>& rows, S scale = 1) {
  B::scatter_add(table, rows.view(), {{ids.data(), {std::ssize(ids), 1}}, 0}, scale);
}

/// A loaded table may be held as panels, which are then read as they are.
template <Backend B>
Tensor<B> rows_of(const Var<B>& table, std::span<const Token> ids, typename B::Scalar scale) {
  const Shape column{std::ssize(ids), 1};
  const Shape shape = column.with(1, table.cols());
  if constexpr (HoldsPanels<B>) {
    if (const auto& weights = Access::state(table).weights; weights != nullptr && weights->is_held()) {
      auto y = Tensor<B>::empty(shape);
      weights->held().look_up(to_write(y).matrix(), ids, scale);
      return y;
    }
  }
  return looked_up(table.value(), {{ids.data(), column}, 0}, shape, scale);
}

}  // namespace detail

/// Row i is `scale * table[ids[i]]`.
template <TensorExpression T, class B = detail::BackendOf<T>>
Var<B> embedding(const T& rows, std::span<const Token> ids, double scale = 1) {
  const Var<B> table = rows;
  detail::require(table.shape().rank() == 2, "embedding: the table has shape ", table.shape(), ", not [tokens, width]");
  detail::check_tokens(ids, table.rows(), "embedding");
  const auto factor = static_cast<typename B::Scalar>(scale);
  const auto y = detail::rows_of(table, ids, factor);
  auto adjoint = [table, factor, kept = detail::PoolVector<Token>(ids.begin(), ids.end())](const Tensor<B>& dy) {
    detail::add_to_rows(detail::gradient_of(table)->zeroed(), kept, dy, factor);
  };
  return detail::Recorder(table).result("embedding", y, std::move(adjoint));
}

}  // namespace maskattn

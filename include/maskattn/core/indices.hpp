// Whole numbers with a shape: the places that `take` and `gather` read, and that `argsort` and `topk` find.
#pragma once

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <utility>

#include "maskattn/core/access.hpp"
#include "maskattn/core/pool.hpp"
#include "maskattn/core/rearrange.hpp"
#include "maskattn/core/tokens.hpp"

namespace maskattn {
namespace detail {

/// Booleans are left out, since a mask would be read as the places 0 and 1.
template <class R>
concept IntegerRange = std::ranges::forward_range<R> && std::integral<std::ranges::range_value_t<R>> &&
                       !std::same_as<std::ranges::range_value_t<R>, bool>;

}  // namespace detail

/// Immutable, and cheap to copy. They stay on the host, so that a bad one is a clear error on any backend. As a range,
/// and so as a `std::span<const Token>`, they are in row-major order.
class Indices {
 public:
  /// None, with the shape [0].
  Indices() = default;

  // With one axis.
  Indices(std::initializer_list<Index> values) : Indices({std::ssize(values)}, values) {}
  template <class R>
    requires(!std::same_as<std::remove_cvref_t<R>, Indices> && detail::IntegerRange<R>)
  Indices(R&& values) : Indices({static_cast<Index>(std::ranges::distance(values))}, values) {}

  // In row-major order.
  Indices(const Shape& shape, std::initializer_list<Index> values) : Indices(shape, narrowed(shape, values)) {}
  template <detail::IntegerRange R>
  Indices(const Shape& shape, R&& values) : Indices(shape, narrowed(shape, values)) {}

  const Shape& shape() const& { return table().shape; }
  Shape shape() const&& { return table().shape; }
  Index size() const { return shape().size(); }

  std::span<const Token> values() const& { return {begin(), end()}; }
  Tokens values() const&& { return {begin(), end()}; }  // a span into a temporary would dangle
  const Token* begin() const { return table().values.get(); }
  const Token* end() const { return begin() + size(); }

  /// One of them, as in `indices.at({2, -1})`.
  Token at(const AxisList& index) const { return *detail::element(View(begin(), shape()), index).data(); }

  friend bool operator==(const Indices& a, const Indices& b) {
    return a.shape() == b.shape() && std::ranges::equal(a.values(), b.values());
  }

 private:
  friend detail::Access;

  struct Table {
    Shape shape{0};
    detail::Scratch<Token> values;
    detail::TokenRange range;  ///< So that a check reads no values.
  };

  Indices(const Shape& shape, detail::Scratch<Token> values) {
    const detail::TokenRange range(std::span(values.get(), shape.size()));
    table_ = detail::make_pooled<Table>(Table{shape, std::move(values), range});
  }

  template <class R>
  static detail::Scratch<Token> narrowed(const Shape& shape, R& values) {
    const auto count = static_cast<Index>(std::ranges::distance(values));
    detail::require(count == shape.size(), "Indices: ", count, " values for shape ", shape);
    detail::Scratch<Token> tokens(count);
    Token* next = tokens.get();
    for (const auto value : values) {
      if (!std::in_range<Token>(+value)) detail::fail("Indices: ", +value, " does not fit 32 bits");
      *next++ = static_cast<Token>(+value);
    }
    return tokens;
  }

  const Table& table() const {
    static const Table none{};
    return table_ != nullptr ? *table_ : none;
  }
  const Table& state() const { return table(); }

  std::shared_ptr<const Table> table_;
};

namespace detail {

/// Throws unless all of `indices` lie on this axis of `shape`. Returns them counted from its start, as a negative one
/// counts from its end.
inline Indices checked_indices(const Indices& indices, const Shape& shape, int axis, const char* operation) {
  const Index size = shape[axis];
  if (Access::state(indices).range.lies_below(size)) return indices;
  const auto from_start = [&](const Token& index) {
    if (index < -size || index >= size) {
      const Axes at = coordinates(&index - indices.begin(), indices.shape().padded());
      fail(operation, ": index ", index, " at ", AxisList(std::span(at).last(indices.shape().rank())),
           " lies outside axis ", axis, " of ", shape);
    }
    return index < 0 ? index + size : index;
  };
  PoolVector<Index> places(indices.size());
  std::ranges::transform(indices, places.begin(), from_start);
  return {indices.shape(), places};
}

}  // namespace detail
}  // namespace maskattn

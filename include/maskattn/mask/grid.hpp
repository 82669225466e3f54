// Tokens on a grid, as the patches of an image or a video are, and the masks that keep to a part of it.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <utility>

#include "maskattn/mask/lookup.hpp"
#include "maskattn/mask/static.hpp"

namespace maskattn {

/// The tokens of each sequence fill a grid of N axes in row-major order: `Grid(height, width)`, or
/// `Grid(frames, height, width)`. Coordinates are formulas, so tiles are skipped by them as by any position.
template <int N>
class Grid {
 public:
  /// One number for each axis.
  using Sizes = std::array<Index, N>;

  template <std::integral... Size>
    requires(sizeof...(Size) == N)
  explicit Grid(Size... sizes) : sizes_{static_cast<Index>(sizes)...} {
    for (const Index size : sizes_) detail::require_at_least(1, size, "Grid: a size");
    cells_ = Shape(sizes_).size();
  }

  const Sizes& sizes() const { return sizes_; }
  Index cells() const { return cells_; }

  /// The query's coordinate on an axis, the key's, and the first less the second.
  auto query(int axis) const { return coordinate(pos::query, axis); }
  auto key(int axis) const { return coordinate(pos::key, axis); }
  auto offset(int axis) const { return query(axis) - key(axis); }

  /// The coordinate of any position, such as `pos::key - 77` after 77 tokens of text.
  template <MaskExpression P>
  auto coordinate(P position, int axis) const {
    detail::require(axis >= 0 && axis < N, "Grid: there is no axis ", axis, " among ", N);
    Index stride = 1;
    for (int inner = axis + 1; inner < N; ++inner) stride *= sizes_[inner];
    return floor_divide(std::move(position), stride) % sizes_[axis];
  }

 private:
  Sizes sizes_;
  Index cells_ = 0;
};

template <std::integral... Size>
Grid(Size...) -> Grid<sizeof...(Size)>;

namespace detail {

/// A factor of 1, which refuses a sequence that is longer than its grid.
struct WithinGrid {
  static constexpr const char* name = "within the grid";
  static constexpr Kind kind{.domain = Domain::mask, .predicate = true, .whole = true};
  static constexpr Varies varies = Varies::never;
  Index cells;

  MASKATTN_INLINE Index value(const Site& /*site*/) const { return 1; }
  MASKATTN_HOST_DEVICE Interval bounds(const Region& /*region*/) const { return {1, 1}; }

  void check(const MaskExtent& extent) const {
    const Index longest = std::max(extent.queries, extent.keys);
    require(longest <= cells, "attention: a sequence has ", longest, " tokens, but the mask's grid has only ", cells,
            " cells. For tokens outside the grid, write the mask with Grid::coordinate");
  }
};

/// The product of the predicates `along(axis)`.
template <int N, class Along>
auto on_every_axis(const Grid<N>& grid, const Along& along) {
  return [&]<int... Axis>(std::integer_sequence<int, Axis...> /*axes*/) {
    return (along(Axis) && ...) && WithinGrid{grid.cells()};
  }(std::make_integer_sequence<int, N>());
}

template <int N>
void check_window(const Grid<N>& grid, const typename Grid<N>::Sizes& window, const char* mask) {
  for (int axis = 0; axis < N; ++axis) {
    require(window[axis] >= 1 && window[axis] <= grid.sizes()[axis], mask, ": the size on axis ", axis, " is ",
            window[axis], ", but must be from 1 to the grid's ", grid.sizes()[axis]);
  }
}

}  // namespace detail

namespace mask {

/// Neighbourhood attention (Hassani et al. 2023): a box of `size` cells round the query. At an edge the box slides
/// inward, so every query sees as many keys. The picture is of the grid, with the query at o.
///
///     # o # . .
///     # # # . .     size {3, 3}
///     # # # . .
///     . . . . .
template <int N>
auto neighborhood(const Grid<N>& grid, const typename Grid<N>::Sizes& size) {
  detail::check_window(grid, size, "mask::neighborhood");
  return detail::on_every_axis(grid, [&](int axis) {
    const double half = static_cast<double>(size[axis]) / 2;
    const auto first = clip(grid.query(axis) - size[axis] / 2, 0, grid.sizes()[axis] - size[axis]);
    return abs(grid.key(axis) - (first + (half - 0.5))) < half;
  });
}

/// Swin's windows (Liu et al. 2021): the grid is cut into boxes of `size`, of which one begins at `shift`, and a query
/// sees its own box. No token has to move, as it does in Swin's cyclic shift.
///
///     a b b c
///     d e e f     size {2, 2}, shift {1, 1}
///     d e e f
///     g h h i
template <int N>
auto windows(const Grid<N>& grid, const typename Grid<N>::Sizes& size, const typename Grid<N>::Sizes& shift = {}) {
  detail::check_window(grid, size, "mask::windows");
  return detail::on_every_axis(grid, [&](int axis) {
    // Half a cell keeps the bounds of a coordinate from reaching into the window before it.
    const double start = static_cast<double>(shift[axis]) - 0.5;
    return floor_divide(grid.query(axis) - start, size[axis]) == floor_divide(grid.key(axis) - start, size[axis]);
  });
}

/// Swin's relative bias, for `windows` or a `neighborhood` of this size. The table has a row for each offset from
/// 1 - size to size - 1 on every axis, in row-major order, and may have a column for each head.
template <Expression Table, int N>
auto window_bias(Table table, const Grid<N>& grid, const typename Grid<N>::Sizes& size) {
  detail::check_window(grid, size, "mask::window_bias");
  typename Grid<N>::Sizes strides{};
  Index rows = 1;
  for (int axis = N - 1; axis >= 0; --axis) strides[axis] = std::exchange(rows, rows * (2 * size[axis] - 1));
  const auto place = [&]<int... Axis>(auto position, std::integer_sequence<int, Axis...> /*axes*/) {
    return ((grid.coordinate(position, Axis) * strides[Axis]) + ...);
  };
  constexpr auto axes = std::make_integer_sequence<int, N>();
  auto bias = lookup(std::move(table), place(pos::query, axes) + rows / 2 - place(pos::key, axes));
  bias.table.rule.rows = rows;
  return exp(std::move(bias));
}

}  // namespace mask
}  // namespace maskattn

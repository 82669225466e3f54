// Joins variables, along one of their axes or along a new one.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "maskattn/autodiff/copies.hpp"
#include "maskattn/autodiff/var.hpp"

namespace maskattn {
namespace detail {

/// `shape` with a new axis of this size, which becomes axis number `axis`.
inline Shape with_new_axis(const Shape& shape, int axis, Index size) {
  const int rank = shape.rank() + 1;
  require(rank <= max_rank, "stack: shape ", shape, " has ", max_rank, " axes already, which is the most");
  require(-rank <= axis && axis < rank, "stack: parts of shape ", shape, " have no place for a new axis ", axis);
  PoolVector<Index> sizes(shape.sizes().begin(), shape.sizes().end());
  sizes.insert(sizes.begin() + (axis + rank) % rank, size);
  return Shape(sizes);
}

/// Copies each second tensor to the first. Where `interleaved` elements in all are written among each other, all parts
/// advance together along the first axis, so that a cache line is finished before it leaves the cache.
template <Backend B>
void copy_side_by_side(std::span<const std::pair<Tensor<B>, Tensor<B>>> pairs, Index interleaved) {
  constexpr Index slab = Index{1} << 15;  // elements of each part
  const Index length = interleaved > 0 ? pairs.front().first.shape()[0] : 1;
  const Index slabs = std::clamp<Index>(interleaved / slab / std::ssize(pairs), 1, length);
  Copies<B> copies;
  for (Index i = 0; i < slabs; ++i) {
    const Index first = i * length / slabs;
    const auto own = [&](const Tensor<B>& x) {
      return slabs == 1 ? x : x.slice(0, first, (i + 1) * length / slabs - first);
    };
    for (const auto& [to, from] : pairs) copies.add(own(to), own(from));
  }
  copies.run();
}

enum class Join { concatenate, stack };

template <Backend B>
Var<B> joined(std::span<const Var<B>> parts, int axis, Join how) {
  const bool stacks = how == Join::stack;
  const char* name = stacks ? "stack" : "concatenate";
  require(!parts.empty(), name, ": there is nothing to join");
  const Shape& shape = parts.front().shape();
  if (!stacks) checked_axis(shape, axis, name);

  Recorder recorder;
  Index total = 0;
  for (const Var<B>& part : parts) {
    const Index number = &part - parts.data();
    require(!stacks || part.shape() == shape, "stack: part ", number, " has shape ", part.shape(), " but part 0 has ",
            shape);
    require(stacks || (part.shape().rank() == shape.rank() && part.shape().with(axis, 0) == shape.with(axis, 0)),
            "concatenate: part ", number, " has shape ", part.shape(), " but part 0 has ", shape,
            "; they may differ only on axis ", axis);
    recorder.watch(part);
    total += stacks ? 1 : part.shape()[axis];
  }

  const auto for_each_place = [=](std::span<const Var<B>> all, const Tensor<B>& whole, const auto& visit) {
    Index first = 0;
    for (const Var<B>& part : all) {
      const Index count = stacks ? 1 : part.shape()[axis];
      visit(part, stacks ? whole.entry(axis, first) : whole.slice(axis, first, count));
      first += count;
    }
  };
  const auto y = Tensor<B>::empty(stacks ? with_new_axis(shape, axis, total) : shape.with(axis, total));
  PoolVector<std::pair<Tensor<B>, Tensor<B>>> places;
  for_each_place(parts, y,
                 [&](const Var<B>& part, const Tensor<B>& place) { places.emplace_back(place, part.value()); });
  copy_side_by_side<B>(places, y.shape().slot(axis) > y.shape().slot(0) ? y.size() : 0);
  if (!recorder.recording()) return recorder.constant(y);
  return recorder.with_any_strides().result(
      name, y, [=, kept = PoolVector<Var<B>>(parts.begin(), parts.end())](const Tensor<B>& dy) {
        for_each_place(kept, dy, [](const Var<B>& part, const Tensor<B>& place) {
          if (part.tracked()) gradient_of(part)->absorb(place);
        });
      });
}

template <class Parts>
concept ListOfTensors = std::ranges::common_range<Parts> && TensorExpression<std::ranges::range_value_t<Parts>>;

template <class Parts, class B = BackendOf<std::ranges::range_value_t<Parts>>>
Var<B> joined_list(const Parts& parts, int axis, Join how) {
  return joined<B>(PoolVector<Var<B>>(std::begin(parts), std::end(parts)), axis, how);
}

}  // namespace detail

/// As in `concatenate({a, b}, -1)`. The parts must agree on every other axis.
template <Backend B>
Var<B> concatenate(std::initializer_list<Var<B>> parts, int axis) {
  return detail::joined<B>({parts.begin(), parts.size()}, axis, detail::Join::concatenate);
}

/// With tensors or formulas in the braces. On another backend, name it: `concatenate<B>({a, relu(b)}, -1)`.
template <class B = Cpu<float>, class = typename B::Scalar>  // a .cu file only declares Cpu
Var<B> concatenate(const detail::PoolVector<Var<B>>& parts, int axis) {
  return detail::joined<B>(parts, axis, detail::Join::concatenate);
}

/// Any container of variables or of tensors. It tells its backend, so naming one changes nothing.
template <class B = void, detail::ListOfTensors Parts>
auto concatenate(const Parts& parts, int axis) {
  return detail::joined_list(parts, axis, detail::Join::concatenate);
}

/// As in `stack({a, b}, 0)`. The parts have one shape, and the result has a new axis that numbers them.
template <Backend B>
Var<B> stack(std::initializer_list<Var<B>> parts, int axis = 0) {
  return detail::joined<B>({parts.begin(), parts.size()}, axis, detail::Join::stack);
}

template <class B = Cpu<float>, class = typename B::Scalar>
Var<B> stack(const detail::PoolVector<Var<B>>& parts, int axis = 0) {
  return detail::joined<B>(parts, axis, detail::Join::stack);
}

template <class B = void, detail::ListOfTensors Parts>
auto stack(const Parts& parts, int axis = 0) {
  return detail::joined_list(parts, axis, detail::Join::stack);
}

}  // namespace maskattn

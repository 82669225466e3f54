// Tensors to and from the mdspan of whichever library is there.
#include <iostream>
#include <maskattn/attention.hpp>
#include <numeric>

#include "support/numbers.hpp"

#if defined(__cpp_lib_mdspan)
#define MDSPAN_LIBRARY std
#elif __has_include(<experimental/mdspan>)
#include <experimental/mdspan>
#define MDSPAN_LIBRARY std::experimental
#elif __has_include(<cuda/std/mdspan>)
#include <cuda/std/mdspan>
#define MDSPAN_LIBRARY cuda::std
#endif

#if defined(MDSPAN_LIBRARY)

using namespace maskattn;
using support::distance;

namespace {

namespace md = MDSPAN_LIBRARY;

template <class T, std::size_t Rank, class Layout = md::layout_stride, class Size = int>
using Dynamic = md::mdspan<T, md::dextents<Size, Rank>, Layout>;

/// Like that of `std::linalg::scaled`, it has a plain pointer but gives other numbers.
struct Doubling {
  using element_type = const float;
  using reference = float;  // NOLINT(readability-identifier-naming)
  using data_handle_type = const float*;
  using offset_policy = Doubling;  // NOLINT(readability-identifier-naming)
  float access(const float* data, std::size_t i) const { return 2 * data[i]; }
  const float* offset(const float* data, std::size_t i) const { return data + i; }
};

}  // namespace

TEST_CASE("a tensor borrows an mdspan of any strided layout") {
  std::array<float, 6> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  float* data = numbers.data();
  const auto by_rows = Tensor<>::borrow(md::mdspan<const float, md::extents<unsigned, 2, 1, 3>>(data));
  CHECK(by_rows.shape() == Shape{2, 1, 3});
  CHECK(by_rows.view().data() == data);
  CHECK(distance(by_rows, numbers) == 0);
  CHECK_ERROR(Tensor<>(by_rows).assign(0), "read-only");

  Tensor<> by_columns = Tensor<>::borrow(Dynamic<float, 2, md::layout_left>(data, 2, 3));
  CHECK(distance(by_columns, {0, 2, 4, 1, 3, 5}) == 0);
  by_columns.set({0, 1}, 9);
  CHECK(numbers[2] == 9);

  CHECK(Tensor<>::borrow(md::mdspan<float, md::extents<int>>(data + 5)).item() == 5);
  CHECK(Tensor<>::borrow(Dynamic<float, 2, md::layout_right>(data, 0, 3)).shape() == Shape{0, 3});
  static_assert(!ForeignArray<md::mdspan<const float, md::extents<int, 2>, md::layout_right, Doubling>>);
}

TEST_CASE("a tensor gives an mdspan of its own numbers") {
  const auto x = Tensor<>::generate({2, 3, 4}, [](Index i) { return i; });
  Tensor<> part = x.slice(1, 1, 1).slice(2, 1, 2).transposed(0, 2);
  const auto m = as_mutable_mdspan<Dynamic<float, 3>>(part);
  CHECK(m.data_handle()[m.mapping()(1, 0, 1)] == 18);
  CHECK(m.stride(1) > 0);
  CHECK(distance(Tensor<>::borrow(m), {5, 17, 6, 18}) == 0);
  Tensor<>::borrow(m).set({1, 0, 1}, -1);
  CHECK(x.at({1, 1, 2}) == -1);

  const Var<> whole = x;
  const Tensor<> turned = x.transposed(0, 2);
  const auto none = Tensor<>::zeros({3, 0});
  const auto one = Tensor<>::full({}, 3);
  CHECK(as_mdspan<md::mdspan<const float, md::extents<int, 2, 3, 4>>>(whole).data_handle() == x.view().data());
  CHECK(as_mdspan<Dynamic<const float, 3, md::layout_left>>(turned).stride(2) == 12);
  CHECK(as_mdspan<Dynamic<const float, 2>>(none).extent(0) == 3);
  CHECK(*as_mdspan<Dynamic<const float, 0, md::layout_right>>(one).data_handle() == 3);
#if defined(__cpp_lib_mdspan)
  CHECK((as_mdspan<3>(turned)[3, 0, 1]) == 15);
  CHECK((as_mutable_mdspan<3>(part)[1, 0, 1]) == -1);
#endif
}

TEST_CASE("an mdspan type that cannot show the tensor is an error") {
  const auto x = Tensor<>::zeros({20, 30});
  const Tensor<> flipped = x.flipped(1);
  const Tensor<> stretched = x.slice(0, 0, 1).broadcast_to({2, 30});
  CHECK_ERROR((as_mdspan<Dynamic<const float, 1>>(x)), "shape [20, 30] is not of rank 1");
  CHECK_ERROR((as_mdspan<md::mdspan<const float, md::extents<int, 20, 3>>>(x)),
              "axis 1 of shape [20, 30] does not fit");
  CHECK_ERROR((as_mdspan<Dynamic<const float, 2, md::layout_right, std::uint8_t>>(x)), "too narrow");
  CHECK_ERROR((as_mdspan<Dynamic<const float, 2, md::layout_left>>(x)), "has stride 30, but this layout needs 1");
  CHECK_ERROR((as_mdspan<Dynamic<const float, 2>>(flipped)), "axis 1 of shape [20, 30] is flipped or broadcast");
  CHECK_ERROR((as_mdspan<Dynamic<const float, 2>>(stretched)), "axis 0 of shape [2, 30] is flipped or broadcast");
}

#else

TEST_CASE("tensors go to and from an mdspan") { std::cout << "SKIPPED: needs an implementation of mdspan\n"; }

#endif

// `argsort`, `topk`, `argmax` and `argmin`, against the standard library's stable sort.
#include <maskattn/maskattn.hpp>
#include <numeric>

#include "support/doubles.hpp"
#include "support/numbers.hpp"
#include "support/threads.hpp"

using namespace maskattn;
using support::distance;

namespace {

enum class Unsorted { distinct, tied, rising, equal, special };

double unsorted_number(Unsorted kind, Index i) {
  const double nan = std::nan("");
  const std::array specials{nan, -nan, support::infinity, -support::infinity, 0.0, -0.0, 1e-40, -1e-40};
  const std::uint64_t bits = Rng(2).bits(i);
  if (kind == Unsorted::tied) return static_cast<double>(bits % 5) - 2;
  if (kind == Unsorted::rising) return static_cast<double>(i);
  if (kind == Unsorted::equal) return -support::infinity;
  return kind == Unsorted::special && bits % 40 < specials.size() ? specials[bits % 40] : Rng(1).normal(i);
}

/// The first k places of each line along axis 1, in the order of `earlier`.
template <class B, class Earlier>
Indices stably_sorted(const Tensor<B>& x, Index k, Earlier earlier) {
  const Index length = x.shape()[1];
  const Index after = x.shape()[2];
  const auto numbers = x.to_vector();
  Tokens all(x.shape()[0] * k * after);
  Tokens places(length);
  for (Index line = 0; line < x.shape()[0] * after; ++line) {
    const auto number = [&](Token i) { return numbers[(line / after * length + i) * after + line % after]; };
    std::iota(places.begin(), places.end(), 0);
    std::stable_sort(places.begin(), places.end(), [&](Token a, Token b) { return earlier(number(a), number(b)); });
    for (Index i = 0; i < k; ++i) all[(line / after * k + i) * after + line % after] = places[i];
  }
  return {x.shape().with(1, k), all};
}

template <class B>
void compare_with_stable_sort(const Shape& shape, Unsorted kind) {
  INFO(shape, ", kind ", static_cast<int>(kind));
  const auto x = Tensor<B>::generate(shape, [&](Index i) { return unsorted_number(kind, i); });
  const auto lower = [](double a, double b) { return !std::isnan(a) && !(a >= b); };
  const auto higher = [&](double a, double b) { return lower(b, a); };
  const Index length = shape[1];
  CHECK(argsort(x, 1) == stably_sorted(x, length, lower));
  CHECK(argsort(x, 1, {.descending = true}) == stably_sorted(x, length, higher));
  CHECK(argmax(x, 1) == stably_sorted(x, 1, higher));
  CHECK(argmin(x, 1) == stably_sorted(x, 1, [&](double a, double b) { return higher(-a, -b); }));
  for (const Index k : {std::min<Index>(3, length), length / 8}) {
    CHECK(topk(x, k, 1).indices == stably_sorted(x, k, higher));
  }
}

}  // namespace

TEST_CASE("sorting puts ties in their own order, and NaN above all numbers") {
  const T x({2, 3}, {5, 7, 5, 2, std::nan(""), -1});
  CHECK(argsort(x) == Indices({2, 3}, {0, 2, 1, 2, 0, 1}));
  CHECK(argsort(x.transposed(), 0, {.descending = true}) == Indices({3, 2}, {1, 1, 0, 0, 2, 2}));
  CHECK(argmax(x, 0) == Indices({1, 3}, {0, 1, 0}));
  CHECK(argmin(x, -1) == Indices({2, 1}, {0, 1}));

  const T row = x.slice(0, 0, 1);
  const auto [values, indices] = topk(row, 2);
  CHECK(distance(values, {7, 5}) == 0);
  CHECK(indices == Indices({1, 2}, {1, 0}));
  CHECK(distance(sort(-row), {-7, -5, -5}) == 0);
  CHECK(argmax(T({2, 1, 2}, {0, 1, 3, 2})) == Tokens{1, 0});

  CHECK(argsort(T::zeros({2, 0})).shape() == Shape{2, 0});
  CHECK(argmax(T::zeros({0, 2})).empty());
  CHECK(topk(x, 0).values.shape() == Shape{2, 0});
  CHECK_ERROR(topk(x, 4), "topk: cannot choose 4 along axis -1 of [2, 3]");
  CHECK_ERROR(topk(x, -1), "cannot choose -1");
  CHECK_ERROR(argmin(T::zeros({2, 0}), 1), "argmin: cannot choose 1 along axis 1 of [2, 0]");
  CHECK_ERROR(argsort(x, 2), "argsort: shape [2, 3] has no axis 2");
}

TEST_CASE("argsort, topk, argmax and argmin equal a stable sort, whatever the numbers") {
  using enum Unsorted;
  for (const Shape& shape : std::vector<Shape>{{2, 1, 3},
                                               {35, 3, 1},
                                               {18, 17, 1},
                                               {3, 33, 1},
                                               {2, 9, 19},
                                               {3, 131, 1},
                                               {1, 70, 17},
                                               {2, 1100, 1},
                                               {1, 1030, 2}}) {
    for (const Unsorted kind : {distinct, tied, rising, equal, special}) {
      compare_with_stable_sort<D>(shape, kind);
      compare_with_stable_sort<Cpu<float>>(shape, kind);
    }
  }
  support::on_threads(3, [] { compare_with_stable_sort<Cpu<float>>({5, 200, 50}, special); });
}

TEST_CASE("gradients of topk and sort") {
  CHECK(check_gradients([](auto x) { return topk(x, 2, 0).values; }, noise({5, 3})));
  CHECK(check_gradients([](auto x) { return sort(x * 2); }, noise({2, 6})));
}

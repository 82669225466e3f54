#include <algorithm>
#include <cstdint>
#include <iostream>
#include <maskattn/core/pool.hpp>
#include <maskattn/core/random.hpp>
#include <maskattn/core/sequences.hpp>
#include <maskattn/core/view.hpp>
#include <numeric>
#include <thread>

#include "support/numbers.hpp"

using namespace maskattn;

TEST_CASE("shapes broadcast from the right") {
  CHECK(detail::broadcast({2, 1, 4}, {3, 1}) == Shape{2, 3, 4});
  CHECK(detail::broadcast({}, {0, 2}) == Shape{0, 2});
  CHECK(Shape{2, 3, 4}[-1] == 4);
  CHECK(Shape{2, 3, 4}.rows() == 6);
  CHECK_ERROR(detail::broadcast({2, 3}, {2}), "shapes [2, 3] and [2] do not broadcast");
}

TEST_CASE("impossible shapes are refused") {
  CHECK_ERROR((Shape{2, -1}), "negative");
  CHECK_ERROR((Shape{1, 1, 1, 1, 1, 1, 1}), "7 axes");
  CHECK_ERROR((Shape{Index{1} << 40, Index{1} << 40}), "too many elements");
  CHECK_ERROR((Shape{2, 3}[2]), "no axis 2");
}

TEST_CASE("a view follows its strides") {
  std::vector<int> data(12);
  std::iota(data.begin(), data.end(), 0);
  const View columns(data.data(), {3, 4}, {1, 3});
  CHECK_FALSE(columns.contiguous());
  CHECK(columns.matrix()(2, 1) == 5);
  CHECK(columns.matrix().transposed().block(1, 1, 2, 2)(1, 0) == 7);
  CHECK(View(data.data(), {2, 1, 6}).contiguous());
  CHECK_ERROR(View(data.data(), {3, 4}, {1}), "1 strides for shape [3, 4]");
}

TEST_CASE("sequences pack rows end to end") {
  const Sequences sequences{2, 0, 3};
  CHECK(sequences.count() == 3);
  CHECK(sequences.offset(2) == 2);
  CHECK(sequences.longest() == 3);
  CHECK(Sequences().over(7, "f").length(0) == 7);
  CHECK_ERROR(sequences.over(4, "f"), "f: the sequence lengths add up to 5 but there are 4 rows");
  CHECK_ERROR((Sequences{2, -1}), "sequence 1 has length -1");
}

TEST_CASE("a row's identity is its sentence and position, not its place in the batch") {
  const Sequences both(std::vector{2, 3}, std::vector<Index>{40, 7});
  const Sequences alone(std::vector{3}, std::vector<Index>{7});
  CHECK(both.row_id(3) == alone.row_id(1));
  CHECK(both.row_id(1) != alone.row_id(1));
  CHECK(Sequences::uniform(2, 3).row_id(5) == Sequences{3, 4}.row_id(5));
}

TEST_CASE("random numbers have the right moments, and folded streams differ") {
  constexpr int n = 100'000;
  const Rng rng(3);
  std::vector<double> moments(4);
  for (int i = 0; i < n; ++i) {
    moments[0] += rng.uniform(i) / n;
    moments[1] += rng.normal(i) / n;
    moments[2] += rng.normal(i) * rng.normal(i) / n;
    moments[3] += rng.fold("a").normal(i) * rng.fold("b").normal(i) / n;
  }
  CHECK(support::distance(moments, {0.5, 0, 1, 0}) < 0.01);
}

TEST_CASE("a shuffle is a permutation") {
  std::vector<int> items(50);
  std::iota(items.begin(), items.end(), 0);
  const std::vector<int> before = items;
  Rng(1).shuffle(items);
  CHECK(items != before);
  CHECK(std::ranges::is_permutation(items, before));
}

TEST_CASE("dropout keeps its share, independently for neighbours") {
  const Dropout dropout{0.3, Rng(5)};
  const Sequences rows{400};
  std::vector<double> means(4);
  for (Index r = 1; r < 400; ++r) {
    const auto at = [&](Index row, Index head, Index c) {
      return dropout.factor(dropout.row_seed(rows.row_id(row), head), c);
    };
    for (Index c = 1; c <= 400; ++c) {
      const double x = at(r, 0, c) / (399 * 400);
      means = {means[0] + x, means[1] + x * at(r - 1, 0, c), means[2] + x * at(r, 1, c),
               means[3] + x * at(r, 0, c - 1)};
    }
  }
  CHECK(support::distance(means, {1, 1, 1, 1}) < 0.005);
}

TEST_CASE("the pool's blocks are aligned, large enough, and free to cross threads") {
  for (const Index size : {0, 1, 64, 65, 80, 81, 127, 128, 129, 1000, 4097, 1 << 20}) {
    const detail::Scratch<char> a(size);
    detail::Scratch<char> b(size);
    CHECK(reinterpret_cast<std::uintptr_t>(a.get()) % 64 == 0);
    std::fill_n(a.get(), size, 'a');
    std::fill_n(b.get(), size, 'b');
    CHECK(std::count(a.get(), a.get() + size, 'a') == size);
    std::thread([moved = std::move(b)]() mutable { moved = {}; }).join();
  }
  release_cached_memory();
}

TEST_CASE("the pool does not keep large blocks that it has outgrown") {
  if (!detail::Pool::enabled) {
    std::cout << "SKIPPED: there is no pool under AddressSanitizer\n";
    return;
  }
  release_cached_memory();
  for (const Index size : {4, 5, 6, 7, 8}) const detail::Scratch<char> block(size << 18);
  CHECK(detail::Pool::kept_bytes() == 8 << 18);
  release_cached_memory();
}

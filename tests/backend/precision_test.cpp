// The CPU's products in each precision against plain loops, and what a scope promises.
#include <bit>
#include <iostream>
#include <maskattn/backend/cpu/cpu.hpp>

#include "backend/matrices.hpp"
#include "support/numbers.hpp"
#include "support/threads.hpp"

using namespace maskattn;
using support::distance;
using support::Matrix;

namespace {

constexpr std::array cpu_precisions{Precision::fp32, Precision::bf16, Precision::int8};

bool skips(Precision precision) {
  if (CpuScope::supports(precision)) return false;
  std::cout << "SKIPPED: this build has no instructions for " << detail::name_of(precision) << '\n';
  return true;
}

std::vector<float> times(MatrixView<const float> a, const auto& b, Index cols) {
  std::vector<float> c(a.rows * cols, std::nanf(""));
  Cpu<float>::product({c.data(), a.rows, cols, cols}, a, b, {});
  return c;
}

std::vector<float> times_weight(MatrixView<const float> a, MatrixView<const float> b) {
  Cpu<float>::PackedMatrix packed;
  Cpu<float>::pack(packed, b);
  return times(a, packed, b.cols);
}

std::vector<double> plain_product(const Matrix& a, const Matrix& b) {
  std::vector<double> c(a.rows * b.cols);
  for (Index i = 0; i < std::ssize(c); ++i) {
    for (Index k = 0; k < a.cols; ++k) c[i] += static_cast<double>(a.view()(i / b.cols, k)) * b.view()(k, i % b.cols);
  }
  return c;
}

/// Calls `check(a, b)` for factors of each layout, whose sizes leave a part of every kind of block over.
void for_each_size(const auto& check) {
  constexpr Index sizes[][3] = {{1, 16, 16},   {5, 17, 33},   {13, 70, 257}, {150, 130, 31},
                                {7, 19, 1100}, {256, 32, 20}, {49, 48, 64},  {33, 112, 545}};
  for (const auto& size : sizes) {
    for (int layout = 0; layout < 4; ++layout) {
      INFO(size[0], " x ", size[1], " x ", size[2], " in layout ", layout);
      check(Matrix(size[0], size[2], 1, layout % 2 == 1), Matrix(size[2], size[1], 2, layout / 2 == 1));
    }
  }
}

Matrix in_bf16(Matrix m) {
  for (float& x : m.values) {
    const auto bits = std::bit_cast<std::uint32_t>(x);
    x = std::bit_cast<float>((bits + 0x7FFF + (bits >> 16) % 2) & 0xFFFF0000);  // a tie goes to the even one
  }
  return m;
}

/// Puts each run of 128 numbers of each row on a grid of its own: `shift` plus 255 levels, with both ends in use.
/// Every number then lies up to 0.4 of a step off its level in `blurred`, so that both must give the same bytes.
void put_on_grids(MatrixView<float> exact, MatrixView<float> blurred, float shift) {
  for (Index i = 0; i < exact.rows; ++i) {
    for (Index k = 0; k < exact.cols; ++k) {
      const float step = std::ldexp(1.0F, -7 - static_cast<int>((i + k / 128) % 3));
      const float level = k % 128 == 0 ? 127 : k % 128 == 1 ? -127 : std::round(127 * exact(i, k));
      const float blur = std::abs(level) < 127 ? 0.4F * exact(i, (k + 1) % exact.cols) : 0;
      exact(i, k) = shift + step * level;
      blurred(i, k) = exact(i, k) + step * std::clamp(blur, -0.4F, 0.4F);
    }
  }
}

}  // namespace

TEST_CASE("in fp32 a product equals the plain loop, and with a packed weight a row has the same bits in any batch") {
  for_each_size([](const Matrix& a, const Matrix& b) {
    const std::vector<float> found = times_weight(a.view(), b.view());
    CHECK(distance(found, plain_product(a, b)) < 2e-5);
    CHECK(distance(times(a.view(), b.view(), b.cols), plain_product(a, b)) < 2e-5);
    const std::vector<float> alone = times_weight(a.view().block(a.rows - 1, 0, 1, a.cols), b.view());
    CHECK(std::ranges::equal(alone, std::span(found).last(b.cols)));
  });
}

TEST_CASE("in bf16 a product equals the plain loop on rounded factors") {
  if (skips(Precision::bf16)) return;
  const CpuScope scope({.precision = Precision::bf16});
  for_each_size([](const Matrix& a, const Matrix& b) {
    const std::vector<float> found = times(a.view(), b.view(), b.cols);
    CHECK(distance(found, plain_product(in_bf16(a), in_bf16(b))) < 2e-5);
    CHECK(times_weight(a.view(), b.view()) == found);
  });
}

TEST_CASE("the vector unit, which stands in where AMX is refused, reads the same packed weights") {
#if MASKATTN_AMX
  for_each_size([](const Matrix& a, const Matrix& b) {
    detail::Panels<float> panels;
    panels.assign<detail::Amx>(b.view());
    std::vector<float> c(a.rows * b.cols);
    detail::multiply<detail::Bf16, float>({c.data(), a.rows, b.cols, b.cols}, detail::Blocks<detail::Bf16>(a.view()),
                                          panels, {});
    CHECK(distance(c, plain_product(in_bf16(a), in_bf16(b))) < 2e-5);
  });
#else
  std::cout << "SKIPPED: not compiled for AMX\n";
#endif
}

TEST_CASE("a product on AMX does not depend on what other code left in the registers") {
#if MASKATTN_AMX
  if (!detail::Amx::permitted()) {
    std::cout << "SKIPPED: the system does not permit AMX\n";
    return;
  }
  const CpuScope scope({.precision = Precision::bf16});
  const Matrix a(32, 40, 1);
  const Matrix b(40, 32, 2);
  const std::vector<float> clean = times(a.view(), b.view(), 32);
  detail::amx::shape(3);
  detail::amx::load<detail::amx::sums>({a.values.data(), 40});
  CHECK(times(a.view(), b.view(), 32) == clean);
#else
  std::cout << "SKIPPED: not compiled for AMX\n";
#endif
}

TEST_CASE("in int8 a product equals the plain loop on the nearest levels") {
  if (skips(Precision::int8)) return;
  const CpuScope scope({.precision = Precision::int8});
  for_each_size([](Matrix a, Matrix b) {
    Matrix near_a = a;
    Matrix near_b = b;
    put_on_grids(a.mutable_view(), near_a.mutable_view(), 0.25F);
    put_on_grids(b.mutable_view().transposed(), near_b.mutable_view().transposed(), 0);
    CHECK(distance(times_weight(near_a.view(), near_b.view()), plain_product(a, b)) < 2e-5);
    CHECK(distance(times(near_a.view(), near_b.view(), b.cols), plain_product(near_a, near_b)) < 2e-5);  // no weight
  });
}

TEST_CASE("in int8 the largest bytes do not overflow, and rows without a range are exact") {
  if (skips(Precision::int8)) return;
  const CpuScope scope({.precision = Precision::int8});
  Matrix a(5, 512, 1);
  Matrix b(512, 16, 2);
  for (Index k = 0; k < 512; ++k) {
    const float extreme = k % 128 == 0 ? -1 : 1;
    for (Index i = 0; const float x : {extreme, -extreme, 0.0F, 3.0F, 1e-37F * extreme}) a.mutable_view()(i++, k) = x;
    for (Index j = 0; j < 16; ++j) b.mutable_view()(k, j) = static_cast<float>(j % 3 - 1);
  }
  CHECK(distance(times_weight(a.view(), b.view()), plain_product(a, b)) < 1e-6);
}

TEST_CASE("in each precision, a number that is not finite spoils its own row and no other") {
  for (const Precision precision : cpu_precisions) {
    const CpuScope scope({precision});
    for (const float poison : {std::nanf(""), static_cast<float>(support::infinity)}) {
      Matrix a(3, 300, 1);
      a.mutable_view()(1, 299) = poison;
      const std::vector<float> c = times_weight(a.view(), Matrix(300, 20, 2).view());
      for (Index i = 0; i < 60; ++i) CHECK(std::isfinite(c[i]) == (i / 20 != 1));
    }
  }
}

TEST_CASE("in each precision, a row's product has the same bits alone, in a batch and on any number of threads") {
  const Matrix a(400, 600, 1);
  const Matrix b(600, 160, 2);
  for (const Precision precision : cpu_precisions) {
    const auto multiply = [&](int threads, Index first, Index rows) {
      return support::on_threads(threads, [&] {
        const CpuScope scope({precision});
        return times_weight(a.view().block(first, 0, rows, 600), b.view());
      });
    };
    const std::vector<float> all = multiply(1, 0, 400);
    CHECK(multiply(3, 0, 400) == all);
    CHECK(multiply(1, 201, 1) == std::vector(all.begin() + 201 * 160, all.begin() + 202 * 160));
  }
}

TEST_CASE("a scope reaches the jobs that it starts, falls back to fp32, and ends") {
  const Matrix a(1, 32, 1);
  const Matrix b(32, 16, 2);
  const auto multiply = [&] { return times_weight(a.view(), b.view()); };
  const std::vector<float> exact = multiply();
  for (const Precision precision : {Precision::tf32, Precision::bf16, Precision::int8}) {
    support::on_threads(3, [&] {
      const CpuScope scope({precision});
      std::vector<std::vector<float>> results(500);
      Cpu<float>::for_each(500, [&](Index i) { results[i] = multiply(); });
      CHECK(std::ranges::count(results, multiply()) == 500);
      CHECK((multiply() != exact) == CpuScope::supports(precision));
      const CpuScope inner({});
      CHECK(multiply() == exact);
    });
    CHECK(multiply() == exact);
  }
}

TEST_CASE("many tasks may be the first to use a weight at once") {
  const Matrix a(4, 1024, 1);
  const Matrix b(1024, 512, 2, true);  // large enough to be packed by several threads
  for (const Precision precision : cpu_precisions) {
    support::on_threads(4, [&] {
      const CpuScope scope({precision});
      Cpu<float>::PackedMatrix packed;
      Cpu<float>::pack(packed, b.view());
      std::vector<std::vector<float>> results(16);
      Cpu<float>::for_each(16, [&](Index i) { results[i] = times(a.view(), packed, 512); });
      CHECK(std::ranges::count(results, times_weight(a.view(), b.view())) == 16);
    });
  }
}

TEST_CASE("a weight's copy in each precision follows its latest value") {
  const Matrix a(2, 32, 1);
  Matrix b(32, 16, 2, true);
  Cpu<float>::PackedMatrix packed;
  for (const Precision written_in : cpu_precisions) {
    for (float& x : b.values) x = 0.5F - x / 3;
    const CpuScope writing({written_in});
    Cpu<float>::pack(packed, b.view());
    for (const Precision precision : cpu_precisions) {
      const CpuScope scope({precision});
      CHECK(times(a.view(), packed, 16) == times_weight(a.view(), b.view()));
    }
  }
}

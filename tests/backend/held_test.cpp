// Weights that are held as panels alone, against the same numbers as a plain matrix.
#include <bit>
#include <maskattn/backend/cpu/cpu.hpp>

#include "backend/matrices.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::Matrix;

namespace {

using Held = Cpu<float>::HeldMatrix;
using Packed = Cpu<float>::PackedMatrix;

Matrix cut_to_bf16(Matrix m) {
  for (float& x : m.values) x = std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) & 0xFFFF0000U);
  return m;
}

/// It is written in blocks, as a loader does.
Packed held_copy(const Matrix& b, Precision precision, bool bf16_numbers) {
  const auto held = std::make_shared<Held>(b.rows, b.cols, precision, bf16_numbers);
  const auto memory = std::make_shared<detail::Scratch<float>>(held->size());
  held->place({memory, memory->get()});
  constexpr Index side = Held::block_side;
  for (Index row = 0; row < b.rows; row += side) {
    for (Index col = 0; col < b.cols; col += side) {
      held->write(row, col, b.view().block(row, col, std::min(side, b.rows - row), std::min(side, b.cols - col)));
    }
  }
  Packed packed;
  packed.hold(held);
  return packed;
}

/// The transpose, in row-major order.
std::vector<float> read_back(const Packed& packed) {
  const Held& held = *packed.held();
  std::vector<float> numbers(held.rows() * held.cols(), std::nanf(""));
  held.read_all({numbers.data(), held.cols(), held.rows(), held.rows()});
  return numbers;
}

/// Products of few and of many rows, and the likeliest tokens, must have the bits that the plain matrix gives.
void check_same_products(const Packed& held, const Matrix& b) {
  Packed plain;
  Cpu<float>::pack(plain, b.view());
  const Matrix bias(1, b.cols, 3);
  for (const Index rows : {1, 2, 3, 4, 5, 6, 7, 16, 25, 150}) {
    CAPTURE(rows);
    const Matrix a(rows, b.rows, 4);
    const auto results = [&](const Packed& weight) {
      std::vector<float> c(rows * b.cols, std::nanf(""));
      Cpu<float>::product({c.data(), rows, b.cols, b.cols}, a.view(), weight, {.bias = bias.values.data()});
      std::vector<detail::Candidate> best(rows * 3);
      Cpu<float>::product_top_k(best, a.view(), weight, nullptr, 2, 0);
      for (const detail::Candidate& each : best) c.push_back(static_cast<float>(each.log_probability));
      return c;
    };
    CHECK(support::distance(results(held), results(plain)) == 0);
  }
}

/// Sizes that leave a part of each kind of block over, in both layouts.
void for_each_weight(const auto& check) {
  for (const Shape& size : {Shape{16, 16}, {34, 21}, {51, 70}, {530, 203}}) {
    for (const bool by_columns : {false, true}) {
      INFO(detail::concat(size, by_columns ? ", by columns" : ""));
      check(Matrix(size.rows(), size.cols(), 5, by_columns));
    }
  }
}

}  // namespace

TEST_CASE("exact panels give the plain matrix's bits in every precision") {
  for_each_weight([](const Matrix& any) {
    for (const bool in_bf16 : {false, true}) {
      const Matrix b = in_bf16 ? cut_to_bf16(any) : any;
      const Packed held = held_copy(b, Precision::fp32, in_bf16);
      for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::int8}) {
        const CpuScope scope({precision});
        check_same_products(held, b);
      }
    }
  });
}

TEST_CASE("rounded panels give the plain matrix's bits in their own precision") {
  for_each_weight([](const Matrix& b) {
    for (const Precision precision : {Precision::bf16, Precision::int8}) {
      const CpuScope scope({precision});
      check_same_products(held_copy(b, precision, false), b);
    }
  });
}

TEST_CASE("bf16 numbers take half the memory") {
  CHECK(Held(256, 128, Precision::fp32, false).size() == 256 * 128);
  CHECK(Held(256, 128, Precision::fp32, true).size() == 128 * 128);
}

TEST_CASE("exact panels give back every bit, and rounded ones the nearest numbers") {
  Matrix b = cut_to_bf16(Matrix(300, 150, 6, true));
  b.values[1] = -0.0F;
  b.values[2] = 0x1p-130F;  // which arithmetic would flush to zero
  for (const bool in_bf16 : {false, true}) {
    const std::vector<float> found = read_back(held_copy(b, Precision::fp32, in_bf16));
    CHECK(std::ranges::equal(std::as_bytes(std::span(found)), std::as_bytes(std::span(b.values))));
  }
  const Matrix any(300, 150, 6, true);
  CHECK(support::distance(read_back(held_copy(any, Precision::bf16, false)), any.values) <= 0x1p-9);
  CHECK(support::distance(read_back(held_copy(any, Precision::int8, false)), any.values) <= 0.501 / 127);
}

TEST_CASE("a look-up in panels gives the scaled columns") {
  const Matrix b = cut_to_bf16(Matrix(130, 150, 7, true));
  const std::vector<Token> ids{149, 0, 64, 63, 0};
  for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::int8}) {
    const Packed packed = held_copy(b, precision, false);
    const std::vector<float> all = read_back(packed);
    std::vector<float> expected;
    for (const Token id : ids) {
      for (Index k = 0; k < b.rows; ++k) expected.push_back(1.5F * all[id * b.rows + k]);
    }
    std::vector<float> found(expected.size(), std::nanf(""));
    packed.held()->look_up({found.data(), std::ssize(ids), b.rows, b.rows}, ids, 1.5F);
    CHECK(support::distance(found, expected) == 0);
  }
}

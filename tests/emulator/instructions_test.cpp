// Warp operations, asynchronous copies and conversions, against what NVIDIA documents.
#include <cmath>
#include <limits>

#include "toys.hpp"

namespace toys {
namespace {

using doctest::Contains;

TEST_CASE("shuffles and ballots stay within a warp") {
  const Memory<std::int64_t> out = allocate<std::int64_t>(3 * 64);
  run<64>(1, [to = out.get()] {
    const int t = thread_index();
    to[3 * t] = static_cast<std::int64_t>(shuffle(static_cast<float>(t), t ^ 1));
    to[3 * t + 1] = shuffle(std::int64_t{t} << 40, t + 1);
    to[3 * t + 2] = ballot(t == 3 || t == 63);
  });
  const std::vector<std::int64_t> got = downloaded(out, 3 * 64);
  for (std::int64_t t = 0; t < 64; ++t) {
    CHECK(got[3 * t] == (t ^ 1));
    CHECK(got[3 * t + 1] == (t / 32 * 32 + (t + 1) % 32) << 40);
    CHECK(got[3 * t + 2] == (t < 32 ? 8 : 0x80000000));
  }
}

/// c = a b, or a b^T, for 16 x 16 matrices that are stored by rows, with a and b one after the other.
template <bool TransposeB>
struct TensorProduct {
  static constexpr int threads = 32;
  static constexpr std::size_t shared_bytes = 1024;
  const std::uint32_t* pairs;
  float* c;

  void operator()() const {
    const int lane = thread_index();
    for (int i = 4 * lane; i < 256; i += 128) copy_async(shared<std::uint32_t>() + i, pairs + i, true);
    wait_for_copies();
    sync_block();
    const std::uint16_t* mine = shared<std::uint16_t>() + lane % 16 * 16 + lane / 16 * 8;
    std::uint32_t a[4], b[4];
    load_matrices<false>(a, mine);
    load_matrices<!TransposeB>(b, mine + 256);
    for (int half = 0; half < 2; ++half) {
      float sums[4] = {100, 100, 100, 100};
      multiply_matrices(sums, a, b[TransposeB ? half : 2 * half], b[TransposeB ? half + 2 : 2 * half + 1]);
      for (int r = 0; r < 4; ++r) c[(lane / 4 + r / 2 * 8) * 16 + half * 8 + lane % 4 * 2 + r % 2] = sums[r] - 100;
    }
  }
};

TEST_CASE_TEMPLATE("a tensor-core product equals the plain loop", TransposeB, std::false_type, std::true_type) {
  std::vector<float> x(512), expected(256);
  for (int i = 0; i < 512; ++i) x[i] = static_cast<float>(i * i % 251 - 125);  // exact in bf16
  for (int i = 0; i < 16; ++i) {
    for (int j = 0; j < 16; ++j) {
      for (int k = 0; k < 16; ++k) {
        expected[i * 16 + j] += x[i * 16 + k] * x[256 + (TransposeB::value ? j * 16 + k : k * 16 + j)];
      }
    }
  }
  std::vector<std::uint32_t> pairs(256);
  for (int i = 0; i < 256; ++i) pairs[i] = pack_bf16(x[2 * i], x[2 * i + 1]);
  const Memory<std::uint32_t> in = uploaded(pairs);
  const Memory<float> c = allocate<float>(256);
  launch("a product", 1, TensorProduct<TransposeB::value>{in.get(), c.get()});
  CHECK(downloaded(c, 256) == expected);
}

TEST_CASE("an asynchronous copy spoils its destination until the wait") {
  const Memory<float> in = uploaded(std::vector<float>{1, 2, 3, 4}), out = allocate<float>(3);
  run<32, 32>(1, [from = in.get(), to = out.get()] {
    if (thread_index() != 0) return;
    auto* x = shared<float>();
    x[3] = 7;
    copy_async(x, from, true);
    copy_async(x + 4, from, false);
    to[0] = x[3];
    wait_for_copies();
    to[1] = x[3];
    to[2] = x[7];
  });
  const std::vector<float> got = downloaded(out, 3);
  CHECK(std::isnan(got[0]));
  CHECK(got[1] == 4);
  CHECK(got[2] == 0);
}

TEST_CASE("copies and matrix loads refuse bad addresses") {
  const Memory<float> in = allocate<float>(10);
  const auto copy = [&](int to, int from) {
    run<32, 32>(1, [=, data = in.get()] { copy_async(shared<float>() + to, data + from, true); });
    return fault();
  };
  CHECK(copy(4, 4) == "");
  CHECK(copy(2, 0) == Contains("not aligned"));
  CHECK(copy(0, 2) == Contains("not aligned"));
  CHECK(copy(8, 0) == Contains("outside shared memory"));
  CHECK(copy(0, 8) == Contains("outside any device allocation"));

  run<32, 32>(1, [global = in.get()] {
    std::uint32_t x[4];
    load_matrices<false>(x, thread_index() == 9 ? global : shared<float>());
  });
  CHECK(fault() == Contains("thread 9 gave an address outside shared memory"));
}

TEST_CASE("bf16 rounds to nearest even, and the quick functions flush denormals") {
  CHECK(pack_bf16(1, -2) == 0xC0003F80);
  CHECK(pack_bf16(1 + 0x1p-8F, 1 + 0x3p-8F) == 0x3F823F80);
  CHECK(pack_bf16(std::numeric_limits<float>::max(), std::bit_cast<float>(~0U)) == 0x7FFF7F80);
  CHECK(fast_exp2(-130) == 0);
  CHECK(fast_reciprocal(0x1p127F) == 0);
  CHECK(std::isinf(fast_reciprocal(0x1p-127F)));
}

}  // namespace
}  // namespace toys

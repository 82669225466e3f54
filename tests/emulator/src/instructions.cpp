// Warp operations and asynchronous copies, with the layouts of the PTX manual.
#include "gpu.hpp"
#include "scheduler.hpp"

namespace emulator::detail {
namespace {

/// Has the warp meet, and applies `Operands::apply` to the operands of all its lanes.
template <class Operands>
Operands with_warp(Operands mine, const Site& site) {
  meet_warp(&Operands::apply, &mine, site);
  return mine;
}

template <class Operands>
Operands& of(const Lanes& lanes, int lane) {
  return *static_cast<Operands*>(lanes[lane]);
}

struct Shuffle {
  std::uint64_t given;
  int from_lane;
  std::uint64_t taken = 0;

  static void apply(const Lanes& lanes) {
    for (int lane = 0; lane < warp_size; ++lane) {
      auto& mine = of<Shuffle>(lanes, lane);
      mine.taken = of<Shuffle>(lanes, mine.from_lane & (warp_size - 1)).given;
    }
  }
};

struct Ballot {
  bool vote;
  std::uint32_t votes = 0;

  static void apply(const Lanes& lanes) {
    std::uint32_t all = 0;
    for (int lane = 0; lane < warp_size; ++lane) all |= std::uint32_t{of<Ballot>(lanes, lane).vote} << lane;
    for (int lane = 0; lane < warp_size; ++lane) of<Ballot>(lanes, lane).votes = all;
  }
};

/// ldmatrix.m8n8.x4.b16
struct Load {
  std::uint32_t* to;
  const void* row;
  bool transposed;

  static void apply(const Lanes& lanes) {
    std::uint16_t x[4][8][8];
    for (int lane = 0; lane < warp_size; ++lane) std::memcpy(x[lane / 8][lane % 8], of<Load>(lanes, lane).row, 16);
    for (int lane = 0; lane < warp_size; ++lane) {
      const Load& mine = of<Load>(lanes, lane);
      const int i = lane / 4, j = lane % 4 * 2;
      for (int m = 0; m < 4; ++m) {
        const std::uint32_t low = mine.transposed ? x[m][j][i] : x[m][i][j];
        const std::uint32_t high = mine.transposed ? x[m][j + 1][i] : x[m][i][j + 1];
        mine.to[m] = low | high << 16;
      }
    }
  }
};

/// mma.m16n8k16.row.col.f32.bf16.bf16.f32. With g = lane / 4 and t = 2 (lane % 4), a lane's registers begin at
///
///     a: (g, t)  (g + 8, t)  (g, t + 8)  (g + 8, t + 8)    the next column in the high half
///     b: (t, g)  (t + 8, g)                                the next row in the high half
///     c: (g, t)  (g, t + 1)  (g + 8, t)  (g + 8, t + 1)
struct Multiply {
  float* c;
  const std::uint32_t* a;
  std::uint32_t b[2];

  static void unpack(float* to, std::uint32_t both) {
    to[0] = from_bf16(both);
    to[1] = from_bf16(both >> 16);
  }

  static void apply(const Lanes& lanes) {
    ++gpu().counters.tensor_core_products;
    float rows[16][16], columns[8][16];
    for (int lane = 0; lane < warp_size; ++lane) {
      const Multiply& mine = of<Multiply>(lanes, lane);
      const int g = lane / 4, t = lane % 4 * 2;
      for (int r = 0; r < 4; ++r) unpack(&rows[g + r % 2 * 8][t + r / 2 * 8], mine.a[r]);
      for (int r = 0; r < 2; ++r) unpack(&columns[g][t + r * 8], mine.b[r]);
    }
    for (int lane = 0; lane < warp_size; ++lane) {
      const int g = lane / 4, t = lane % 4 * 2;
      for (int r = 0; r < 4; ++r) {
        float sum = 0;
        for (int k = 0; k < 16; ++k) sum += rows[g + r / 2 * 8][k] * columns[t + r % 2][k];
        of<Multiply>(lanes, lane).c[r] += sum;
      }
    }
  }
};

void require_aligned(const void* address, const Site& site) {
  if (reinterpret_cast<std::uintptr_t>(address) % 16 != 0) {
    trap(cudaErrorMisalignedAddress, "gave an address that is not aligned to 16 bytes", site);
  }
}

void require_shared(const void* address, const Site& site) {
  const auto offset = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(running.shared);
  if (shared_bytes() < 16 || offset > shared_bytes() - 16) {
    trap(cudaErrorIllegalAddress, "gave an address outside shared memory", site);
  }
  require_aligned(address, site);
}

}  // namespace

std::uint64_t shuffle(std::uint64_t bits, int from_lane, const Site& site) {
  return with_warp(Shuffle{bits, from_lane}, site).taken;
}

std::uint32_t ballot(bool vote, const Site& site) { return with_warp(Ballot{vote}, site).votes; }

void load_matrices(std::uint32_t* to, const void* row, bool transposed, const Site& site) {
  require_shared(row, site);
  with_warp(Load{to, row, transposed}, site);
}

void multiply_matrices(float* c, const std::uint32_t* a, std::uint32_t b0, std::uint32_t b1, const Site& site) {
  with_warp(Multiply{c, a, {b0, b1}}, site);
}

// The bytes may land at any time before the wait, so until then neither the old nor the new ones can be read.
void copy_async(void* to, const void* from, bool present, const Site& site) {
  require_shared(to, site);
  require_aligned(from, site);
  if (!gpu().heap.usable(from, present ? 16 : 0)) {
    trap(cudaErrorIllegalAddress, "copies from outside any device allocation", site);
  }
  std::memset(to, spoiled, 16);
  pending_copies().push_back({to, present ? from : nullptr});
}

void wait_for_copies() {
  constexpr std::byte zeros[16]{};
  for (const auto [to, from] : pending_copies()) std::memcpy(to, from != nullptr ? from : zeros, 16);
  pending_copies().clear();
}

}  // namespace emulator::detail

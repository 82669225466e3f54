// Interval rules and tile skipping, against the plain value at every site.
#include <maskattn/core/random.hpp>
#include <maskattn/mask/operands.hpp>
#include <maskattn/mask/parts.hpp>

#include "support/numbers.hpp"

using namespace maskattn;
using detail::Region;

namespace {

struct AtSite {
  using Lane = detail::ScalarLane<float>;
  detail::Site site;
};

template <class Leaf>
struct Plain {
  static constexpr detail::Kind kind = Leaf::kind;
  Leaf leaf;
  AtSite::Lane load(const AtSite& at) const { return static_cast<float>(leaf.value(at.site)); }
};

float value_at(const auto& mask, const detail::Site& site) {
  const auto tree = detail::map_leaves(mask, []<class Leaf>(const Leaf& leaf) { return Plain<Leaf>{leaf}; });
  return detail::trace(tree, AtSite{site}).value.number;
}

template <class Rule>
auto operand(const std::vector<float>& values) {
  return detail::BoundOperand<Rule, float, detail::Kind{detail::Domain::mask}>{{values.data(), {std::ssize(values)}}};
}

constexpr Index length = 203;

/// Values that fall outside the bounds of random regions.
int escapes(const auto& e) {
  int count = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const auto draw = [&](int i, Index n) { return static_cast<Index>(Rng(trial).bits(i) % n); };
    const Region whole{{.length = length}, length, length, trial % 2 == 0};
    const Region region = whole.part(draw(0, 20), draw(1, 20), 1 + draw(2, 6), 1 + draw(3, 6));
    const detail::Interval bounds = detail::bounds(e, region);
    for (Index n = 0; bounds.known() && n < region.queries * region.keys; ++n) {
      count += bounds.contains(value_at(e, region.at(n / region.keys, n % region.keys))) ? 0 : 1;
    }
  }
  return count;
}

/// Walks all tiles, checks that skipped ones are empty and whole ones full, and counts those visited.
int visited_tiles(const auto& mask, bool causal = false) {
  int tiles = 0;
  int wrong = 0;
  for (Index t = 0; t < length; t += 16) {
    const Region row =
        Region{{.length = length}, length, length, causal}.part(t, 0, std::min<Index>(16, length - t), length);
    std::vector<int> claim(length, 0);  // 0 hidden, 1 visible, 2 either
    detail::for_each_visible_tile(mask, row, 16, [&](const Region& tile, bool partial) {
      std::fill_n(claim.begin() + tile.first.key, tile.keys, partial ? 2 : 1);
      ++tiles;
    });
    for (Index n = 0; n < row.queries * length; ++n) {
      const detail::Site site = row.at(n / length, n % length);
      const bool visible = value_at(mask, site) != 0 && (!causal || site.key <= site.query);
      wrong += claim[site.key] == (visible ? 0 : 1) ? 1 : 0;
    }
  }
  CHECK(wrong == 0);
  return tiles;
}

}  // namespace

TEST_CASE("every operation's bounds hold its values") {
  const auto x = pos::offset * 0.7;
  const auto y = pos::key - 9.5;
  CHECK(escapes(x + y) == 0);
  CHECK(escapes(-x - y) == 0);
  CHECK(escapes(x * y) == 0);
  CHECK(escapes(x / y) == 0);
  CHECK(escapes(minimum(x, y) + maximum(x, y)) == 0);
  CHECK(escapes(abs(x)) == 0);
  CHECK(escapes(floor(x)) == 0);
  CHECK(escapes(square(x)) == 0);
  CHECK(escapes(sqrt(x)) == 0);
  CHECK(escapes(exp(x * 10)) == 0);
  CHECK(escapes(log(x)) == 0);
  CHECK(escapes(pow(x, y)) == 0);
  CHECK(escapes(tanh(x)) == 0);
  CHECK(escapes(sigmoid(x * 10)) == 0);
  CHECK(escapes(relu(x)) == 0);
  CHECK(escapes(gelu(x)) == 0);
  CHECK(escapes(silu(x)) == 0);
  CHECK(escapes(where(x < y, x, y)) == 0);
  CHECK(escapes(pos::length - pos::query) == 0);
  CHECK(escapes(sqrt(x) >= 0) == 0);
  CHECK(escapes(pos::offset * 0.1 <= 0.3) == 0);
  CHECK(escapes((pos::offset != 2 && x > y) || !(pos::key == 3)) == 0);
}

TEST_CASE("empty tiles are skipped, and no others") {
  constexpr int n = 13;  // tiles on a side
  CHECK(visited_tiles(mask::full) == n * n);
  CHECK(visited_tiles(mask::diagonal) == n);
  CHECK(visited_tiles(mask::causal) == n * (n + 1) / 2);
  CHECK(visited_tiles(mask::full, true) == n * (n + 1) / 2);
  CHECK(visited_tiles(mask::band(4)) == 3 * n - 2);
  CHECK(visited_tiles(mask::band(4) * sigmoid(pos::offset / 9) * mask::causal) == 2 * n - 1);
  CHECK(visited_tiles(mask::diagonal || pos::key < 3) == 2 * n - 1);
}

TEST_CASE("tiles are skipped by data too") {
  std::vector<float> document(length);
  for (Index t = 0; t < length; ++t) document[t] = t < 64 ? 0 : 1;
  const auto same = operand<detail::PerQuery>(document) == operand<detail::PerKey>(document);
  CHECK(visited_tiles(same) == 4 * 4 + 9 * 9);
  document[0] = std::nanf("");
  CHECK(visited_tiles(same) == 4 * 4 + 9 * 9 + 2 * 9);
}

TEST_CASE("a band's tiles are found without looking at the rest") {
  const Region row = Region{{}, Index{1} << 40, Index{1} << 40}.part(6400, 0, 64, Index{1} << 40);
  int tiles = 0;
  detail::for_each_visible_tile(mask::band(4), row, 64, [&](const Region& /*tile*/, bool /*partial*/) { ++tiles; });
  CHECK(tiles == 3);
}

// Interval rules and tile skipping, against the plain value at every site.
#include <maskattn/backend/cpu/range_tree.hpp>
#include <maskattn/core/random.hpp>
#include <maskattn/mask/lookup.hpp>
#include <maskattn/mask/tiles.hpp>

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

float in_single(const auto& mask, const detail::Site& site) {
  const auto tree = detail::map_leaves(mask, []<class Leaf>(const Leaf& leaf) { return Plain<Leaf>{leaf}; });
  return detail::trace(tree, AtSite{site}).value.number;
}

template <class Rule>
auto operand(const std::vector<float>& values, const Shape& shape = {}, Rule rule = {}) {
  const View<const float> view(values.data(), shape.rank() > 0 ? shape : Shape{std::ssize(values)});
  return detail::BoundOperand<Rule, float, detail::Kind{detail::Domain::mask}>{Rule::arranged(view), {}, rule};
}

template <class Row>
auto look_up(const std::vector<float>& table, const Row& index) {
  return detail::Lookup<decltype(operand<detail::TableRows>(table)), Row>{operand<detail::TableRows>(table), index};
}

std::vector<float> noise(Index count) {
  std::vector<float> values(count);
  for (Index i = 0; i < count; ++i) values[i] = static_cast<float>(Rng(count).normal(i));
  return values;
}

constexpr Index length = 203;

/// Values that fall outside the bounds of random regions.
int escapes(const auto& e) {
  int count = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const auto draw = [&](int i, Index n) { return static_cast<Index>(Rng(trial).bits(i) % n); };
    const Region whole{{.length = length}, length, length, trial % 2 == 0};
    const Region region = whole.part(draw(0, 20), draw(1, 20), 1 + draw(2, 12), 1 + draw(3, 12));
    const detail::Interval bounds = detail::bounds(e, region);
    for (Index n = 0; bounds.known() && n < region.queries * region.keys; ++n) {
      count += bounds.contains(in_single(e, region.at(n / region.keys, n % region.keys))) ? 0 : 1;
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
    detail::for_each_visible_tile(mask, row, 16, [&](const detail::Tile& tile) {
      std::fill_n(claim.begin() + tile.first.key, tile.keys, tile.partial ? 2 : 1);
      ++tiles;
    });
    for (Index n = 0; n < row.queries * length; ++n) {
      const detail::Site site = row.at(n / length, n % length);
      const bool visible = in_single(mask, site) != 0 && (!causal || site.key <= site.query);
      wrong += claim[site.key] == (visible ? 0 : 1) ? 1 : 0;
    }
  }
  CHECK(wrong == 0);
  return tiles;
}

/// The same for the strips that the kernel takes. Returns the share of all pairs that it would compute.
double computed_share(const auto& mask) {
  std::vector<int> claim(length * length, 0);
  Index area = 0;
  for (Index t = 0; t < length; t += 64) {
    const Region row = Region{{.length = length}, length, length}.part(t, 0, std::min<Index>(64, length - t), length);
    detail::for_each_visible_tile(mask, row, 64, [&](const detail::Tile& tile) {
      detail::visit_in_strips<64, 16>(mask, tile, [&](const detail::Tile& strip) {
        for (Index i = 0; i < strip.queries; ++i) {
          std::fill_n(&claim[(strip.first.query + i) * length + strip.first.key], strip.keys, strip.partial ? 2 : 1);
        }
        area += strip.queries * strip.keys;
      });
    });
  }
  int wrong = 0;
  for (Index n = 0; n < length * length; ++n) {
    const bool visible = in_single(mask, Region{{.length = length}}.at(n / length, n % length)) != 0;
    wrong += claim[n] == (visible ? 0 : 1) ? 1 : 0;
  }
  CHECK(wrong == 0);
  CHECK(area == length * length - std::ranges::count(claim, 0));  // no pair twice
  return static_cast<double>(area) / (length * length);
}

}  // namespace

TEST_CASE("every leaf's bounds hold its values") {
  const std::vector<float> row = noise(length);
  const std::vector<float> table = noise(9);
  const std::vector<float> pairs = noise(length * length);
  CHECK(escapes(operand<detail::PerQuery>(row)) == 0);
  CHECK(escapes(operand<detail::PerKey>(row)) == 0);
  CHECK(escapes(operand<detail::PerOffset>(table)) == 0);
  CHECK(escapes(operand<detail::PerPair>(pairs, {length, length})) == 0);
  CHECK(escapes(operand<detail::PerPair>(row, {length, 1})) == 0);
  CHECK(escapes(operand(pairs, {length, length}, detail::PerBlock{{}, 3})) == 0);
  CHECK(escapes(look_up(table, abs(pos::offset) / 2)) == 0);
  CHECK(escapes(look_up(table, pos::offset)) == 0);
}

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
  CHECK(escapes(pow(x, 2) + pow(y, 3)) == 0);
  CHECK(escapes(floor_divide(pos::offset, 3)) == 0);
  CHECK(escapes(floor_divide(x, y)) == 0);
  CHECK(escapes(pos::offset % 16) == 0);
  CHECK(escapes(x % y) == 0);
  CHECK(escapes(tanh(x)) == 0);
  CHECK(escapes(sigmoid(x * 10)) == 0);
  CHECK(escapes(round(x)) == 0);
  CHECK(escapes(rsqrt(x)) == 0);
  CHECK(escapes(expm1(x)) == 0);
  CHECK(escapes(log1p(x)) == 0);
  CHECK(escapes(erf(x / 4)) == 0);
  CHECK(escapes(sin(x / 3)) == 0);
  CHECK(escapes(cos(x / 3)) == 0);
  CHECK(escapes(sin(x * 1e7) + cos(y * 1e12)) == 0);
  CHECK(escapes(gelu_tanh(x)) == 0);
  CHECK(escapes(pow(x, -2) + pow(y, 0.5)) == 0);
  CHECK(escapes(relu(x)) == 0);
  CHECK(escapes(gelu(x)) == 0);
  CHECK(escapes(silu(x)) == 0);
  CHECK(escapes(softplus(x * 10)) == 0);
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
  CHECK(visited_tiles(floor_divide(pos::query, 16) == floor_divide(pos::key, 16)) == n);
  CHECK(visited_tiles(pow(pos::offset, 2) <= 25) == 3 * n - 2);
  CHECK(visited_tiles(cos(pos::offset * 0.02) > 0.99) == 3 * n - 2);
  CHECK(visited_tiles(round(pos::offset * 0.1) == 0) == 3 * n - 2);
  CHECK(visited_tiles(where(mask::band(4), exp(pos::offset), 0)) == 3 * n - 2);
  CHECK(visited_tiles(maximum(mask::band(4) * sigmoid(pos::offset), mask::diagonal) / pos::length) == 3 * n - 2);
}

TEST_CASE("tiles are skipped by data too") {
  std::vector<float> document(length);
  for (Index t = 0; t < length; ++t) document[t] = t < 64 ? 0 : 1;
  const auto same = operand<detail::PerQuery>(document) == operand<detail::PerKey>(document);
  CHECK(visited_tiles(same) == 4 * 4 + 9 * 9);
  document[0] = std::nanf("");
  CHECK(visited_tiles(same) == 4 * 4 + 9 * 9 + 2 * 9);
}

TEST_CASE("a constant factor of zero, a block layout and a lookup skip tiles") {
  std::vector<float> pairs(length * length);
  for (Index n = 0; n < length * length; ++n) pairs[n] = n % length < 16 ? 0.5F : 0;
  CHECK(visited_tiles(operand<detail::PerPair>(pairs, {length, length})) == 13);
  std::vector<float> layout(49);
  layout[0] = layout[9] = 1;
  CHECK(visited_tiles(operand(layout, {7, 7}, detail::PerBlock{{}, 32}) != 0) == 2 * 4);
  const std::vector<float> near{1, 1, 0};
  CHECK(visited_tiles(look_up(near, abs(pos::offset)) != 0) == 3 * 13 - 2);
}

TEST_CASE("partial tiles shrink to strips that lose nothing") {
  CHECK(computed_share(mask::full) == 1);
  CHECK(computed_share(mask::band(4)) < 28.0 / length);
  CHECK(computed_share(mask::causal) < 0.56);
  CHECK(computed_share(mask::band(1) || pos::key < 3) < 0.25);
  for (int trial = 0; trial < 20; ++trial) {
    const auto at = static_cast<Index>(Rng(trial).bits() % length);
    CHECK(computed_share(abs(pos::offset - at) <= trial || pos::key == at) < 0.6);
  }
}

TEST_CASE("a document's tiles are found without reading the other ids") {
  constexpr Index rows = 1 << 20;
  std::vector<float> ids(rows);
  for (Index t = 0; t < rows; ++t) ids[t] = static_cast<float>(t >> 7);
  const auto same = detail::with_range_trees(operand<detail::PerQuery>(ids) == operand<detail::PerKey>(ids), rows);
  const Region row = Region{{}, rows, rows}.part(rows / 2, 0, 64, rows);
  CHECK(detail::bounds(same, row.part(0, 0, 64, rows / 2)).never());
  CHECK(detail::bounds(same, row.part(0, rows / 2 + 128, 64, rows / 2 - 128)).never());
  std::vector<Index> found;
  detail::for_each_visible_tile(same, row, 64, [&](const Region& tile) { found.push_back(tile.first.key); });
  CHECK(found == std::vector{rows / 2, rows / 2 + 64});
}

TEST_CASE("the bounds of long ranges hold their values, in each head") {
  constexpr Index rows = 9001;
  std::vector<float> values = noise(2 * rows);
  values[2 * 8000 + 1] = std::nanf("");
  const auto check = [&](const auto& leaf) {
    const auto with_tree = detail::with_range_trees(leaf, rows);
    int known = 0;
    for (int trial = 0; trial < 200; ++trial) {
      const auto draw = [&](int i, Index n) { return static_cast<Index>(Rng(trial).bits(i) % n); };
      const Index first = draw(0, rows);
      Region region =
          Region{{.head = trial % 2}, rows, rows}.part(draw(1, rows - 9), first, 9, 1 + draw(2, rows - first));
      const detail::Interval found = with_tree.bounds(region);
      region.most_read = 2 * rows;
      const detail::Interval exact = leaf.bounds(region);
      CHECK((found.low <= exact.low && exact.high <= found.high));
      known += found.known() ? 1 : 0;
    }
    CHECK(known >= 100);
  };
  check(operand<detail::PerKey>(values, {rows, 2}));
  check(operand<detail::PerOffset>(values, {rows, 2}));
}

TEST_CASE("a band's tiles are found without looking at the rest") {
  const Region row = Region{{}, Index{1} << 40, Index{1} << 40}.part(6400, 0, 64, Index{1} << 40);
  int tiles = 0;
  detail::for_each_visible_tile(mask::band(4), row, 64, [&](const Region& /*tile*/) { ++tiles; });
  CHECK(tiles == 3);
}

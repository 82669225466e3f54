// The masks on grids, against loops over coordinates.
#include <atomic>
#include <maskattn/maskattn.hpp>

#include "support/doubles.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// The weights under equal scores.
T mask_weights(const auto& formula, Index tokens) {
  const T zeros = T::zeros({tokens, 1});
  return attention_weights(zeros, zeros, formula);
}

/// `weight(t, s)`, normalised over s.
V loop_weights(Index tokens, const auto& weight) {
  const T all = T::generate({tokens, tokens}, [&](Index i) { return weight(i / tokens, i % tokens); });
  return all / reshape(sum(all, 1), {tokens, 1});
}

bool in_neighborhood(Index t, Index s, Index extent, Index size) {
  const Index first = std::clamp<Index>(t - size / 2, 0, extent - size);
  return first <= s && s < first + size;
}

}  // namespace

TEST_CASE("a neighbourhood slides inward at the edges, in two and three dimensions") {
  const auto flat = [](Index t, Index s) {
    return in_neighborhood(t / 17, s / 17, 9, 3) && in_neighborhood(t % 17, s % 17, 17, 6);
  };
  CHECK(distance(mask_weights(mask::neighborhood(Grid(9, 17), {3, 6}), 153), loop_weights(153, flat)) < 1e-12);
  const auto deep = [](Index t, Index s) {
    return in_neighborhood(t / 35, s / 35, 4, 2) && in_neighborhood(t / 7 % 5, s / 7 % 5, 5, 5) &&
           in_neighborhood(t % 7, s % 7, 7, 1);
  };
  CHECK(distance(mask_weights(mask::neighborhood(Grid(4, 5, 7), {2, 5, 1}), 140), loop_weights(140, deep)) < 1e-12);
}

TEST_CASE("shifted windows and their bias are those of Swin's rolled and masked image") {
  const T table = noise({35});
  // Swin rolls the image back by the shift, cuts it into windows, and separates what the roll has joined.
  const auto together = [](Index t, Index s, Index extent, Index size, Index shift) {
    const auto window = [&](Index x) { return (x - shift + extent) % extent / size; };
    return window(t) == window(s) && (t < shift) == (s < shift);
  };
  const auto swin = [&](Index t, Index s) {
    if (!together(t / 12, s / 12, 9, 3, 1) || !together(t % 12, s % 12, 12, 4, 2)) return 0.0;
    return std::exp(table.at({(t / 12 - s / 12 + 2) * 7 + t % 12 - s % 12 + 3}));
  };
  const Grid grid(9, 12);
  const auto formula = [&](auto bias) {
    return mask::windows(grid, {3, 4}, {1, 2}) * mask::window_bias(bias, grid, {3, 4});
  };
  CHECK(distance(mask_weights(formula(V(table)), 108), loop_weights(108, swin)) < 1e-12);
  const T x = noise({108, 2});
  CHECK(check_gradients([&](auto bias) { return attention(x, x, x, formula(bias)); }, table));
  CHECK_ERROR(mask_weights(formula(V(noise({36}))), 108), "has 36 rows, but its window has 35 offsets");
}

TEST_CASE("a grid's masks skip what they hide") {
  std::atomic<Index> pairs = 0;
  const T x = T::zeros({1024, 1});
  attention(x, x, x, mask::neighborhood(Grid(16, 64), {3, 5}), {.computed_pairs = &pairs});
  CHECK(pairs >= 1024 * 15);
  CHECK(pairs < 1024 * 1024 / 10);

  // Where the cells are whole tiles, sums of coordinates have exact bounds, and no hidden pair is computed.
  const Grid tiles(4, 4, 64);
  pairs = 0;
  attention(x, x, x, tiles.key(0) < tiles.query(0) + 1 && tiles.key(1) + 2 > tiles.query(1),
            {.computed_pairs = &pairs});
  CHECK(pairs == 10 * 13 * 64 * 64);
}

TEST_CASE("a grid refuses sizes that do not fit") {
  CHECK_ERROR(Grid(4, 0), "Grid: a size is 0");
  CHECK_ERROR(Grid(4, 4).query(2), "no axis 2");
  CHECK_ERROR(mask::windows(Grid(4, 4), {2, 5}), "the size on axis 1 is 5");
  CHECK_ERROR(mask_weights(mask::neighborhood(Grid(4, 4), {3, 3}), 17), "17 tokens, but the mask's grid has only 16");
}

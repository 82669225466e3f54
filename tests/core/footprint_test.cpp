// Whether strided views overlap, compared with a list of their elements.
#include <doctest/doctest.h>

#include <array>
#include <maskattn/core/footprint.hpp>
#include <maskattn/core/random.hpp>
#include <set>
#include <vector>

using namespace maskattn;

namespace {

/// Of up to 4 entries on each axis, with strides from -20 to 20.
View<const float> drawn_view(const float* middle, const Rng& rng) {
  Axes sizes{};
  Axes strides{};
  for (int i = 0; i < max_rank; ++i) {
    sizes[i] = rng.bits(i) % 3 != 0 ? 1 : static_cast<Index>(rng.bits(10 + i) % 5);
    strides[i] = static_cast<Index>(rng.bits(20 + i) % 41) - 20;
  }
  return {middle + rng.bits(30) % 30, Shape(sizes), strides};
}

std::set<const float*> elements_of(const View<const float>& view) {
  std::set<const float*> all;
  for (Index i = 0; i < view.shape().size(); ++i) {
    all.insert(&view[detail::coordinates(i, view.shape().padded())]);
  }
  return all;
}

}  // namespace

TEST_CASE("overlap is exact for any strides") {
  const std::vector<float> memory(800);
  std::array<int, 2> overlapping{};
  std::array<int, 2> folded{};
  for (int trial = 0; trial < 20'000; ++trial) {
    const auto a = drawn_view(&memory[380], Rng(trial).fold("a"));
    const auto b = drawn_view(&memory[380], Rng(trial).fold("b"));
    const std::set own = elements_of(a);
    const bool shared = std::ranges::any_of(elements_of(b), [&](const float* x) { return own.contains(x); });
    const bool repeated = std::ssize(own) < a.shape().size();
    CAPTURE(trial);
    REQUIRE(detail::overlap(detail::Footprint(a), detail::Footprint(b)) == shared);
    REQUIRE(detail::overlaps_itself(detail::Footprint(a)) == repeated);
    ++overlapping.at(shared ? 1 : 0);
    ++folded.at(repeated ? 1 : 0);
  }
  CHECK(std::ranges::min(overlapping) > 500);
  CHECK(std::ranges::min(folded) > 500);
}

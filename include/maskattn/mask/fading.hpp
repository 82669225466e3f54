// Finds the tiles in which a soft mask is not negligible, from bounds on its logarithm. docs/skipping.md has the proof.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "maskattn/expr/interval_lane.hpp"
#include "maskattn/mask/tiles.hpp"

namespace maskattn::detail {

/// What has to be negligible: a mask's values, or in the backward pass its derivatives too.
enum class Pass { forward, backward };

/// `high` bounds the logarithm of a mask over a region, and in the backward pass that of the mask plus the magnitudes
/// of its derivatives. It is infinite if the mask may be negative or NaN, since that must show in the result.
/// `low` only guides the search, and leaves hidden keys out.
///
/// A `rescore(f)` that is a `Factor` of the whole mask counts as exp(f), as it does in the kernels.
template <Pass P, bool Factor = false, class E>
Interval log_bounds(const E& e, const Region& region) {
  constexpr double infinity = Interval::infinity;
  constexpr Interval zero{-infinity, -infinity};
  const auto bound = [&](const auto& part) {
    if constexpr (P == Pass::backward) {
      const Steepness found = steepness(part, region);
      return found.slope < infinity ? found : Steepness{{}, 0};
    } else {
      return Steepness{bounds(part, region), 0};
    }
  };
  const auto of_exponential = [](Interval x, double slope) {
    return Interval{x.low, slope == 0 ? x.high : x.high + std::log1p(slope)};
  };

  if constexpr (E::kind.predicate) {
    return bounds(e, region).never() ? zero : Interval{0, 0};
  } else if constexpr (Factor && Applies<E, op::Rescore>) {
    const auto [f, slope] = bound(e.a.a);
    return f.known() ? of_exponential(f, slope) : Interval{};
  } else if constexpr (Applies<E, op::Exp>) {
    const auto [x, slope] = bound(e.a);
    return x.known() ? of_exponential(x, slope) : Interval{};
  } else if constexpr (Applies<E, op::Sigmoid>) {  // neither it nor its derivative exceeds 1 or exp(z)
    const auto [z, slope] = bound(e.a);
    return z.known() ? of_exponential({std::min(z.low, 0.0), std::min(z.high, 0.0)}, slope) : Interval{};
  } else if constexpr (Applies<E, op::Multiply, op::Keep>) {  // the product rule keeps the bound on the derivatives
    constexpr bool of_factors = Factor && Applies<E, op::Multiply>;
    const Interval a = log_bounds<P, of_factors>(e.a, region);
    const Interval b = log_bounds<P, of_factors>(e.b, region);
    return a.high == -infinity || b.high == -infinity ? zero : Interval{a.low + b.low, a.high + b.high};
  } else if constexpr (Applies<E, op::Add, op::Maximum> && has_exponential<E>()) {
    const Interval a = log_bounds<P>(e.a, region);
    const Interval b = log_bounds<P>(e.b, region);
    return {Applies<E, op::Either> ? std::min(a.low, b.low) : std::max(a.low, b.low),
            std::max(a.high, b.high) + std::numbers::ln2};
  } else {
    const auto [x, slope] = bound(e);
    const double low = Applies<E, op::Moderate> ? 1 : x.low;
    if (!x.known() || low < -1e-30) return {};  // the bounds of an exponential that underflows reach below zero
    return {std::log(std::max(low, 0.0)), std::log(std::max(x.high, 0.0) + slope)};
  }
}

/// What a mask's bounds say about a region.
struct Survey {
  Interval seen;  ///< As `visibility` gives it.
  Interval logs;  ///< As `log_bounds` gives them, for the whole weight: the mask times exp(score).
};

/// It reads the mask's tensors once. `logs` hold if no score's magnitude exceeds `largest_score`.
template <Pass P, class M>
Survey survey(const M& mask, Region region, float largest_score) {
  const auto known = map_leaves(
      mask, [&]<class Leaf>(const Leaf& leaf) { return KnownBounds<Leaf::kind, Leaf::varies>{leaf.bounds(region)}; });
  const Interval seen = visibility(known, region);
  if (seen.never()) return {seen, {}};
  region.largest_score = largest_score;
  Interval logs = log_bounds<P, true>(known, region);
  if (!Parts<std::remove_const_t<decltype(known)>>::replaces_score) logs.high += largest_score;
  return {seen, logs};
}

/// The tile of keys that probably has the largest weights, by a descent into the more promising half.
template <class Surveyor>
Region heaviest_tile(const Surveyor& survey_of, Region region, Index width) {
  const Index middle = region.first.query + region.queries / 2;
  while (region.keys > width) {
    const auto [left, right] = halves(region, width);
    const Survey a = survey_of(left, 0);
    const Survey b = survey_of(right, 0);
    const bool right_wins = a.logs.high == b.logs.high ? middle >= right.first.key : a.logs.high < b.logs.high;
    region = a.seen.never() || (right_wins && !b.seen.never()) ? right : left;
  }
  return region;
}

/// As `for_each_visible_tile`, but without the tiles that `cutoff` proves negligible. Those all have a mask whose
/// logarithm is at most `cutoff.limit()`.
template <class Surveyor, class Cutoff, class Visit>
void for_each_weighty_tile(const Surveyor& survey_of, const Region& region, Index width, const Cutoff& cutoff,
                           const Visit& visit) {
  if (region.queries == 0 || region.keys == 0) return;
  const Survey found = survey_of(region, 0);
  if (found.seen.never()) return;
  if (found.logs.high <= cutoff.limit() && cutoff.is_negligible(region, survey_of)) return;
  if (region.keys <= width || (found.seen.always() && found.logs.low > cutoff.limit())) {
    return for_each_tile(region, width, !found.seen.always(), visit);
  }
  for (const Region& half : halves(region, width)) for_each_weighty_tile(survey_of, half, width, cutoff, visit);
}

}  // namespace maskattn::detail

// Label-smoothed softmax cross-entropy of rows of logits, fused with its gradient.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "maskattn/backend/cpu/rows.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// With e the smoothing, the target distribution is 1 - e on the target plus e / V everywhere. Both losses lack the
/// logarithm of the sum of exp(z - peak), which is returned.
template <class S>
MASKATTN_FLATTEN S score_row(const LossArguments<S>& call, Index row) {
  using L = Lanes<S>;
  const Index cols = call.logits.cols;
  S* z = call.logits.row(row);
  const Token target = call.targets[row];
  const S uniform_share = call.smoothing / static_cast<S>(cols);

  L highest(-L::infinity);
  L total(0);
  for_each_packet<S>(cols, [&](Index c, Index n) {
    const L x = L::load(z + c, n);
    highest = larger(highest, only_first(n, x, -L::infinity));
    total = total + x;
  });
  const S peak = highest.largest();
  const S below_peak = peak - z[target];
  const S smoothed = call.smoothing > 0 ? call.smoothing * peak - uniform_share * total.sum() : 0;
  call.surprisals[row] = below_peak;
  call.losses[row] = (1 - call.smoothing) * below_peak + smoothed;

  L mass(0);
  for_each_packet<S>(cols, [&, keeps = call.gradient](Index c, Index n) {
    const L weight = only_first(n, exp(L::load(z + c, n) - L(peak)));
    mass = mass + weight;
    if (keeps) weight.store(z + c, n);
  });
  return mass.sum();
}

template <class S>
void smoothed_cross_entropy(const LossArguments<S>& call) {
  using L = Lanes<S>;
  const Index cols = call.logits.cols;
  // Short rows go a packet of them at a time, so that their chains of dependent steps overlap.
  const Index together = cols <= 16 * L::width ? L::width : 1;
  const Index cost = 4 * together * std::max(cols, 4 * L::width) * element_cost;
  parallel_for(ceil_div(call.logits.rows, together), cost, [&, cols](Index group) {
    const Index first = group * together;
    const Index count = std::min(together, call.logits.rows - first);
    std::array<S, L::width> masses{};
    for (Index i = 0; i < count; ++i) masses[i] = score_row(call, first + i);
    const L log_masses = log(L::load(masses.data()));
    for (S* out : {call.surprisals + first, call.losses + first}) (L::load(out, count) + log_masses).store(out, count);

    const L uniform_share(call.smoothing / static_cast<S>(cols));
    for (Index i = 0; call.gradient && i < count; ++i) {
      S* z = call.logits.row(first + i);
      const L inverse(1 / masses[i]);
      for_each_packet<S>(
          cols, [&](Index c, Index n) { mul_add(L::load(z + c, n), inverse, -uniform_share).store(z + c, n); });
      z[call.targets[first + i]] -= 1 - call.smoothing;
    }
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail

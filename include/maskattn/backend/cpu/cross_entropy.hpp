// Label-smoothed softmax cross-entropy of rows of logits, fused with its gradient.
#pragma once

#include <cmath>

#include "maskattn/backend/cpu/rows.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// With e the smoothing, the target distribution is 1 - e on the target plus e / V everywhere.
template <class S>
void smoothed_cross_entropy(const LossArguments<S>& call) {
  using L = Lanes<S>;
  const Index cols = call.logits.cols;
  parallel_for(call.logits.rows, 4 * cols * element_cost, [&, cols](Index row) {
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

    L mass(0);
    for_each_packet<S>(cols, [&](Index c, Index n) {
      const L weight = only_first(n, exp(L::load(z + c, n) - L(peak)));
      mass = mass + weight;
      weight.store(z + c, n);
    });
    const S log_mass = std::log(mass.sum());
    const S smoothed = call.smoothing > 0 ? call.smoothing * peak - uniform_share * total.sum() : 0;
    call.surprisals[row] = log_mass + below_peak;
    call.losses[row] = log_mass + (1 - call.smoothing) * below_peak + smoothed;
    if (!call.gradient) return;

    const L inverse(1 / mass.sum());
    for_each_packet<S>(
        cols, [&](Index c, Index n) { mul_add(L::load(z + c, n), inverse, L(-uniform_share)).store(z + c, n); });
    z[target] -= 1 - call.smoothing;
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail

// Kernels on rows of logits: the smoothed cross-entropy with its gradient, and the likeliest tokens.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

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
    const S spread = call.smoothing / static_cast<S>(cols);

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
    const S smoothed = call.smoothing > 0 ? call.smoothing * peak - spread * total.sum() : 0;
    call.surprisals[row] = log_mass + below_peak;
    call.losses[row] = log_mass + (1 - call.smoothing) * below_peak + smoothed;
    if (!call.gradient) return;

    const L inverse(1 / mass.sum());
    for_each_packet<S>(cols,
                       [&](Index c, Index n) { mul_add(L::load(z + c, n), inverse, L(-spread)).store(z + c, n); });
    z[target] -= 1 - call.smoothing;
  });
}

/// Writes k + 1 candidates for each row: its k likeliest tokens, best first and the lower id first on a tie, and then
/// the token `also`. k is at most the number of columns. A NaN among the logits makes every log-probability NaN.
template <class S>
void likeliest_tokens(std::span<Candidate> out, MatrixView<const S> logits, Index k, Token also) {
  using L = Lanes<S>;
  parallel_for(logits.rows, 4 * logits.cols * element_cost, [&](Index row) {
    const S* z = logits.row(row);
    const std::span<Candidate> all = out.subspan(row * (k + 1), k + 1);
    const std::span<Candidate> best = all.first(k);
    std::ranges::fill(best, Candidate{also, -Interval::infinity});
    for_each_packet<S>(logits.cols, [&](Index c, Index n) {
      if (L::load(z + c, n).largest() <= best.back().log_probability) return;
      for (Index token = c; token < c + n; ++token) {
        if (!(z[token] > best.back().log_probability)) continue;
        Index place = k - 1;
        for (; place > 0 && z[token] > best[place - 1].log_probability; --place) best[place] = best[place - 1];
        best[place] = {static_cast<Token>(token), z[token]};
      }
    });
    all.back() = {also, z[also]};

    const auto peak = static_cast<S>(best.front().log_probability);
    L mass(0);
    for_each_packet<S>(logits.cols,
                       [&](Index c, Index n) { mass = mass + only_first(n, exp(L::load(z + c, n) - L(peak))); });
    const double log_total = peak + std::log(static_cast<double>(mass.sum()));
    for (Candidate& candidate : all) candidate.log_probability -= log_total;
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail

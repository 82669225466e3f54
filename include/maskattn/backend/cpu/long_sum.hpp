// Keeps a sum of very many terms accurate.
#pragma once

#include <utility>

#include "maskattn/backend/concept.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Added one by one in single precision, a million equal terms are a percent off. So a destination that takes that many
/// is stood in for by a buffer, which is emptied into double precision after every few hundred.
template <class S>
class LongSum {
 public:
  static constexpr Index run = 256;

  /// Points `out` at the buffer.
  explicit LongSum(Output<S>& out)
      : target_(out.view.data()), recent_(out.view.shape().size()), totals_(recent_.size()) {
    out.view = {recent_.data(), out.view.shape()};
  }

  void after_strip(Index length) {
    work_ += length;
    if (++strips_ >= run && work_ >= run * std::ssize(recent_)) drain();
  }

  void finish() {
    drain();
    for (std::size_t i = 0; i < totals_.size(); ++i) target_[i] += static_cast<S>(totals_[i]);
  }

 private:
  void drain() {
    for (std::size_t i = 0; i < totals_.size(); ++i) totals_[i] += std::exchange(recent_[i], 0);
    strips_ = work_ = 0;
  }

  S* target_;
  PoolVector<S> recent_;
  PoolVector<double> totals_;
  Index strips_ = 0;
  Index work_ = 0;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail

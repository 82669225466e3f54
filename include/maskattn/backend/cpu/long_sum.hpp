// Blocked summation, which keeps a sum of very many terms accurate.
#pragma once

#include <utility>

#include "maskattn/backend/concept.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// A naive float sum of a million equal terms is a percent off. So the terms go to a float buffer, which is flushed
/// into double-precision totals after every few hundred.
template <class S>
class LongSum {
 public:
  static constexpr Index run = 256;

  /// Redirects `out` to the buffer.
  explicit LongSum(Output<S>& out)
      : target_(out.view.data()), buffer_(out.view.shape().size()), totals_(buffer_.size()) {
    out.view = {buffer_.data(), out.view.shape()};
  }

  void after_strip(Index length) {
    work_ += length;
    if (++strips_ >= run && work_ >= run * std::ssize(buffer_)) flush();
  }

  void finish() {
    flush();
    for (std::size_t i = 0; i < totals_.size(); ++i) target_[i] += static_cast<S>(totals_[i]);
  }

 private:
  void flush() {
    for (std::size_t i = 0; i < totals_.size(); ++i) totals_[i] += std::exchange(buffer_[i], 0);
    strips_ = work_ = 0;
  }

  S* target_;
  PoolVector<S> buffer_;
  PoolVector<double> totals_;
  Index strips_ = 0;
  Index work_ = 0;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail

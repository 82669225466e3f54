// Mask leaves that read a tensor: `per_query`, `per_key`, `per_offset` and the other `per_` functions.
#pragma once

#include <utility>

#include "maskattn/expr/node.hpp"
#include "maskattn/mask/extremes.hpp"
#include "maskattn/mask/indexing.hpp"

namespace maskattn {

/// A tensor, a variable or a formula of them, as a mask leaf. `Rule` says which element belongs to a site.
/// Use `auto` for it: it is outside `detail` only so that argument-dependent lookup finds the operators.
template <class Rule, class Source>
struct MaskOperand {
  static_assert(Source::kind.domain == detail::Domain::tensor,
                "the per_ leaves and the table of a lookup take a Tensor, a Var or a formula of them");

  static constexpr detail::Kind kind{detail::Domain::mask, Source::kind.predicate, Source::kind.differentiable, true};
  static constexpr detail::Varies varies = Rule::varies;

  Source source;
  Rule rule{};
};

namespace detail {

template <class Leaf>
concept ReadsTensor = requires(Leaf leaf) { leaf.rule; };

/// A `MaskOperand` as kernels receive it: plain views, trivially copyable.
template <class Rule, class S, Kind K>
struct BoundOperand {
  static constexpr Kind kind = K;
  static constexpr Varies varies = Rule::varies;

  View<const S> values{};  ///< As `Rule::arranged` gives them.
  View<S> gradient{};      ///< Contiguous. Without data if none is wanted.
  Rule rule{};

  MASKATTN_INLINE FourAxes locate(const Site& site) const { return rule.locate(values.shape(), site); }
  MASKATTN_INLINE S value(const Site& site) const { return values[locate(site)]; }
  MASKATTN_INLINE bool wants_gradient() const { return gradient.data() != nullptr; }
  MASKATTN_INLINE S* gradient_at(const Site& site) const { return &gradient[locate(site)]; }
  MASKATTN_INLINE void add_gradient(const Site& site, S g) const { *gradient_at(site) += g; }

  /// Keys that are scattered over a KV cache are not contiguous, so they get no bounds.
  MASKATTN_HOST_DEVICE Interval bounds(const Region& region) const {
    const bool scattered = varies == Varies::by_key && region.key_rows != nullptr;
    const Interval all = scattered ? Interval{}
                                   : extremes(values, locate(region.at(0, region.keys - 1)),
                                              locate(region.at(region.queries - 1, 0)), region.most_read);
    return kind.predicate && !all.known() ? Interval{0, 1} : all;
  }
};

}  // namespace detail

/// a[t] or a[t, h], with a row for every query of the batch.
template <Expression A>
auto per_query(A a) {
  return MaskOperand<detail::PerQuery, A>{std::move(a)};
}

/// a[s] or a[s, h], with a row for every key of the batch.
template <Expression A>
auto per_key(A a) {
  return MaskOperand<detail::PerKey, A>{std::move(a)};
}

/// a[sequence] or a[sequence, h].
template <Expression A>
auto per_sequence(A a) {
  return MaskOperand<detail::PerSequence, A>{std::move(a)};
}

/// p[reach + t - s] or p[reach + t - s, h], from 2 reach + 1 rows. Offsets beyond the reach share the end rows.
template <Expression A>
auto per_offset(A p) {
  return MaskOperand<detail::PerOffset, A>{std::move(p)};
}

/// u[h].
template <Expression A>
auto per_head(A u) {
  return MaskOperand<detail::PerHead, A>{std::move(u)};
}

/// m[sequence, h, t, s], sized for the longest sequence. Missing axes and axes of size one broadcast, without a copy.
template <Expression A>
auto per_pair(A m) {
  return MaskOperand<detail::PerPair, A>{std::move(m)};
}

/// m[sequence, h, t / size, s / size], which broadcasts in the same way.
template <Expression A>
auto per_block(A m, Index size) {
  detail::require(size > 0, "per_block: the block size is ", size, ", but must be at least 1");
  return MaskOperand<detail::PerBlock, A>{std::move(m), {{}, size}};
}

}  // namespace maskattn

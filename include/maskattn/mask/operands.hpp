// Mask leaves that read a tensor: `per_query`, `per_key`, `per_offset`, `per_head` and `per_pair`.
#pragma once

#include <algorithm>
#include <utility>

#include "maskattn/core/view.hpp"
#include "maskattn/expr/node.hpp"
#include "maskattn/mask/site.hpp"

namespace maskattn {

/// A tensor, a variable or a formula of them, as a mask leaf. `Rule` says which element belongs to a site.
/// Use `auto` for it: it is outside `detail` only so that argument-dependent lookup finds the operators.
template <class Rule, class Source>
struct MaskOperand {
  static_assert(Source::kind.domain == detail::Domain::tensor,
                "per_query, per_key, per_offset, per_head and per_pair take a Tensor, a Var or a formula of them");

  using Indexing = Rule;
  static constexpr detail::Kind kind{detail::Domain::mask, Source::kind.predicate, Source::kind.differentiable};
  Source source;
};

namespace detail {

template <class Leaf>
concept ReadsTensor = requires { typename Leaf::Indexing; };

/// Shapes [n], [n, 1] and [n, heads].
struct ColumnPerHead {
  static MASKATTN_INLINE Axes element(const Shape& shape, Index row, Index head) {
    return shape.rank() == 2 ? Axes{0, 0, row, head} : Axes{0, 0, 0, row};
  }

  static Index checked_rows(const char* leaf, const Shape& shape, Index heads) {
    require(shape.rank() == 1 || (shape.rank() == 2 && (shape[1] == 1 || shape[1] == heads)), leaf, ": the shape is ",
            shape, ", but with ", heads, " heads it must be [n], [n, 1] or [n, ", heads, "]");
    return shape[0];
  }
};

struct PerQuery : ColumnPerHead {
  static constexpr Varies varies = Varies::by_query;
  static MASKATTN_INLINE Axes locate(const Shape& shape, const Site& at) {
    return element(shape, at.query_row, at.head);
  }
  static void check(const Shape& shape, const MaskExtent& extent) {
    const Index rows = checked_rows("per_query", shape, extent.heads);
    require(rows == extent.query_rows, "per_query: ", rows, " values for ", extent.query_rows, " queries");
  }
};

struct PerKey : ColumnPerHead {
  static constexpr Varies varies = Varies::by_key;
  static MASKATTN_INLINE Axes locate(const Shape& shape, const Site& at) { return element(shape, at.key_row, at.head); }
  static void check(const Shape& shape, const MaskExtent& extent) {
    const Index rows = checked_rows("per_key", shape, extent.heads);
    require(rows == extent.key_rows, "per_key: ", rows, " values for ", extent.key_rows, " keys");
  }
};

struct PerOffset : ColumnPerHead {
  static constexpr Varies varies = Varies::by_offset;
  static MASKATTN_INLINE Axes locate(const Shape& shape, const Site& at) {
    const Index reach = (shape.rank() == 2 ? shape.rows() : shape.cols()) / 2;
    return element(shape, reach + std::clamp(at.query - at.key, -reach, reach), at.head);
  }
  static void check(const Shape& shape, const MaskExtent& extent) {
    const Index rows = checked_rows("per_offset", shape, extent.heads);
    require(rows % 2 == 1, "per_offset: ", rows, " values, but offsets from -reach to reach need an odd number");
  }
};

struct PerHead {
  static constexpr Varies varies = Varies::never;
  static MASKATTN_INLINE Axes locate(const Shape& /*shape*/, const Site& at) { return {0, 0, 0, at.head}; }
  static void check(const Shape& shape, const MaskExtent& extent) {
    require(shape.rows() == 1 && (shape.cols() == 1 || shape.cols() == extent.heads), "per_head: the shape is ", shape,
            ", but there are ", extent.heads, " heads");
  }
};

struct PerPair {
  static constexpr Varies varies = Varies::by_pair;
  static MASKATTN_INLINE Axes locate(const Shape& /*shape*/, const Site& at) {
    return {at.sequence, at.head, at.query_index, at.key};
  }
  static void check(const Shape& shape, const MaskExtent& extent) {
    const Shape full{extent.sequences, extent.heads, extent.queries, extent.keys};
    for (int i = 0; i < max_rank; ++i) {
      const Index size = shape.padded()[i];
      const bool spare = extent.growing && i != 1 && size > full[i];
      require(size == 1 || size == full[i] || spare, "per_pair: the shape ", shape,
              " does not broadcast to [sequences, heads, queries, keys] = ", full);
    }
  }
};

/// A `MaskOperand` as kernels receive it: plain views, trivially copyable.
template <class Rule, class S, Kind K>
struct BoundOperand {
  using Indexing = Rule;
  static constexpr Kind kind = K;
  static constexpr Varies varies = Rule::varies;

  View<const S> values{};
  View<S> gradient{};  ///< Contiguous. Without data if none is wanted.

  MASKATTN_INLINE S value(const Site& site) const { return values[Rule::locate(values.shape(), site)]; }
  MASKATTN_INLINE void add_gradient(const Site& site, S g) const { gradient[Rule::locate(values.shape(), site)] += g; }

  /// Reads the values. A large region of pairs is left unknown, as it would be read again at every halving.
  Interval bounds(const Region& region) const {
    const Index count = distinct_sites(varies, region);
    Interval all{Interval::infinity, -Interval::infinity};
    bool finite = varies != Varies::by_pair || count <= 4096;
    for (Index n = 0; finite && n < count; ++n) {
      const double x = value(distinct_site(varies, region, n));
      finite = std::isfinite(x);
      all = hull(all, {x, x});
    }
    if (finite) return all;
    return kind.predicate ? Interval{0, 1} : Interval{};
  }
};

}  // namespace detail

/// a[t] or a[t, h], with a row for every query of the packed batch.
template <Expression A>
auto per_query(A a) {
  return MaskOperand<detail::PerQuery, A>{std::move(a)};
}

/// a[s] or a[s, h], with a row for every key of the packed batch.
template <Expression A>
auto per_key(A a) {
  return MaskOperand<detail::PerKey, A>{std::move(a)};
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

}  // namespace maskattn

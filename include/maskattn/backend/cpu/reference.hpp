// The fused attention kernels' plain twin: the formula as it is written, with a dense matrix, in double precision.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "maskattn/backend/cpu/cpu.hpp"

namespace maskattn {
namespace detail {
inline namespace MASKATTN_ISA {

struct AtSite {
  using Lane = ScalarLane<double>;
  Site site;
};

template <class Leaf>
struct PlainLeaf {
  static constexpr Kind kind = Leaf::kind;
  Leaf leaf;

  AtSite::Lane load(const AtSite& at) const { return static_cast<double>(leaf.value(at.site)); }
  void accumulate(const AtSite& at, AtSite::Lane g) const {
    if (leaf.gradient.data() != nullptr) leaf.add_gradient(at.site, g.number);
  }
};

template <class M>
auto plain(const M& mask) {
  return map_leaves(mask, []<class Leaf>(const Leaf& leaf) { return PlainLeaf<Leaf>{leaf}; });
}

/// One query's row of S = M exp(e) / sum(M exp(e)). The mask is evaluated whole: no parts, bounds or tiles.
struct DenseRow {
  struct Key {
    Site site;
    double mask;
    double share;  ///< exp(e) / sum(M exp(e))
    double kept;   ///< By dropout.
  };
  std::vector<Key> keys;

  template <class M>
  DenseRow(const AttentionInputs<double>& call, const M& mask, const Region& row, const Dropout& dropout = {},
           std::uint32_t seed = 0) {
    const Index dk = call.key_width();
    double peak = -Interval::infinity;
    for (Index j = 0; j < row.keys; ++j) {
      const Site at = row.at(0, j);
      if (call.causal && at.key > at.query) break;
      double score = 0;
      for (Index c = at.head * dk; c < (at.head + 1) * dk; ++c)
        score += call.q(at.query_row, c) * call.k(at.key_row, c);
      keys.push_back({at, trace(plain(mask), AtSite{at}).value.number, score * call.scale, dropout.factor(seed, j)});
      if (keys.back().mask != 0) peak = std::max(peak, keys.back().share);
    }
    double total = 0;
    for (const Key& key : keys) total += key.mask != 0 ? key.mask * std::exp(key.share - peak) : 0;
    for (Key& key : keys) key.share = total != 0 ? std::exp(key.share - peak) / total : 0;
  }

  void write(const AttentionInputs<double>& call, MatrixView<double> y, const Site& query) const {
    const Index dv = call.value_width();
    for (Index c = query.head * dv; c < (query.head + 1) * dv; ++c) {
      double& total = y(query.query_row, c) = 0;
      for (const Key& key : keys)
        total += key.mask != 0 ? key.mask * key.share * key.kept * call.v(key.site.key_row, c) : 0;
    }
  }
};

template <class M, class Visit>
void for_each_dense_row(const AttentionArguments<double>& call, const M& mask, const Visit& visit) {
  for (Index sequence = 0; sequence < call.queries.count(); ++sequence) {
    for (Index head = 0; head < call.heads; ++head) {
      const Region whole = whole_region(call, sequence, head);
      for (Index i = 0; i < whole.queries; ++i) {
        const Region row = whole.part(i, 0, 1, whole.keys);
        const std::uint32_t seed = call.dropout.row_seed(call.queries.row_id(row.first.query_row), head);
        visit(DenseRow(call, mask, row, call.dropout, seed), row.first);
      }
    }
  }
}

}  // namespace MASKATTN_ISA
}  // namespace detail

inline namespace MASKATTN_ISA {

/// `Cpu<double>` with slow and obvious attention. Any operation, layer or model can run on it, to be compared.
struct Reference : Cpu<double> {
  template <class M>
  static void attention(const detail::AttentionArguments<double>& call, const M& mask) {
    detail::for_each_dense_row(call, mask, [&](const auto& row, const auto& query) { row.write(call, call.y, query); });
  }

  template <class M>
  static void attention_backward(const detail::AttentionArguments<double>& call, const M& mask,
                                 const detail::AttentionGradients<double>& d) {
    const Index dk = call.key_width();
    const Index dv = call.value_width();
    auto tree = detail::plain(mask);
    detail::for_each_dense_row(call, mask, [&](const detail::DenseRow& row, const detail::Site& query) {
      const Index t = query.query_row;
      for (const auto& [site, m, share, kept] : row.keys) {
        double surplus = 0;  // dy . (v - y)
        for (Index c = query.head * dv; c < (query.head + 1) * dv; ++c) {
          surplus += d.y(t, c) * (kept * call.v(site.key_row, c) - call.y(t, c));
          if (d.v.data != nullptr && m != 0) d.v(site.key_row, c) += m * share * kept * d.y(t, c);
        }
        const detail::AtSite at{site};
        detail::sweep(tree, at, detail::trace(tree, at), share * surplus);
        const double d_product = m * share * surplus * call.scale;
        for (Index c = query.head * dk; m != 0 && c < (query.head + 1) * dk; ++c) {
          if (d.q.data != nullptr) d.q(t, c) += d_product * call.k(site.key_row, c);
          if (d.k.data != nullptr) d.k(site.key_row, c) += d_product * call.q(t, c);
        }
      }
    });
  }

  template <class M>
  static void attention_step(const detail::StepArguments<double>& call, const M& mask) {
    for (Index query = 0; query < call.q.rows; ++query) {
      for (Index head = 0; head < call.heads; ++head) {
        const detail::Region row = detail::step_region(call, query, head);
        detail::DenseRow(call, mask, row).write(call, call.y, row.first);
      }
    }
  }
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn

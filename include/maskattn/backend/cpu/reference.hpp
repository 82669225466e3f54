// The fused attention kernels' plain twin: the formula as it is written, with a dense matrix, in double precision.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "maskattn/backend/cpu/cpu.hpp"

namespace maskattn {
namespace detail {
inline namespace MASKATTN_ISA {

/// One number of a site's query row, and of its key row.
template <class T>
T& of_query(const Heads<T>& m, const Site& at, Index col) {
  return m.row(at, at.query_row)[col * m.col_stride];
}

template <class T>
T& of_key(const Heads<T>& m, const Site& at, Index col) {
  return m.row(at, at.key_row)[col * m.col_stride];
}

inline bool is_zero(const Heads<const double>& m, const Site& query) {
  for (Index c = 0; c < m.width; ++c) {
    if (of_query(m, query, c) != 0) return false;
  }
  return true;
}

inline double plain_score(const AttentionInputs<double>& call, const Site& at) {
  double product = 0;
  for (Index c = 0; c < call.k.width; ++c) product += of_query(call.q, at, c) * of_key(call.k, at, c);
  return product * call.scale;
}

/// For a region of one query.
inline void write_best_key(const AttentionInputs<double>& call, const Heads<double>& y, const Region& row) {
  double peak = -Interval::infinity;
  double& best = of_query(y, row.first, 0) = 0;
  for (Index j = 0; j < row.keys; ++j) {
    if (const double score = plain_score(call, row.at(0, j)); score > peak) {
      peak = score;
      best = static_cast<double>(j);
    }
  }
}

/// One query's row of S = M exp(e) / sum(M exp(e)), without bounds or tiles.
struct DenseRow {
  struct Key {
    Site site;
    double sign;       ///< Of M. A negative mask has no meaning, and counts as NaN.
    double log_share;  ///< Of S, or where M is zero, of what S would be for M = 1.
    double log_mask;   ///< 0 where M is zero.
    double kept;       ///< By dropout.

    bool visible() const { return sign != 0; }
    double share() const { return visible() ? sign * std::exp(log_share) : 0; }
    double weight() const { return share() * kept; }
  };
  std::vector<Key> keys;
  double peak = -Interval::infinity;
  double total = 0;  ///< The denominator, relative to the peak.

  template <class M>
  DenseRow(const AttentionInputs<double>& call, const M& mask, const Region& row, const Dropout& dropout = {},
           std::uint32_t seed = 0) {
    const Denominator<double>& denominator = call.denominator;
    if (denominator.sinks != nullptr) peak = denominator.sinks[row.first.head * denominator.sink_stride];
    const double sink = peak;
    for (Index j = 0; j < row.keys; ++j) {
      const Site at = row.at(0, j);
      if (call.causal && at.key > at.query) break;
      const double score = plain_score(call, at);
      const auto weight = weight_of(plain(mask), WithScore<AtSite>{{at}, score});
      const double sign = weight.sign.number < 0 ? std::numeric_limits<double>::quiet_NaN() : weight.sign.number;
      keys.push_back({at, sign, score + weight.bias.number, weight.bias.number, dropout.factor(seed, j)});
      if (sign != 0) peak = std::max(peak, keys.back().log_share);
    }
    if (!denominator.divides) return;
    if (sink != -Interval::infinity) total = std::exp(sink - peak);
    for (const Key& key : keys) total += key.visible() ? key.sign * std::exp(key.log_share - peak) : 0;
    if (total == 0) keys.clear();
    for (Key& key : keys) key.log_share = (key.log_share - peak) - std::log(total);
  }

  /// Writes y, and the statistics if the call has room for them.
  void write(const AttentionInputs<double>& call, const Heads<double>& y, const Site& query) const {
    for (Index c = 0; c < call.v.width; ++c) {
      double& sum = of_query(y, query, c) = 0;
      for (const Key& key : keys) sum += key.visible() ? key.weight() * of_key(call.v, key.site, c) : 0;
    }
    if (call.statistics == nullptr) return;
    const Statistics<double> saved(call, query);
    *saved.shift = total == 0 ? 0 : peak;
    *saved.inverse_mass = total == 0 ? 0 : 1 / total;
  }
};

template <class Visit>
void for_each_head(const AttentionArguments<double>& call, const Visit& visit) {
  for (Index sequence = 0; sequence < call.queries.count(); ++sequence) {
    for (Index head = 0; head < call.heads; ++head) visit(whole_region(call, sequence, head));
  }
}

template <class M, class Visit>
void for_each_dense_row(const AttentionArguments<double>& call, const M& mask, const Visit& visit) {
  for_each_head(call, [&](const Region& whole) {
    for (Index i = 0; i < whole.queries; ++i) {
      const Region row = whole.part(i, 0, 1, whole.keys);
      const std::uint32_t seed = call.dropout.row_seed(call.queries.row_id(row.first.query_row), row.first.head);
      visit(DenseRow(call, mask, row, call.dropout, seed), row.first);
    }
  });
}

/// Adds what one pair contributes to the gradients of q, k, v and the mask's tensors.
template <class M>
void differentiate_pair(const AttentionArguments<double>& call, const AttentionGradients<double>& d, const M& mask,
                        const DenseRow::Key& key, double d_lse) {
  using Lane = AtSite::Lane;
  const Site& at = key.site;
  double surplus = d_lse;  // the gradient of S: this plus dy . (v - y)
  for (Index c = 0; c < call.v.width; ++c) {
    const double mean = call.denominator.divides ? of_query(call.y, at, c) : 0;
    surplus += of_query(d.y, at, c) * (key.kept * of_key(call.v, at, c) - mean);
    if (d.v.data != nullptr && key.visible()) of_key(d.v, at, c) += key.weight() * of_query(d.y, at, c);
  }
  Lane d_score(key.visible() ? key.share() * surplus : 0);
  auto formula = plain(mask);
  differentiate_weight(formula, WithScore<AtSite>{{at}, plain_score(call, at), &d_score}, Lane(surplus),
                       Lane(key.log_share - key.log_mask));
  if (!key.visible() && d_score.number == 0) return;
  const double d_product = d_score.number * call.scale;
  for (Index c = 0; c < call.k.width; ++c) {
    if (d.q.data != nullptr) of_query(d.q, at, c) += d_product * of_key(call.k, at, c);
    if (d.k.data != nullptr) of_key(d.k, at, c) += d_product * of_query(call.q, at, c);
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
  static void attention_weights(const detail::AttentionArguments<double>& call, const M& mask) {
    detail::for_each_dense_row(call, mask, [&](const auto& row, const auto& query) {
      for (const auto& key : row.keys) of_query(call.y, query, key.site.key) = key.weight();
    });
  }

  template <class M>
  static void attention_backward(const detail::AttentionArguments<double>& call, const M& mask,
                                 const detail::AttentionGradients<double>& d) {
    detail::for_each_head(call, [&](const detail::Region& whole) {
      if (d.q.data != nullptr) detail::set_zero(d.q.of_queries(whole));
      if (d.k.data != nullptr) detail::set_zero(d.k.of_keys(whole));
      if (d.v.data != nullptr) detail::set_zero(d.v.of_keys(whole));
    });
    detail::for_each_dense_row(call, mask, [&](const detail::DenseRow& row, const detail::Site& query) {
      const double d_lse = d.lse != nullptr ? d.lse[query.head * call.q.rows + query.query_row] : 0;
      if (d_lse == 0 && detail::is_zero(d.y, query)) return;  // it has no part in any gradient, even if it holds NaN
      for (const auto& key : row.keys) detail::differentiate_pair(call, d, mask, key, d_lse);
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

  static void best_keys(const detail::AttentionArguments<double>& call) {
    detail::for_each_head(call, [&](const detail::Region& whole) {
      for (Index i = 0; i < whole.queries; ++i) detail::write_best_key(call, call.y, whole.part(i, 0, 1, whole.keys));
    });
  }

  static void best_keys_step(const detail::StepArguments<double>& call) {
    for (Index query = 0; query < call.q.rows; ++query) {
      for (Index head = 0; head < call.heads; ++head) {
        detail::write_best_key(call, call.y, detail::step_region(call, query, head));
      }
    }
  }
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn

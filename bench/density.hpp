// The share of (query, key) pairs that a mask's comparisons keep. A soft zero counts, since it has to be computed.
#pragma once

#include <algorithm>
#include <maskattn/mask/plain.hpp>
#include <maskattn/maskattn.hpp>
#include <type_traits>

#include "case.hpp"

namespace bench {

/// It is 1 with fewer queries than keys. Exact up to 2^23 pairs. Beyond that, every row gives evenly spaced keys from a
/// random start, which is good to 2%.
template <maskattn::MaskExpression M>
double density(const M& mask, const Size& size) {
  using namespace maskattn::detail;
  const auto held = hold<maskattn::Cpu<float>>(mask, {});
  const auto bound = KernelsOf<maskattn::Cpu<float>, M>::bind(held);
  const auto formula = plain(bound);
  using Split = Parts<std::remove_const_t<decltype(formula)>>;
  if (!Split::has_predicate || size.queries != size.length) return 1;

  const Index rows = size.rows() * size.heads;
  const Index stride = std::min(ceil_div(rows * size.length, Index{1} << 23), size.length);
  const maskattn::Rng rng;
  double kept = 0;
  double tried = 0;
  for (Index row = 0; row < rows; ++row) {
    const Index sequence = row / size.length / size.heads;
    const Region whole{{.sequence = sequence,
                        .head = row / size.length % size.heads,
                        .length = size.length,
                        .query_row = sequence * size.length,
                        .key_row = sequence * size.length}};
    for (auto key = static_cast<Index>(rng.bits(row) % stride); key < size.length; key += stride) {
      kept += Split::keep(formula, AtSite{whole.at(row % size.length, key)}).number;
      ++tried;
    }
  }
  return kept / tried;
}

}  // namespace bench

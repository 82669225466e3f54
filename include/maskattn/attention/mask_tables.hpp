// The constant tensors that `mask::alibi`, `mask::relative_bias` and `mask::documents` are usually given.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <ranges>
#include <unordered_map>
#include <vector>

#include "maskattn/autodiff/tensor.hpp"

namespace maskattn {

/// 2^(-8 / n), 2^(-16 / n), ..., 2^-8 for n heads. If n is no power of two, the series of the power below it comes
/// first, and the other heads take the slopes halfway between those, as in the code of Press et al. (2022).
template <Backend B = Cpu<float>>
Tensor<B> alibi_slopes(Index heads) {
  detail::require_at_least(1, heads, "alibi_slopes: the number of heads");
  const auto series = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(heads)));
  return Tensor<B>::generate({heads}, [&](Index h) {
    const double place = h < series ? static_cast<double>(h + 1) : static_cast<double>(h - series) + 0.5;
    return std::exp2(-8 * place / static_cast<double>(series));
  });
}

/// Integer ids of any size, numbered 0, 1, 2, ... in the order in which they first appear. A tensor holds those
/// exactly, and because they rise, `mask::documents` skips the most tiles with them.
template <Backend B = Cpu<float>, std::ranges::sized_range Ids>
  requires std::integral<std::ranges::range_value_t<Ids>>
Tensor<B> document_ids(const Ids& ids) {
  std::unordered_map<std::ranges::range_value_t<Ids>, Index> numbers;
  std::vector<typename B::Scalar> values;
  values.reserve(std::ranges::size(ids));
  for (const auto id : ids) {
    values.push_back(static_cast<typename B::Scalar>(numbers.try_emplace(id, std::ssize(numbers)).first->second));
  }
  return {{std::ssize(values)}, values};
}

/// The defaults are those of T5's encoder.
struct BucketOptions {
  Index count = 32;
  Index max_distance = 128;   ///< Keys at least this far away share a bucket.
  bool bidirectional = true;  ///< Later keys get the upper half of the buckets. Otherwise they all share bucket 0.
};

/// T5's bucket of each offset from -max_distance to max_distance (Raffel et al. 2020). Half of a direction's buckets
/// hold one distance each, and the rest grow geometrically.
template <Backend B = Cpu<float>>
Tensor<B> t5_buckets(const BucketOptions& options = {}) {
  detail::require_at_least(options.bidirectional ? 4 : 2, options.count, "t5_buckets: count");
  const Index one_way = options.bidirectional ? options.count / 2 : options.count;
  const Index exact = one_way / 2;
  detail::require_at_least(exact + 1, options.max_distance, "t5_buckets: max_distance");

  const auto growth = [&](Index distance) {
    return std::log(static_cast<double>(distance) / static_cast<double>(exact));
  };
  const auto bucket = [&](Index distance) {
    if (distance < exact) return distance;
    const double steps = growth(distance) / growth(options.max_distance) * static_cast<double>(one_way - exact);
    return std::min(exact + static_cast<Index>(steps + 1e-9), one_way - 1);  // a whole number must not round down
  };
  return Tensor<B>::generate({2 * options.max_distance + 1}, [&](Index i) -> Index {
    const Index offset = i - options.max_distance;
    if (offset >= 0) return bucket(offset);
    return options.bidirectional ? one_way + bucket(-offset) : 0;
  });
}

}  // namespace maskattn

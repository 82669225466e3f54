// fp32 attention with a warp for each query and a lane for each key: for a decoding step, and to return the weights.
#pragma once

#include "maskattn/backend/cuda/staging.hpp"
#include "maskattn/backend/regions.hpp"
#include "maskattn/mask/weighing.hpp"

namespace maskattn::detail::gpu {

struct AtPair {
  using Lane = FastLane;
  Site site;
};

/// q . k of one pair.
MASKATTN_DEVICE float product_at(const AttentionInputs<float>& call, const Site& at) {
  const float* q = call.q.row(at, at.query_row);
  const float* k = call.k.row(at, at.key_row);
  float product = 0;
  for (Index c = 0; c < call.k.width; ++c) product += q[c * call.q.col_stride] * k[c * call.k.col_stride];
  return product;
}

/// The masked score of one pair. A hidden key is not read, unless the mask reads the score.
template <class Mask>
MASKATTN_DEVICE float score_of(const AttentionInputs<float>& call, const Mask& mask, const Site& at) {
  if (call.causal && at.key > at.query) return -infinity;
  if constexpr (reads_score<Mask>()) {
    return masked_score(mask, AtPair{at}, FastLane(product_at(call, at) * call.scale)).number;
  } else {
    const float bias = masked_score(mask, AtPair{at}, FastLane(0)).number;
    return bias == -infinity ? bias : product_at(call, at) * call.scale + bias;
  }
}

/// What kernels read of a `KeyTable`.
struct StepTable {
  const Index* offsets = nullptr;
  const Index* rows = nullptr;
  const Index* sequences = nullptr;

  MASKATTN_DEVICE Region region(const StepArguments<float>& call, Index query, Index head) const {
    return lone_region(call, query, head, sequences[query], {rows + offsets[query], rows + offsets[query + 1]});
  }
};

class DeviceKeyTable {
 public:
  explicit DeviceKeyTable(const KeyTable& host) {
    PoolVector<Index> all = host.offsets;
    all.insert(all.end(), host.rows.begin(), host.rows.end());
    all.insert(all.end(), host.sequences.begin(), host.sequences.end());
    memory_ = uploaded(all);
    const Index* rows = memory_.get() + host.offsets.size();
    table_ = {memory_.get(), rows, rows + host.rows.size()};
  }

  const StepTable& table() const { return table_; }

 private:
  Memory<Index> memory_;
  StepTable table_;
};

template <class M>
struct StepKernel : KernelByWarp {
  static constexpr int resident_blocks = 2;  // left to itself, nvcc spills to fit four

  StepArguments<float> call;
  StepTable table;  ///< The device's copy of `call.table`.
  M bound;

  MASKATTN_DEVICE void operator()() const {
    const Index query = item() / call.heads;
    if (query >= call.q.rows) return;
    const Region region = table.region(call, query, item() % call.heads);
    const auto mask = plain(bound);
    float* y = call.y.row(region.first, query);
    for (Index c = lane_index(); c < call.v.width; c += warp_size) y[c] = 0;

    float peak = -infinity;
    float mass = 0;
    for (Index first = 0; first < region.keys; first += warp_size) {
      const auto count = static_cast<int>(std::min<Index>(+warp_size, region.keys - first));
      const Site at = region.at(0, first + std::min(lane_index(), count - 1));
      const float score = lane_index() < count ? score_of(call, mask, at) : -infinity;
      const float before = peak;
      peak = warp_reduce(Larger{}(peak, score), Larger{});
      const float shift = finite_shift(FastLane(peak)).number;
      const float rescale = FastMath::exp(before - shift);
      const float weight = masked_weight(mask, AtPair{at}, FastLane(score - shift)).number;
      mass = mass * rescale + weight;
      add_values(y, rescale, weight, region.part(0, first, 1, count));
    }
    const Index head = region.first.head;
    const auto row = call.denominator.finish(head, FastLane(peak), FastLane(warp_reduce(mass, Sum{})));
    for (Index c = lane_index(); c < call.v.width; c += warp_size) y[c] *= row.of_sums.number;
    if (call.statistics == nullptr || lane_index() > 0) return;
    call.statistics[head * call.q.rows + query] = row.shift.number;
    call.statistics[(call.heads + head) * call.q.rows + query] = row.inverse_mass.number;
  }

  /// y = rescale * y + weights . v, with a lane for each column of v. A key of weight zero is not read.
  MASKATTN_DEVICE void add_values(float* y, float rescale, float own_weight, const Region& keys) const {
    const float* v = call.v.row(keys.first, 0);
    for (Index c = lane_index(); c < round_up(call.v.width, warp_size); c += warp_size) {
      const bool inside = c < call.v.width;
      float total = inside ? y[c] * rescale : 0;
      for (int j = 0; j < keys.keys; ++j) {
        const float weight = shuffle(own_weight, j);
        if (inside && weight != 0) total += weight * v[keys.at(0, j).key_row * call.v.row_stride + c];
      }
      if (inside) y[c] = total;
    }
  }
};

template <class M>
void attend_step(StepArguments<float> call, const M& mask) {
  const DeviceKeyTable copy(*std::exchange(call.table, nullptr));
  launch("a decoding step", KernelByWarp::blocks_for(call.q.rows * call.heads),
         StepKernel<M>{{}, call, copy.table(), mask});
}

/// A block for each tile of queries and head. Each row of y holds the scores, and then the weights.
template <class M>
struct WeightsKernel : Kernel, AttentionInputs<float> {
  static constexpr int resident_blocks = 2;

  SequenceTable queries;
  SequenceTable keys;
  Align align;
  DropoutPattern dropout;
  Heads<float> y;
  M bound;

  MASKATTN_DEVICE void operator()() const {
    const Index tile = block_index() % queries.tiles;
    const Region own = stripe<Side::queries>(
        whole_region(*this, queries.sequence_of(tile), block_index() / queries.tiles), queries.start_of(tile));
    for (int i = warp_index(); i < own.queries; i += threads / warp_size) weigh(own.part(i, 0, 1, own.keys));
  }

  MASKATTN_DEVICE void weigh(const Region& row) const {
    const auto mask = plain(bound);
    float* out = y.row(row.first, row.first.query_row);
    float peak = -infinity;
    for (Index j = lane_index(); j < row.keys; j += warp_size) {
      out[j] = score_of(*this, mask, row.at(0, j));
      peak = Larger{}(peak, out[j]);
    }
    peak = warp_reduce(peak, Larger{});
    const float shift = finite_shift(FastLane(peak)).number;
    float mass = 0;
    for (Index j = lane_index(); j < row.keys; j += warp_size) {
      out[j] = masked_weight(mask, AtPair{row.at(0, j)}, FastLane(out[j] - shift)).number;
      mass += out[j];
    }
    const float factor =
        denominator.finish(row.first.head, FastLane(peak), FastLane(warp_reduce(mass, Sum{}))).of_sums.number;
    const std::uint32_t seed = dropout.seed(queries, row.first.query_row, row.first.head);
    for (Index j = lane_index(); j < row.keys; j += warp_size) out[j] *= dropout.factor(seed, j) * factor;
  }
};

template <class M>
void weigh(const AttentionArguments<float>& call, const M& mask) {
  const DeviceSequences queries = DeviceSequences::of(call.queries);
  const DeviceSequences keys = DeviceSequences::of(call.keys);
  launch("attention's weights", queries.table().tiles * call.heads,
         WeightsKernel<M>{{}, call, queries.table(), keys.table(), call.align, {call.dropout}, call.y, mask});
}

}  // namespace maskattn::detail::gpu

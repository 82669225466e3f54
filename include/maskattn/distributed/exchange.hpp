// Data parallelism between processes: gradients are summed over the ranks in buckets, during the backward pass.
#pragma once

#include <atomic>
#include <chrono>
#include <cmath>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/autodiff/parameter.hpp"
#include "maskattn/core/function_ref.hpp"
#include "maskattn/distributed/ranks.hpp"
#include "maskattn/ops/reductions.hpp"

namespace maskattn::detail {

/// Ranks that differ would hang, or train something else in silence. So each compares its `plan`, and the norm of its
/// weights, with those of rank 0. Processors may round that norm differently.
template <Backend B>
void require_agreement(Ranks& ranks, const std::string& plan, const Parameters<B>& parameters) {
  Tensor<B> squares = Tensor<B>::zeros({});
  for (const Parameter<B>& parameter : parameters) squares += sum(square(parameter.value())).value();
  const double size = squares.item();
  std::string first_plan = plan;
  std::string first_size(reinterpret_cast<const char*>(&size), sizeof size);
  ranks.broadcast(first_plan);
  ranks.broadcast(first_size);
  double first = 0;
  std::memcpy(&first, first_size.data(), sizeof first);

  const int rank = ranks.place().rank;
  require(plan == first_plan, "Trainer: rank ", rank, " has ", plan, "; but rank 0 has ", first_plan);
  require(size == first || std::abs(size - first) <= 1e-5 * size, "Trainer: rank ", rank,
          " has other weights than rank 0, or some are NaN. Make the model from the same seed or file on all");
}

/// The first set's gradients live in the buckets, which take the parameters from last to first, as the backward pass
/// does. Once every set has finished with a bucket, the others are added to it, and it is sent when its turn comes.
template <Backend B>
class GradientExchange {
 public:
  /// A `Trainer` owns it along with the sets, and watches the ranks. A bucket closes once it holds `bucket_size`
  /// numbers.
  GradientExchange(Ranks& ranks, Parameters<B> learned, std::span<Gradients<B>> sets, Index bucket_size)
      : ranks_(ranks), learned_(std::move(learned)), totals_(learned_.size() + 1) {
    constexpr bool on_host = requires { requires B::reads_host_memory; };
    require(std::same_as<typename B::Scalar, float>, "Trainer: ranks exchange float, not double");
    require(ranks.sums_on_gpu() != on_host, "Trainer: a model on ",
            on_host ? "the CPU needs MpiRanks" : "a GPU needs NcclRanks");
    for (Index end = std::ssize(learned_); end > 0; end = buckets_.back().first) add_bucket(end, sets, bucket_size);
  }

  /// Whether these are its parameters, the frozen ones apart.
  bool serves(const Parameters<B>& all) const {
    auto next = learned_.begin();
    for (const Parameter<B>& parameter : all) {
      if (!parameter.frozen() && (next == learned_.end() || Access::state(*next++) != Access::state(parameter)))
        return false;
    }
    return next == learned_.end();
  }

  /// Before the passes of a step, in which the first `used` sets will have shards.
  void begin(Index used) {
    used_ = used;
    sent_ = 0;
    for (Bucket& bucket : buckets_) {
      bucket.open = used * std::ssize(bucket.slots.front());
      bucket.ready = false;
    }
    if (used > 0) return;
    for (Bucket& bucket : buckets_) close(bucket);
  }

  /// Runs `pass`, the last one that adds to this set. Sets may do so at the same time.
  void last_pass(Index set, FunctionRef<void()> pass) {
    for (Bucket& bucket : buckets_) {
      for (Gradient<B>* slot : bucket.slots[set]) slot->when_complete = std::make_unique<Notice>(this, &bucket);
    }
    pass();
    for (Bucket& bucket : buckets_) {
      for (Gradient<B>* slot : bucket.slots[set]) {
        if (std::exchange(slot->when_complete, nullptr)) count_down(bucket);  // the pass did not use it
      }
    }
  }

  struct Totals {
    double loss;
    double waiting_seconds;
  };

  /// Waits until the first set holds the sums. A parameter that no rank has reached is left without a gradient.
  Totals finish(double own_loss) {
    const auto start = std::chrono::steady_clock::now();
    totals_.back() = own_loss;
    ranks_.sum(totals_);
    ranks_.finish_sums();
    for (Bucket& bucket : buckets_) {
      for (Index i = bucket.first; Gradient<B> * slot : bucket.slots.front()) {
        if (totals_[i++] == 0) slot->clear();
      }
    }
    return {totals_.back(), std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
  }

 private:
  struct Bucket {
    Index first = 0;  ///< Of its parameters.
    Tensor<B> numbers;
    std::vector<std::vector<Gradient<B>*>> slots;  ///< By set and parameter.
    std::atomic<Index> open = 0;                   ///< Slots that may still change.
    bool ready = false;
  };

  struct Notice final : TapeEntry {
    GradientExchange* exchange;
    Bucket* bucket;
    Notice(GradientExchange* e, Bucket* b) : exchange(e), bucket(b) {}
    void backward() override { exchange->count_down(*bucket); }
  };

  static Index padded_size(const Parameter<B>& parameter) { return round_up(parameter.shape().size(), 64); }

  void add_bucket(Index end, std::span<Gradients<B>> sets, Index bucket_size) {
    Bucket& bucket = buckets_.emplace_back();
    Index size = 0;
    for (bucket.first = end; bucket.first > 0 && size < bucket_size;) size += padded_size(learned_[--bucket.first]);
    bucket.numbers = Tensor<B>::zeros({size});
    bucket.slots.resize(sets.size());
    for (Index i = bucket.first, offset = 0; i < end; offset += padded_size(learned_[i++])) {
      for (std::size_t set = 0; set < sets.size(); ++set) {
        bucket.slots[set].push_back(Access::state(sets[set], Access::state(learned_[i])).get());
      }
      bucket.slots.front().back()->keep_in(bucket.numbers.slice(0, offset, learned_[i].shape().size()));
    }
  }

  void count_down(Bucket& bucket) {
    if (--bucket.open == 0) return close(bucket);
    if (const std::unique_lock lock(sending_, std::try_to_lock); lock) ranks_.advance();
  }

  void close(Bucket& bucket) {
    B::for_each(std::ssize(bucket.slots.front()), [&](Index i) {
      Gradient<B>& total = *bucket.slots.front()[i];
      for (Index set = 1; set < used_; ++set) {
        if (bucket.slots[set][i]->filled()) total.add(bucket.slots[set][i]->value());
      }
      totals_[bucket.first + i] = total.filled() ? 1 : 0;
      total.zeroed();
    });
    const std::scoped_lock lock(sending_);
    bucket.ready = true;
    for (; sent_ < buckets_.size() && buckets_[sent_].ready; ++sent_) {
      if constexpr (std::same_as<typename B::Scalar, float>) {
        Tensor<B>& numbers = buckets_[sent_].numbers;
        ranks_.start_sum({numbers.mutable_view().data(), static_cast<std::size_t>(numbers.size())});
      }
    }
  }

  Ranks& ranks_;
  Parameters<B> learned_;
  std::deque<Bucket> buckets_;
  std::vector<double> totals_;  ///< For each parameter the ranks that reached it, and then the loss.
  Index used_ = 0;
  std::mutex sending_;
  std::size_t sent_ = 0;
};

}  // namespace maskattn::detail

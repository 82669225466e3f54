// Shuffled batches of packed sequences, for a hand-written training loop.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "maskattn/train/epoch_order.hpp"
#include "maskattn/train/minibatch.hpp"

namespace maskattn {

/// Set one of the limits, or both.
struct BatchOptions {
  Index sequences = 0;           ///< The most in a batch. 0 is no limit.
  Index rows = 0;                ///< Likewise.
  bool similar_lengths = false;  ///< Fills each batch with sequences of like length.
};

/// Each epoch uses every sequence once. A step's batch follows from the seed and the step alone, whatever was asked
/// for before, so a resumed run gets the same ones. An object serves one thread at a time.
///
///     Batches batches(sequences, {.sequences = 32}, Rng(1));
///     const Minibatch batch = batches.at(step);
///     const Var logits = model(context, batch.per_row(x), batch.sequences());
class Batches {
 public:
  Batches(Sequences data, const BatchOptions& options, const Rng& seed)
      : data_(std::move(data)), options_(options), order_(data_.count(), options.similar_lengths, seed) {
    using detail::require;
    require(data_.count() > 0, "Batches: the data set has no sequences");
    require(std::min(options.sequences, options.rows) >= 0 && std::max(options.sequences, options.rows) > 0,
            "Batches: sequences is ", options.sequences, " and rows is ", options.rows,
            ", but one must be above 0, and neither below");
    for (Index i = 0; i < data_.count(); ++i) {
      require(options.rows == 0 || data_.length(i) <= options.rows, "Batches: sequence ", i, " has ", data_.length(i),
              " rows, but a batch may have only ", options.rows);
    }
    count_next_epoch();
  }

  /// The batch of `step`, counted from 0.
  Minibatch at(Index step) {
    const Index epoch = epoch_of(step);
    const Index batch = step - steps_in(epoch);
    turn_to(epoch);
    return {data_, order_.examples(batch, batch + 1)};
  }

  /// How many steps the first `epochs` epochs take.
  Index steps_in(Index epochs) {
    detail::require(epochs >= 0, "Batches: the number of epochs is ", epochs);
    if (epochs_are_equal()) return epochs * first_steps_[1];
    while (std::ssize(first_steps_) <= epochs) count_next_epoch();
    return first_steps_[epochs];
  }

  /// The epoch that `step` belongs to. Both count from 0.
  Index epoch_of(Index step) {
    detail::require(step >= 0, "Batches: the step is ", step, ", but steps count from 0");
    if (epochs_are_equal()) return step / first_steps_[1];
    while (first_steps_.back() <= step) count_next_epoch();
    return std::ranges::upper_bound(first_steps_, step) - first_steps_.begin() - 1;
  }

 private:
  /// Otherwise it depends on the order how well the sequences fill the rows, and each epoch must be counted.
  bool epochs_are_equal() const { return options_.rows == 0 || options_.similar_lengths; }

  void count_next_epoch() {
    turn_to(std::ssize(first_steps_) - 1);
    first_steps_.push_back(first_steps_.back() + order_.batches());
  }

  void turn_to(Index epoch) {
    order_.turn_to(
        epoch, [&](Index i) { return data_.length(i); }, [&](detail::Chosen all) { return fill(all); });
  }

  /// Next-fit packing: a batch ends before the first sequence that would break a limit.
  detail::PoolVector<detail::Chosen> fill(detail::Chosen rest) const {
    const Index most_sequences = options_.sequences > 0 ? options_.sequences : data_.count();
    const Index most_rows = options_.rows > 0 ? options_.rows : data_.rows();
    detail::PoolVector<detail::Chosen> batches;
    while (!rest.empty()) {
      Index count = 0;
      for (Index rows = 0; count < std::min(most_sequences, std::ssize(rest)); ++count) {
        rows += data_.length(rest[count]);
        if (rows > most_rows) break;
      }
      batches.push_back(rest.first(count));
      rest = rest.subspan(count);
    }
    return batches;
  }

  Sequences data_;
  BatchOptions options_;
  detail::EpochOrder order_;
  std::vector<Index> first_steps_{0};  ///< Of each epoch that has been counted, and of the next.
};

}  // namespace maskattn

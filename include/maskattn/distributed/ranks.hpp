// The processes that train one model together, as the trainer sees them. MPI and NCCL each implement this.
#pragma once

#include <limits>
#include <span>
#include <string>

#include "maskattn/core/watch.hpp"

namespace maskattn {

/// Which process of a job this is.
struct RankPlace {
  int rank = 0;  ///< From 0.
  int count = 1;
  int local_rank = 0;  ///< The same among those on this machine.
  int local_count = 1;
};

/// All ranks must make the same calls in the same order, `advance` apart. Any thread may call, but one at a time.
class Ranks : public detail::Watchable {
 public:
  Ranks() = default;
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  virtual ~Ranks() = default;

  virtual RankPlace place() const = 0;

  /// Gives every rank the bytes of rank 0.
  virtual void broadcast(std::string& bytes) = 0;

  /// Replaces each number by its sum over all ranks.
  virtual void sum(std::span<double> values) = 0;

  /// The same for a backend's memory, in the background: the values must be left alone until `finish_sums`.
  virtual void start_sum(std::span<float> values) = 0;

  /// Lets the sums that have started move on, without waiting.
  virtual void advance() = 0;
  virtual void finish_sums() = 0;

  /// The seconds that a sum may wait for the other ranks, before it fails with an Error.
  virtual double timeout() const { return std::numeric_limits<double>::infinity(); }

  /// Whether `start_sum` takes a GPU's memory rather than the host's.
  virtual bool sums_on_gpu() const { return false; }

  /// Ends every process of the job, after a failure that the others cannot know of.
  virtual void abort(int status) = 0;
};

namespace detail {

// In these a null pointer stands for a process that works alone.

inline RankPlace place_of(const Ranks* ranks) { return ranks != nullptr ? ranks->place() : RankPlace(); }

inline double summed(Ranks* ranks, double value) {
  if (ranks != nullptr) ranks->sum({&value, 1});
  return value;
}

/// Waits until all ranks are here.
inline void barrier(Ranks* ranks) { summed(ranks, 0); }

}  // namespace detail
}  // namespace maskattn

// The ranks of an MPI job.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <limits>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/distributed/ranks.hpp"

namespace maskattn {

struct MpiOptions {
  double timeout = 3600;  ///< Seconds that a sum may wait for the other ranks, before it fails with an Error.
  MPI_Comm communicator = MPI_COMM_WORLD;
};

/// Starts MPI unless the caller has, and then also ends it. An error within MPI ends the job.
class MpiRanks final : public Ranks {
 public:
  explicit MpiRanks(const MpiOptions& options = {}) : timeout_(options.timeout) {
    int started = 0;
    int threads = 0;
    MPI_Initialized(&started);
    owns_mpi_ = started == 0;
    if (owns_mpi_) {
      MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threads);
    } else {
      MPI_Query_thread(&threads);
    }
    detail::require(threads >= MPI_THREAD_SERIALIZED,
                    "MPI: training calls it from any thread, so it must be started with MPI_THREAD_SERIALIZED");
    MPI_Comm_dup(options.communicator, &all_);
    MPI_Comm_set_errhandler(all_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(all_, &place_.rank);
    MPI_Comm_size(all_, &place_.count);

    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(all_, MPI_COMM_TYPE_SHARED, place_.rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &place_.local_rank);
    MPI_Comm_size(machine, &place_.local_count);
    MPI_Comm_free(&machine);
  }

  /// MPI_Finalize waits for all ranks. After a failure they may never arrive, so the launcher is left to end them.
  ~MpiRanks() override {
    if (std::uncaught_exceptions() > 0 || !sums_.empty() || timed_out_) return;
    MPI_Comm_free(&all_);
    if (owns_mpi_) MPI_Finalize();
  }

  RankPlace place() const override { return place_; }
  double timeout() const override { return timeout_; }

  /// It has no timeout, as rank 0 may first prepare a corpus of any size.
  void broadcast(std::string& bytes) override {
    const auto share = [&](void* data, int size) {
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Ibcast(data, size, MPI_BYTE, 0, all_, &request);
      wait({&request, 1}, std::numeric_limits<double>::infinity());
    };
    std::uint64_t size = bytes.size();
    share(&size, sizeof size);
    detail::require(size <= max_count, "MPI: cannot broadcast ", size, " bytes");
    bytes.resize(size);
    share(bytes.data(), static_cast<int>(size));
  }

  void sum(std::span<double> values) override {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_SUM, all_, &request);
    wait({&request, 1}, timeout_);
  }

  void start_sum(std::span<float> values) override {
    for (std::size_t first = 0; first < values.size(); first += max_count) {
      const auto count = static_cast<int>(std::min(values.size() - first, max_count));
      MPI_Iallreduce(MPI_IN_PLACE, &values[first], count, MPI_FLOAT, MPI_SUM, all_, &sums_.emplace_back());
    }
  }

  void advance() override { done(sums_); }

  void finish_sums() override {
    wait(sums_, timeout_);
    sums_.clear();
  }

  void abort(int status) override { MPI_Abort(all_, status); }

 private:
  static constexpr std::size_t max_count = std::size_t{1} << 30U;  // MPI counts in int

  static bool done(std::span<MPI_Request> requests) {
    int all = 1;
    if (!requests.empty()) MPI_Testall(static_cast<int>(requests.size()), requests.data(), &all, MPI_STATUSES_IGNORE);
    return all != 0;
  }

  /// MPI makes progress only inside its calls, so this polls. After two seconds it sleeps, to free the core for a rank.
  void wait(std::span<MPI_Request> requests, double timeout) {
    for (const auto start = std::chrono::steady_clock::now(); !done(requests);) {
      const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      timed_out_ = seconds > timeout;
      detail::require(!timed_out_, "MPI: waited ", timeout,
                      " s for the other ranks. One has stalled or cannot be "
                      "reached; if a step or a save takes that long, raise the timeout");
      if (seconds < 2) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::chrono::microseconds(100));
      }
    }
  }

  double timeout_;
  bool owns_mpi_ = false;
  bool timed_out_ = false;
  MPI_Comm all_ = MPI_COMM_NULL;
  RankPlace place_;
  std::vector<MPI_Request> sums_;
};

}  // namespace maskattn

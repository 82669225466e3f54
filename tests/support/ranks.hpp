// Stand-ins for the processes of a job.
#pragma once

#include <algorithm>
#include <barrier>
#include <exception>
#include <future>
#include <maskattn/distributed/ranks.hpp>
#include <stdexcept>
#include <vector>

namespace support {

/// Rank 0 of two, whose other rank has the same numbers.
struct MirrorRanks : maskattn::Ranks {
  maskattn::RankPlace place() const override { return {.count = 2}; }
  void broadcast(std::string& /*bytes*/) override {}
  void sum(std::span<double> values) override { twice(values); }
  void start_sum(std::span<float> values) override { twice(values); }
  void advance() override {}
  void finish_sums() override {}
  void abort(int /*status*/) override { std::terminate(); }

  static void twice(auto values) {
    for (auto& value : values) value *= 2;
  }
};

/// Each rank is a thread. A sum takes its numbers when it starts, and gives them back when it finishes, so a change
/// in between is lost, as it may be with MPI.
class ThreadRanks final : public maskattn::Ranks {
 public:
  /// Calls `work(ranks)` on each of `count` threads. Gives their results, or the error of the first that has one.
  template <class Work>
  static auto run(int count, const Work& work) {
    Shared shared(count);
    const auto as_rank = [&](int rank) {
      ThreadRanks ranks(shared, rank);
      return work(ranks);
    };
    std::vector<std::future<decltype(as_rank(0))>> futures(count);
    for (int rank = 0; rank < count; ++rank) futures[rank] = std::async(std::launch::async, as_rank, rank);
    std::vector<decltype(as_rank(0))> results;
    results.reserve(count);
    for (auto& future : futures) results.push_back(future.get());
    return results;
  }

  ~ThreadRanks() override { shared_.meeting.arrive_and_drop(); }

  maskattn::RankPlace place() const override { return {rank_, static_cast<int>(shared_.numbers.size())}; }

  void broadcast(std::string& bytes) override {
    if (rank_ == 0) shared_.bytes = bytes;
    shared_.meeting.arrive_and_wait();
    bytes = shared_.bytes;
    shared_.meeting.arrive_and_wait();
  }

  void sum(std::span<double> values) override { add_up({values.begin(), values.end()}, values); }
  void start_sum(std::span<float> values) override { started_.push_back({{values.begin(), values.end()}, values}); }
  void advance() override {}
  void abort(int /*status*/) override { std::terminate(); }

  void finish_sums() override {
    for (const Started& each : started_) add_up(each.taken, each.memory);
    started_.clear();
  }

 private:
  struct Shared {
    explicit Shared(int count) : meeting(count), numbers(count) {}
    std::barrier<> meeting;
    std::vector<std::vector<double>> numbers;
    std::string bytes;
  };

  struct Started {
    std::vector<double> taken;
    std::span<float> memory;
  };

  ThreadRanks(Shared& shared, int rank) : shared_(shared), rank_(rank) {}

  template <class T>
  void add_up(const std::vector<double>& own, std::span<T> result) {
    shared_.numbers[rank_] = own;
    shared_.meeting.arrive_and_wait();
    std::ranges::fill(result, 0);
    for (const std::vector<double>& each : shared_.numbers) {
      for (std::size_t i = 0; i < std::min(each.size(), result.size()); ++i) result[i] += static_cast<T>(each[i]);
    }
    shared_.meeting.arrive_and_wait();
  }

  Shared& shared_;
  int rank_;
  std::vector<Started> started_;
};

}  // namespace support

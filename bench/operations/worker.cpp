// Our side of `compare.py operations`: answers each line of JSON with another.
#include <tbb/parallel_for.h>
#include <random>

#include <algorithm>
#include <cstring>
#include <iostream>
#include <maskattn/files/safetensors.hpp>

#include "../peers/serving.hpp"
#include "../threads.hpp"
#include "problem.hpp"

namespace bench {
namespace {

Shape shape_from(const json& sizes) { return Shape(sizes.get<std::vector<Index>>()); }

/// Uniform between `low` and `high`. A transposed one has its last two axes swapped in memory.
Tensor<> drawn(const json& input, std::uint64_t seed) {
  const double low = input.at("low");
  const double high = input.at("high");
  const Shape shape = shape_from(input.at("shape"));
  const bool distinct = input.at("distinct");
  const Rng rng(seed);
  const auto size = static_cast<double>(shape.size());
  std::vector<float> numbers(shape.size());
  for (Index i = 0; i < shape.size(); ++i) {
    numbers[i] = static_cast<float>(low + (high - low) * (distinct ? static_cast<double>(i) / size : rng.uniform(i)));
  }
  if (distinct) std::ranges::shuffle(numbers, std::mt19937_64(seed));
  const Tensor<> x(shape, numbers);
  return input.at("transposed") ? x.transposed().contiguous().transposed() : x;
}

Tensor<> as_tensor(const Result& result) {
  if (const auto* values = std::get_if<Var<>>(&result)) return values->value();
  const auto& indices = std::get<Indices>(result);
  return Tensor<>::generate(indices.shape(), [&](Index i) { return indices.values()[i]; });
}

class Case {
 public:
  Case(const Operations& all, const json& given)
      : operation_(all.at(given.at("operation"))), backward_(given.at("backward")) {
    for (const json& input : given.at("inputs")) {
      inputs_.push_back(drawn(input, inputs_.size()));
      problem_.x.emplace_back(inputs_.back());
    }
    problem_.axis = given.at("axis");
    problem_.numbers = given.at("numbers").get<std::vector<Index>>();
    if (!given.at("lengths").empty()) problem_.sequences = given.at("lengths").get<std::vector<Index>>();
    const Shape ids_shape = shape_from(given.at("ids_shape"));
    const std::uint64_t limit = given.at("ids_limit");
    Tokens ids(ids_shape.size());
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<Token>(Rng(9).bits(i) % limit);
    problem_.ids = {ids_shape, ids};
    if (backward_) dy_ = Tensor<>::normal(as_tensor(operation_(problem_)).shape(), Rng(8));
  }

  /// The gradients of the call before are dropped first, as a training loop drops them.
  Result call() {
    if (!backward_) return operation_(problem_);
    Tape tape;
    for (std::size_t i = 0; i < inputs_.size(); ++i) problem_.x[i] = tape.variable(inputs_[i]);
    Result y = operation_(problem_);
    tape.backward(std::get<Var<>>(y), dy_);
    return y;
  }

  /// Writes the inputs and the results for the peer, and returns their bytes, each of which a call must move.
  Index save(const std::string& file) {
    SafetensorsWriter writer;
    Index bytes = 0;
    const auto add = [&](const std::string& name, const Tensor<>& x) {
      writer.add(name, {x.shape().sizes().begin(), x.shape().sizes().end()}, x.to_vector());
      bytes += x.size() * Index{sizeof(float)};
    };
    add("y", as_tensor(call()));
    if (backward_) add("dy", dy_);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      add("x" + std::to_string(i), inputs_[i]);
      if (backward_) add("dx" + std::to_string(i), problem_.x[i].grad());
    }
    add("ids", as_tensor(problem_.ids));
    writer.save(file);
    return bytes;
  }

 private:
  Operations::mapped_type operation_;
  bool backward_;
  std::vector<Tensor<>> inputs_;
  Problem problem_;
  Tensor<> dy_;
};

/// The first call wakes threads and fills caches, so it is left out.
double median_seconds(const std::function<void()>& call, double seconds) {
  call();
  std::vector<double> durations = time_calls(call, seconds);
  const auto middle = durations.begin() + std::ssize(durations) / 2;
  std::ranges::nth_element(durations, middle);
  return *middle;
}

/// For a `memcpy` that reads and writes so many bytes in all, with an equal share on each thread.
double copy_seconds(std::size_t bytes, double seconds) {
  const auto threads = static_cast<std::size_t>(tbb::this_task_arena::max_concurrency());
  const std::size_t share = bytes / 2 / threads;
  const std::vector<char> from(share * threads, 1);
  std::vector<char> to(from.size());
  const auto copy = [&](std::size_t i) { std::memcpy(to.data() + i * share, from.data() + i * share, share); };
  return median_seconds([&] { tbb::parallel_for(std::size_t{0}, threads, copy, tbb::static_partitioner()); }, seconds);
}

void serve() {
  Operations all = element_wise();
  all.merge(structured());
  json names = json::array();
  for (const auto& entry : all) names.push_back(entry.first);
  on_every_thread([] {});  // so that they exist, and can be pinned
  reply({{"operations", names}});

  std::optional<Case> current;
  for (std::string line; std::getline(std::cin, line);) {
    const json request = json::parse(line);
    if (request.at("do") == "prepare") {
      reply(current.emplace(all, request.at("case")).save(request.at("file")));
    } else if (request.at("do") == "copy") {
      reply(copy_seconds(request.at("bytes"), request.at("seconds")));
    } else if (current) {
      reply(median_seconds([&] { current->call(); }, request.at("seconds")));
    }
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: maskattn_operations THREADS\n";
    return 2;
  }
  try {
    bench::with_threads(std::stoi(argv[1]), bench::serve);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "maskattn_operations: " << error.what() << '\n';
    return 1;
  }
}

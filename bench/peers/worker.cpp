// Our side of an attention case: answers each line of JSON with another. compare.py runs this.
#include <chrono>
#include <iostream>
#include <maskattn/io/safetensors.hpp>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "../machine.hpp"
#include "../threads.hpp"
#include "../workload.hpp"

namespace bench {
namespace {

using nlohmann::json;

/// The duration of each call, until they add up to `seconds`.
std::vector<double> time_calls(const Workload& workload, double seconds) {
  std::vector<double> durations;
  for (double total = 0; total < seconds; total += durations.back()) {
    const auto start = std::chrono::steady_clock::now();
    workload.call();
    durations.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return durations;
}

void save(const Tensors& tensors, const std::string& file) {
  maskattn::SafetensorsWriter writer;
  for (const auto& [name, tensor] : tensors.named()) {
    const auto sizes = tensor.shape().sizes();
    writer.add(name, {sizes.begin(), sizes.end()}, tensor.to_vector());
  }
  writer.save(file);
}

void reply(const json& answer) { std::cout << answer << '\n' << std::flush; }

void serve(const Workload& workload) {
  reply({{"extra_bytes", peak_bytes(workload.call)}});
  for (std::string line; std::getline(std::cin, line);) {
    const json request = json::parse(line);
    if (request.at("do") == "save") {
      save(workload.tensors, request.at("file"));
      reply(nullptr);
    } else {
      reply(time_calls(workload, request.at("seconds")));
    }
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 4) {
    std::cerr << "usage: maskattn_bench_worker MASK BxHxTxd forward|backward THREADS\n";
    return 2;
  }
  try {
    const bench::Case c{bench::Size::parse(words[1]), words[2] == "backward"};
    bench::with_threads(std::stoi(words[3]), [&] { bench::serve(bench::find_mask(words[0]).prepare(c)); });
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "maskattn_bench_worker: " << error.what() << '\n';
    return 1;
  }
}

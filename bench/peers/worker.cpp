// Our side of an attention case: answers each line of JSON with another. compare.py runs this.
#include <iostream>
#include <maskattn/files/safetensors.hpp>
#include <string>
#include <vector>

#include "../machine.hpp"
#include "../threads.hpp"
#include "../workload.hpp"
#include "serving.hpp"

namespace bench {
namespace {

void save(const Tensors& tensors, const std::string& file) {
  maskattn::SafetensorsWriter writer;
  for (const auto& [name, tensor] : tensors.named()) {
    const auto sizes = tensor.shape().sizes();
    writer.add(name, {sizes.begin(), sizes.end()}, tensor.to_vector());
  }
  writer.save(file);
}

void serve(const Workload& workload) {
  reply({{"extra_bytes", peak_bytes(workload.call)}});
  for (std::string line; std::getline(std::cin, line);) {
    const json request = json::parse(line);
    if (request.at("do") == "save") {
      save(workload.tensors, request.at("file"));
      reply(nullptr);
    } else if (request.at("do") == "peak") {
      reply(request.contains("seconds") ? fma_sustained(request.at("seconds")) : fma_peak());
    } else {
      reply(time_calls(workload.call, request.at("seconds")));
    }
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 4 && words.size() != 5) {
    std::cerr << "usage: maskattn_bench_worker MASK BxHxTxd forward|backward THREADS [fp32|bf16]\n";
    return 2;
  }
  try {
    const bench::Case c{bench::Size::parse(words[1]), words[2] == "backward"};
    const auto precision = words.back() == "bf16" ? maskattn::Precision::bf16 : maskattn::Precision::fp32;
    maskattn::detail::require(maskattn::CpuScope::supports(precision), "this build has no bf16");
    bench::with_threads(std::stoi(words[3]), [&] {
      const maskattn::CpuScope scope({.precision = precision});
      bench::serve(bench::find_mask(words[0]).prepare(c));
    });
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "maskattn_bench_worker: " << error.what() << '\n';
    return 1;
  }
}

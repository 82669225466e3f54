// How long one frame of a stream takes: the median, the 99th percentile and the worst.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <maskattn/files/npy.hpp>
#include <maskattn/layers.hpp>
#include <maskattn/storage.hpp>
#include <nlohmann/json.hpp>
#include <span>
#include <vector>

#include "peers/serving.hpp"

using namespace maskattn;
using nlohmann::json;

namespace {

class Live {
 public:
  Live() { stream_.reset(); }

  /// The seconds of each of the next frames.
  std::vector<double> time(Index frames) {
    std::vector<double> seconds(frames);
    for (double& taken : seconds) {
      const auto start = std::chrono::steady_clock::now();
      next();
      taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    return seconds;
  }

  /// What a peer needs to compute the same, and to show that it does.
  json describe(const std::filesystem::path& folder) {
    stream_.reset();
    const auto outputs = Tensor<>::empty(inputs_.shape());
    for (Index t = 0; t < inputs_.rows(); ++t) outputs.slice(0, t, 1).assign(next().value());
    save(model_, folder / "model.safetensors");
    write_npy(folder / "inputs.npy", inputs_);
    write_npy(folder / "outputs.npy", outputs);
    const ModelConfig& c = model_.config();
    return {{"layers", c.layers}, {"heads", c.heads}, {"window", window}};
  }

  std::size_t overruns() const { return reserved_.overruns(); }

 private:
  static constexpr Index window = 64;

  Var<> next() { return stream_(model_, inputs_.slice(0, stream_.position() % inputs_.rows(), 1)); }

  Encoder<Windowed<window, Stack<DMAN, SAN, FFN>>> model_{
      {.layers = 4, .dim = 128, .heads = 4, .ffn_dim = 256, .positions = Positions::none}, Rng(1)};
  Tensor<> inputs_ = Tensor<>::normal({4 * window, 128}, Rng(2));
  Stream<> stream_;
  Reservation reserved_{[this] { next(); }};
};

void report(const char* frames, std::span<const double> times) {
  std::vector sorted(times.begin(), times.end());
  std::ranges::sort(sorted);
  const auto at = [&](std::size_t percent) { return 1e6 * sorted[(sorted.size() - 1) * percent / 100]; };
  std::cout << frames << ": median " << at(50) << " us, 99th percentile " << at(99) << " us, worst " << at(100)
            << " us\n";
}

void measure(Index frames) {
  Live live;
  const std::vector<double> times = live.time(frames);
  std::cout << std::fixed << std::setprecision(1);
  report("all frames ", times);
  report("first tenth", std::span(times).first(frames / 10));
  report("last tenth ", std::span(times).last(frames / 10));
  std::cout << "overruns of the reservation: " << live.overruns() << '\n';
}

void serve() {
  Live live;
  bench::reply(json());
  for (std::string line; std::getline(std::cin, line);) {
    const json request = json::parse(line);
    const bool timed = request.at("do") == "time";
    bench::reply(timed ? json(live.time(request.at("frames"))) : live.describe(request.at("folder")));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App flags("Times each frame of a 4-layer, 128-wide stream with a window of 64.", "maskattn_latency");
  Index frames = 100'000;
  flags.add_option("--frames", frames, "Default: 100,000")->check(CLI::Range(10, 100'000'000));
  bool serving = false;
  flags.add_flag("--serve", serving, "Answer the requests of compare.py instead");
  CLI11_PARSE(flags, argc, argv);
  serving ? serve() : measure(frames);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "maskattn_latency: " << error.what() << '\n';
  return 1;
}

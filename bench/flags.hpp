// The flags of maskattn_bench, beside those of Google Benchmark.
#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "attention.hpp"
#include "threads.hpp"
#include "workload.hpp"

namespace bench {

class Flags : public CLI::App {
 public:
  Selection selection;
  int threads = tbb::this_task_arena::max_concurrency();

  Flags() : App("Times attention under every mask, linear layers and the loss.", "maskattn_bench") {
    for (const Mask& mask : masks()) selection.masks.push_back(mask.name);
    std::vector<std::string> known = selection.masks;
    for (const Mask& mask : gallery_masks()) known.push_back(mask.name);
    add_choice("--mask", selection.masks, "Default: all but the gallery's", known);
    add_choice("--pass", selection.passes, "backward includes forward (default: both)", selection.passes);
    add_choice("--layout", selection.layouts, "The order of the axes (default: bhtd)", {"bhtd", "bthd"});
    add_shapes<std::string>("--shape", "Default: lengths 16 to 16,384, 128x4x32x32 and 1x8x4096x64", parse_shape)
        ->type_name("BxHxTxd");
    add_shapes<Index>("--length", "A shape of this T, with d = 64 and B H T near 16,384", sweep_shape)
        ->check(CLI::Range(1, 1 << 24));
    add_option("--threads", threads, "Default: all cores")->check(CLI::Range(1, most_threads));
    footer("All but --threads take lists with commas, and leave out the linear layers and the loss.");
  }

  bool only_attention() const { return parse_order().size() > count("--threads"); }

 private:
  static Size parse_shape(const std::string& text) {
    try {
      return Size::parse(text);
    } catch (const maskattn::Error& error) {
      throw CLI::ValidationError("--shape", error.what());
    }
  }

  void add_choice(const char* flag, std::vector<std::string>& chosen, const char* help,
                  const std::vector<std::string>& choices) {
    add_option(flag, chosen, help)->delimiter(',')->check(CLI::IsMember(choices));
  }

  template <class T>
  CLI::Option* add_shapes(const char* flag, const char* help, auto to_shape) {
    const auto add = [this, to_shape](const std::vector<T>& values) {
      for (const T& value : values) selection.shapes.push_back(to_shape(value));
    };
    return add_option_function<std::vector<T>>(flag, add, help)->delimiter(',');
  }
};

}  // namespace bench

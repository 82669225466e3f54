// Our end of the exchange with `workers.Worker`: one line of JSON for each line that comes in.
#pragma once

#include <chrono>
#include <functional>
#include <iostream>
#include <nlohmann/json.hpp>
#include <vector>

namespace bench {

using nlohmann::json;

inline void reply(const json& answer) { std::cout << answer << '\n' << std::flush; }

/// The duration of each call, until they add up to `seconds`.
inline std::vector<double> time_calls(const std::function<void()>& call, double seconds) {
  std::vector<double> durations;
  for (double total = 0; total < seconds; total += durations.back()) {
    const auto start = std::chrono::steady_clock::now();
    call();
    durations.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return durations;
}

}  // namespace bench

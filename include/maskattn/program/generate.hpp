// `maskattn generate`: translates lines as they arrive.
#pragma once

#include <cstdint>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "maskattn/program/engine.hpp"
#include "maskattn/program/machine.hpp"

namespace maskattn::detail::cli {

struct Generate {
  std::string model;
  std::string file = "-";
  bool json = false;
  std::vector<std::string> settings;

  void run(const Machine& machine) const;
};

inline void Generate::run(const Machine& machine) const {
  const std::shared_ptr<Engine> engine = machine.open();
  LineReader input(file);
  SearchOptions& search = engine->load(model);
  from_flags([&] {
    for (const std::string& setting : settings) set_setting(search, setting);
    search.check();
  });

  // Takes the lines that are there without waiting for more, so that a file is batched and a prompt is answered.
  constexpr std::size_t most_lines = 2048;
  std::int64_t number = 0;
  while (const std::optional<std::string> first = input.next()) {
    std::vector<std::string> lines{*first};
    while (lines.size() < most_lines && input.ready()) lines.push_back(*input.next());

    for (const Translation& result : engine->translate(lines)) {
      const Hypothesis& best = result.hypothesis;
      const auto warn = [&, line = ++number]() -> std::ostream& {
        return std::cerr << input.name() << ':' << line << ": ";
      };
      if (result.dropped_tokens > 0)
        warn() << "too long for the model; left out its last " << result.dropped_tokens << " tokens\n";
      if (best.truncated) warn() << "the output was cut at its limit of " << best.tokens.size() + 1 << " tokens\n";
      if (json) {
        std::cout << Json{{"text", result.text},
                          {"score", best.score},
                          {"log_probability", best.log_probability},
                          {"truncated", best.truncated || result.dropped_tokens > 0}}
                  << '\n';
      } else {
        std::cout << result.text << '\n';
      }
    }
    if (!std::cout.flush()) return;  // the caller reports it
  }
}

}  // namespace maskattn::detail::cli

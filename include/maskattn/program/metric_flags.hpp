// The flags of BLEU and chrF that `score` and `experiment` share.
#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "maskattn/metrics/bleu.hpp"
#include "maskattn/text/settings.hpp"

namespace maskattn::detail::cli {

struct MetricFlags {
  std::string tokenize;  ///< Empty unless it was given.
  bool lowercase = false;

  void add_tokenize(CLI::App& command) {
    constexpr auto known = names(BleuTokenizer{});
    command
        .add_option("--tokenize", tokenize,
                    "For BLEU; none suits tokenised text. Default: 13a, zh or char, by the references' script")
        ->check(CLI::IsMember(std::vector<std::string>(known.begin(), known.end())));
  }

  void add_lowercase(CLI::App& command) { command.add_flag("--lowercase", lowercase, "Score without regard to case"); }

  BleuOptions bleu() const {
    BleuOptions options{.lowercase = lowercase};
    if (!tokenize.empty()) options.tokenize = setting_from_json<BleuTokenizer>(tokenize, {"tokenize", ""}, "");
    return options;
  }
};

}  // namespace maskattn::detail::cli

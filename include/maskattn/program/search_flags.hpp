// The flags of beam search, sampling and Mask-Predict.
#pragma once

#include <CLI/CLI.hpp>

#include "maskattn/program/flags.hpp"

namespace maskattn::detail::cli {

inline void add_search_flags(CLI::App& command, SettingFlags& settings) {
  const char* group = "Beam search and sampling";
  CLI::Option* beam = settings.add(command, "--beam", "Beam width; 1 is greedy",
                                   {"sample=false", "temperature=1", "top_k=0", "top_p=1"});
  beam->group(group);
  settings.add(command, "--length-exponent", "Higher favours longer output")->group(group)->type_name("X");
  settings.add(command, "--length-penalty", "power or gnmt")->group(group)->type_name("NAME");
  settings.add(command, "--no-repeat", "Let no run of this many tokens come twice")->group(group);
  for (CLI::Option* option :
       {command.add_flag_callback(
            "--sample", [&settings] { settings.give("sample=true"); }, "Draw each token"),
        settings.add(command, "--temperature", "Sample, with the logits divided by this", {"sample=true"})
            ->type_name("X"),
        settings.add(command, "--top-k", "Sample among the likeliest tokens", {"sample=true"}),
        settings.add(command, "--top-p", "Sample among the fewest that hold this share", {"sample=true"})
            ->type_name("X")}) {
    option->group(group)->excludes(beam);
  }
  settings.add_as(command, "--seed", "sample_seed", "Of sampling")->group(group);
  settings.add(command, "--passes", "Passes over the whole output")->group("Mask-Predict");
  settings.add(command, "--length-beam", "Lengths to try")->group("Mask-Predict");
}

}  // namespace maskattn::detail::cli

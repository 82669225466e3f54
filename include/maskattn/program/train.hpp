// `maskattn train`: turns flags into a recipe, and runs it on raw parallel text.
#pragma once

#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/program/engine.hpp"
#include "maskattn/program/machine.hpp"

namespace maskattn::detail::cli {

struct Train {
  std::string source;
  std::string target;
  std::string validation_source;
  std::string validation_target;
  std::string out;
  std::string preset;
  std::string config;
  std::string init;
  bool resume = false;
  std::vector<std::string> settings;  ///< Each key=value, from the lowest priority to the highest.

  void run(const Machine& machine) const;
};

inline void Train::run(const Machine& machine) const {
  TrainingRun job{.out = out, .resume = resume, .init = init};
  if (resume && preset.empty()) {
    job.recipe = saved_recipe(out);
  } else {
    from_flags([&] { job.recipe = Recipe::preset(preset.empty() ? "tiny" : preset); });
    if (!init.empty()) job.recipe.model = saved_recipe(init).model;
  }
  if (!config.empty()) read_recipe(job.recipe, config);
  from_flags([&] {
    for (const std::string& setting : settings) set_setting(job.recipe, setting);
    job.recipe.check();
    machine.check_stacks(job.recipe.model);
  });

  const std::shared_ptr<Engine> engine = machine.open();
  job.training = read_parallel_text(source, target);
  if (!validation_source.empty()) job.validation = read_parallel_text(validation_source, validation_target);
  engine->train(std::move(job));
  std::cerr << "the model is in " << out << '\n';
}

}  // namespace maskattn::detail::cli

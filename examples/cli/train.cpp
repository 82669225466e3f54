// maskattn train
#include <iostream>
#include <utility>

#include "commands.hpp"
#include "engine.hpp"

namespace cli {

using namespace maskattn;

std::string training_settings() { return list_settings(Recipe()); }

void Train::run() const {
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
    check_stacks(job.recipe.model);
  });

  const std::unique_ptr<Engine> engine = open_engine(machine);
  job.training = read_parallel_text(source, target);
  if (!validation_source.empty()) job.validation = read_parallel_text(validation_source, validation_target);
  engine->train(std::move(job));
  std::cerr << "the model is in " << out << '\n';
}

}  // namespace cli

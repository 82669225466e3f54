#include "model.hpp"

#include <utility>

#include "progress.hpp"

namespace cli {

maskattn::Translator<Model> load_model(const std::string& folder) {
  return maskattn::Translator<Model>::load(folder, sublayers());
}

maskattn::Translator<Model> train_model(maskattn::TrainingRun run) {
  ProgressDisplay display;
  run.on_note = [](const std::string& note) { std::cerr << note << '\n'; };
  run.on_step = [&](const maskattn::Progress& progress) { display.show(progress); };
  return maskattn::train_translator<Model>(run, sublayers());
}

std::vector<maskattn::Translation> translate(const maskattn::Translator<Model>& translator,
                                             std::span<const std::string> lines) {
  return translator.translate(lines);
}

}  // namespace cli

// All that a hand-written training loop needs to go on as if it had not stopped, in one safetensors file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "maskattn/files/optimizer_state.hpp"
#include "maskattn/files/weights.hpp"

namespace maskattn {

/// What a checkpoint holds besides the weights and the optimiser.
struct LoopState {
  Index step = 0;                              ///< How many are done, and so the next one to take.
  std::map<std::string, double> numbers{};     ///< Your own, such as the best loss. They need not be finite.
  std::map<std::string, std::string> texts{};  ///< Your own, of any bytes.
};

namespace detail {

inline void add_loop_state(SafetensorsWriter& file, const LoopState& loop) {
  require(loop.step >= 0, "save_checkpoint: the step is ", loop.step, ", but steps count from 0");
  file.add<std::int64_t>("step", {}, {loop.step});
  for (const auto& [key, number] : loop.numbers) file.add<double>("numbers." + key, {}, {number});
  for (const auto& [key, text] : loop.texts) {
    file.add("texts." + key, {std::ssize(text)}, std::vector<std::uint8_t>(text.begin(), text.end()));
  }
}

inline LoopState read_loop_state(const TensorFile& file) {
  require(is_checkpoint(file), file.name(), ": save_checkpoint did not write this file. For weights alone, use load");
  LoopState loop{.step = file.amount<Index>("step")};
  for (const std::string& name : file.names()) {
    const std::string key = name.substr(name.find('.') + 1);
    if (name.starts_with("numbers.")) loop.numbers[key] = file.number<double>(name);
    if (name.starts_with("texts.")) {
      const auto bytes = file.read<std::uint8_t>(name);
      loop.texts[key].assign(bytes.begin(), bytes.end());
    }
  }
  return loop;
}

/// How training treats each parameter, by its name. A run that differs in this would not go on as the saved one.
template <Backend B>
std::map<std::string, std::string> roles_of(const Parameters<B>& all, const Parameters<B>& optimized,
                                            const char* operation) {
  std::map<std::string, std::string> roles;
  std::unordered_set<const void*> known;
  for (const Parameter<B>& parameter : all) {
    roles[parameter.name()] = "left out of the optimiser";
    known.insert(Access::state(parameter).get());
  }
  for (const Parameter<B>& parameter : optimized) {
    require(known.contains(Access::state(parameter).get()), operation, ": the optimiser updates a parameter '",
            parameter.name(), "' that is not one of this module's");
    roles[parameter.name()] = parameter.frozen() ? "frozen" : "learning";
  }
  return roles;
}

}  // namespace detail

/// Stores the weights of a module or a list of parameters, the state of its `AdamW` or `SGD`, and `loop`, with
/// checksums. If saving fails, or a weight is not finite, an earlier file there stays intact.
template <class M, class Optimizer>
void save_checkpoint(const M& module, const Optimizer& optimizer, const std::filesystem::path& path,
                     const LoopState& loop) {
  const auto parameters = detail::parameters_of(module);
  SafetensorsWriter file;
  file.set_metadata(detail::optimizer_key, detail::optimizer_name(optimizer));
  for (const auto& [name, role] : detail::roles_of(parameters, optimizer.parameters(), "save_checkpoint")) {
    file.set_metadata("role." + name, role);
  }
  detail::add_parameters(file, parameters, detail::state_weights);
  detail::add_optimizer(file, optimizer);
  detail::add_loop_state(file, loop);
  file.save(path);
}

/// Restores a module and an optimiser that were built and frozen as the saved ones were. If anything does not fit,
/// both stay as they are. The optimiser keeps its own options.
template <class M, class Optimizer>
LoopState load_checkpoint(const M& module, Optimizer& optimizer, const std::filesystem::path& path) {
  const auto parameters = detail::parameters_of(module);
  const detail::TensorFile file(path);
  LoopState loop = detail::read_loop_state(file);
  const auto weights = detail::read_parameters(file, parameters);
  detail::require_all_used(file, parameters, "This is the checkpoint of another model");

  const std::string kind = file.note(detail::optimizer_key);
  detail::require(kind == detail::optimizer_name(optimizer), file.name(), ": holds the state of ", kind,
                  ", but the optimiser is ", detail::optimizer_name(optimizer), ". For the weights alone, use load");
  for (const auto& [name, role] : detail::roles_of(parameters, optimizer.parameters(), "load_checkpoint")) {
    const std::string saved = file.note("role." + name);
    detail::require(saved == role, file.name(), ": the parameter '", name, "' was ", saved,
                    " when this was saved, but now is ", role, ". Load first, and change that afterwards");
  }
  Optimizer restored = optimizer;
  detail::load_optimizer(file, restored);

  detail::assign_all(parameters, weights);
  optimizer = std::move(restored);
  return loop;
}

/// The step and your own values alone, for a program that needs them to build or freeze its model.
inline LoopState read_loop_state(const std::filesystem::path& path) {
  return detail::read_loop_state(detail::TensorFile(path));
}

}  // namespace maskattn

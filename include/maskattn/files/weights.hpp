// The weights of any module, to and from a safetensors file.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "maskattn/autodiff/parameter.hpp"
#include "maskattn/files/tensors.hpp"

namespace maskattn {

struct LoadOptions {
  bool ignore_unused = false;  ///< Lets a part load from the file of a whole.
};

namespace detail {

/// A module's parameters, or a list of them, each once.
template <class M>
auto parameters_of(const M& module) {
  if constexpr (requires { module.parameters(); }) {
    return distinct(module.parameters());
  } else {
    return distinct(module);
  }
}

/// In the metadata of a checkpoint, and of no other file.
inline constexpr const char* optimizer_key = "maskattn_optimizer";

/// What the names of the weights begin with in a file that has the rest of a run's state too.
inline constexpr const char* state_weights = "weights.";

inline bool is_checkpoint(const TensorFile& file) { return file.metadata().contains(optimizer_key); }
inline std::string weights_prefix(const TensorFile& file) { return is_checkpoint(file) ? state_weights : ""; }

template <Backend B>
void add_parameters(SafetensorsWriter& file, const Parameters<B>& parameters, const std::string& prefix = "") {
  for (const Parameter<B>& parameter : parameters) add_tensor(file, prefix + parameter.name(), parameter.value());
}

template <Backend B>
std::vector<Tensor<B>> read_parameters(const TensorFile& file, const Parameters<B>& parameters) {
  for (const Parameter<B>& parameter : parameters) {
    require(std::ranges::count(parameters, parameter.name(), &Parameter<B>::name) == 1, file.name(),
            ": two parameters to load are named '", parameter.name(), "'. Make their layers parts of a Module");
  }
  std::vector<Tensor<B>> values;
  values.reserve(parameters.size());
  for (const Parameter<B>& parameter : parameters) {
    values.push_back(file.tensor<B>(weights_prefix(file) + parameter.name(), parameter.shape()));
  }
  return values;
}

template <Backend B>
void require_all_used(const TensorFile& file, const Parameters<B>& parameters, const char* advice) {
  const std::string prefix = weights_prefix(file);
  for (const std::string& name : file.names()) {
    if (!name.starts_with(prefix)) continue;
    require(std::ranges::count(parameters, name.substr(prefix.size()), &Parameter<B>::name) > 0, file.name(),
            ": tensor '", name, "' has no place in the module. ", advice);
  }
}

template <Backend B>
void assign_all(const Parameters<B>& parameters, const std::vector<Tensor<B>>& values) {
  for (std::size_t i = 0; i < values.size(); ++i) parameters[i].assign(values[i]);
}

}  // namespace detail

/// Stores each of `module.parameters()` under its name, with a checksum. A list of parameters will do too. If saving
/// fails, or a weight is not finite, an earlier file there stays intact.
template <class M>
void save(const M& module, const std::filesystem::path& path) {
  SafetensorsWriter file;
  detail::add_parameters(file, detail::parameters_of(module));
  file.save(path);
}

/// Fills a module that was built as the saved one was. Unless every name, shape and checksum fits, it stays as it is.
/// Of a checkpoint, it takes the weights alone.
template <class M>
void load(const M& module, const std::filesystem::path& path, const LoadOptions& options = {}) {
  const auto parameters = detail::parameters_of(module);
  const detail::TensorFile file(path);
  const auto weights = detail::read_parameters(file, parameters);
  if (!options.ignore_unused) detail::require_all_used(file, parameters, "To pass over it, set ignore_unused");
  detail::assign_all(parameters, weights);
}

}  // namespace maskattn

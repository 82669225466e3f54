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

template <Backend B>
void load_weights(const TensorFile& file, const Parameters<B>& parameters, const LoadOptions& options) {
  for (const Parameter<B>& parameter : parameters) {
    require(std::ranges::count(parameters, parameter.name(), &Parameter<B>::name) == 1, file.name(),
            ": two parameters to load are named '", parameter.name(), "'. Make their layers parts of a Module");
  }
  std::vector<Tensor<B>> values;
  values.reserve(parameters.size());
  for (const Parameter<B>& parameter : parameters)
    values.push_back(file.tensor<B>(parameter.name(), parameter.shape()));
  for (const std::string& name : file.names()) {
    require(options.ignore_unused || std::ranges::count(parameters, name, &Parameter<B>::name) > 0, file.name(),
            ": tensor '", name, "' has no place in the module. To pass over it, set ignore_unused");
  }
  for (std::size_t i = 0; i < values.size(); ++i) parameters[i].assign(values[i]);
}

}  // namespace detail

/// Stores each of `module.parameters()` under its name, with a checksum. A list of parameters will do too. If saving
/// fails, or a weight is not finite, an earlier file there stays intact.
template <class M>
void save(const M& module, const std::filesystem::path& path) {
  SafetensorsWriter file;
  for (const auto& parameter : detail::parameters_of(module))
    detail::add_tensor(file, parameter.name(), parameter.value());
  file.save(path);
}

/// Fills a module that was built as the saved one was. Unless every name, shape and checksum fits, it stays as it is.
template <class M>
void load(const M& module, const std::filesystem::path& path, const LoadOptions& options = {}) {
  detail::load_weights(detail::TensorFile(path), detail::parameters_of(module), options);
}

}  // namespace maskattn

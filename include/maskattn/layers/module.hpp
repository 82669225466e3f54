// The base of a model that is put together from layers. It collects their parameters.
#pragma once

#include <memory>
#include <string>

#include "maskattn/core/watch.hpp"
#include "maskattn/layers/setup.hpp"

namespace maskattn {

/// It moves but does not copy, as a copy would share the weights. A module may be a part of another.
///
///     struct Network : Module<> {
///       using Module::Module;
///       Linear<> hidden{part("hidden"), 3, 16};
///       Linear<> output{part("output"), 16, 1};
///     };
///     Network network(Rng(1));
template <Backend B = Cpu<float>>
class Module : public detail::Watchable {
 public:
  using backend_type = B;

  /// From an `Rng`, from `uninitialized`, or from the `part` of a larger module.
  explicit Module(const Setup<B>& source) : setup_(detail::Access::make<Setup<B>>(source, parameters_)) {}

  Module(Module&&) noexcept = default;
  Module& operator=(Module&&) noexcept = default;

  /// Of all parts, in the order of their construction.
  const Parameters<B>& parameters() const { return *parameters_; }

  /// The parameter of this full name, or those of the part of this name, such as "encoder.layers.0".
  Parameters<B> parameters(const std::string& name) const {
    Parameters<B> found;
    for (const Parameter<B>& parameter : parameters()) {
      if (parameter.name() == name || parameter.name().starts_with(name + '.')) found.push_back(parameter);
    }
    detail::require(!found.empty(), "parameters: there is no part or parameter named '", name, "'",
                    parameters().empty() ? "" : "; the first parameter is " + parameters().front().name());
    return found;
  }

 protected:
  ~Module() = default;

  /// For this module's own parameters and dropout.
  const Setup<B>& setup() const { return setup_; }

  /// For a layer or a module whose parameters will be named `name.` and so on.
  Setup<B> part(const std::string& name) const { return setup_ / name; }

 private:
  std::shared_ptr<Parameters<B>> parameters_ = std::make_shared<Parameters<B>>();
  Setup<B> setup_;
};

}  // namespace maskattn

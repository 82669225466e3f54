// Tensors that are computed once for many passes, such as the keys and values of a source.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "maskattn/autodiff/parameter.hpp"
#include "maskattn/autodiff/var.hpp"

namespace maskattn {

/// It never changes a result: a layer runs again if its input or its weights are new, and always under a tape.
template <Backend B = Cpu<float>>
class Memo {
 public:
  Memo() = default;
  Memo(Memo&&) noexcept = default;
  Memo& operator=(Memo&&) noexcept = default;

  /// `layer(context, x)`, for a layer that depends on nothing but x and its `parameters()`.
  template <class Layer, class Context>
  Var<B> once(const Layer& layer, const Context& context, const Var<B>& x) {
    if (x.tracked() || context.gradients != nullptr) return layer(context, x);
    const Parameters<B> parameters = layer.parameters();
    Item& item = items_[detail::Access::state(parameters.at(0))];
    if (item.input.defined()) {
      if (item.input.shape() == x.shape() && detail::same_elements(item.input, x.value()) && item.intact()) {
        return item.output;
      }
      detail::require(refusal_ == nullptr, refusal_);
    }
    item = Item{x.value(), layer(context, x)};
    item.guards.add(item.input, "its input");
    for (const Parameter<B>& parameter : parameters) {
      if (is_held(parameter)) {
        item.held.push_back(parameter);
      } else {
        item.guards.add(parameter.value(), "a parameter");
      }
    }
    return item.output;
  }

 protected:
  /// One that throws this message instead of running a layer again.
  explicit Memo(const char* refusal) : refusal_(refusal) {}

 private:
  static bool is_held(const Parameter<B>& parameter) { return detail::Access::state(parameter)->is_held(); }

  struct Item {
    Tensor<B> input{};
    Var<B> output{};
    detail::Guards guards{};
    Parameters<B> held{};  ///< As panels, so there is no tensor to guard. Any write ends that.

    bool intact() const { return guards.intact() && std::ranges::all_of(held, is_held); }
  };

  std::map<std::shared_ptr<detail::Weights<B>>, Item> items_;  ///< By the layer's first parameter.
  const char* refusal_ = nullptr;
};

}  // namespace maskattn

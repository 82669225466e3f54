// Any model's loss behind one type, so that training and the measures are compiled once for each backend.
#pragma once

#include <concepts>
#include <memory>
#include <span>
#include <utility>

#include "maskattn/models/batch.hpp"
#include "maskattn/models/with_stacks.hpp"
#include "maskattn/ops/cross_entropy.hpp"

namespace maskattn::detail {

/// A batch, with the model that it is for.
template <Backend B>
struct BatchLoss {
  Index predicted = 0;  ///< Tokens that the loss sums over.
  Index tokens = 0;     ///< That the decoder reads.

  virtual ~BatchLoss() = default;
  virtual Loss<B> operator()(const Context<B>& context, const LossOptions& options) const = 0;
};

template <class Model, class B = typename Model::backend_type>
std::shared_ptr<const BatchLoss<B>> make_batch_loss(const void* model, std::span<const Example> corpus,
                                                    std::span<const Index> chosen, const Rng& rng) {
  struct Own final : BatchLoss<B> {
    const Model& owner;
    decltype(batch_for<Model>({}, {})) batch;

    Own(const Model& its_model, decltype(batch) its_batch) : owner(its_model), batch(std::move(its_batch)) {
      this->predicted = batch.predicted();
      this->tokens = std::ssize(batch.input.tokens());
    }
    Loss<B> operator()(const Context<B>& context, const LossOptions& options) const override {
      return owner.loss(context, batch, options);
    }
  };
  return make_pooled<Own>(*static_cast<const Model*>(model), batch_for<Model>(corpus, chosen, rng));
}

/// It points to the model, so a temporary is refused.
template <Backend B>
class ModelLoss {
 public:
  template <class Model>
    requires(!std::same_as<Model, ModelLoss>)
  ModelLoss(const Model& model)
      : model_(static_cast<const CoreOf<Model>*>(&model)), make_(make_batch_loss<CoreOf<Model>>) {}
  template <class Model>
    requires(!std::same_as<Model, ModelLoss>)
  ModelLoss(const Model&&) = delete;

  /// On the chosen examples. A `Cmlm` draws the tokens to hide from `rng`.
  std::shared_ptr<const BatchLoss<B>> on(std::span<const Example> corpus, std::span<const Index> chosen,
                                         const Rng& rng = Rng()) const {
    return make_(model_, corpus, chosen, rng);
  }

 private:
  const void* model_;
  std::shared_ptr<const BatchLoss<B>> (*make_)(const void*, std::span<const Example>, std::span<const Index>,
                                               const Rng&);
};

}  // namespace maskattn::detail

// Chooses the weights that a run ends with: its last, its best, or an average of its last checkpoints.
#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "maskattn/autodiff/parameter.hpp"
#include "maskattn/train/config.hpp"

namespace maskattn::detail {

template <Backend B>
struct Selection {
  std::vector<Tensor<B>> weights{};  ///< One for each parameter. Empty while the model's own are the choice.
  Index averaged = 0;
  double best_loss = std::numeric_limits<double>::infinity();

  /// `checkpoints_left` are those still to come.
  void offer(const Parameters<B>& parameters, const TrainConfig& config, std::optional<double> loss,
             Index checkpoints_left) {
    if (config.keep == Keep::best && loss && *loss < best_loss) {
      best_loss = *loss;
      blend(parameters, 1);
    }
    if (config.keep == Keep::average && checkpoints_left < config.average_last) {
      blend(parameters, 1 / static_cast<double>(++averaged));
    }
  }

 private:
  void blend(const Parameters<B>& parameters, double share) {
    weights.resize(parameters.size());
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const Tensor<B>& now = parameters[i].value();
      weights[i] = share == 1 ? now.clone() : Tensor<B>(weights[i] + share * (now - weights[i]));
    }
  }
};

}  // namespace maskattn::detail

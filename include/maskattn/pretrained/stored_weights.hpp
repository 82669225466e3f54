// A model's weights on disk, by the names that our parameters have.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/autodiff/parameter.hpp"
#include "maskattn/backend/precision.hpp"
#include "maskattn/core/random.hpp"
#include "maskattn/core/tokens.hpp"
#include "maskattn/pretrained/tensor_place.hpp"
#include "maskattn/pretrained/weight_files.hpp"
#include "maskattn/pretrained/weight_loader.hpp"

namespace maskattn::detail {

/// Extends a tensor that has tokens along `axis` to `count` of them, and starts each from `first` on near the unknown
/// token, which is what the model read and wrote for such characters. Noise of half the old tokens' spread tells them
/// apart. It must be there from the start: T5's rows are so large that its rate of learning hardly moves them.
inline void start_near_unknown(HostTensor& tensor, int axis, Index first, Index count, Token unknown) {
  const Index stored = tensor.shape[axis];
  const Index kept = std::min(first, stored);
  if (kept <= unknown || count < stored) return;  // which leaves a wrong shape to be reported
  const Index width = tensor.shape.size() / stored;
  auto& values = tensor.values;
  std::vector<double> mean(width);
  std::vector<double> mean_square(width);
  for (Index i = 0; i < kept * width; ++i) {
    mean[i % width] += values[i] / static_cast<double>(kept);
    mean_square[i % width] += values[i] * values[i] / static_cast<double>(kept);
  }
  values.resize(count * width);
  for (Index i = kept * width; i < count * width; ++i) {
    const Index column = i % width;
    const double spread = std::sqrt(std::max(0.0, mean_square[column] - mean[column] * mean[column]));
    values[i] = values[unknown * width + column] + spread / 2 * Rng(1).normal(i);
  }
  tensor.shape = tensor.shape.with(axis, count);
}

class StoredWeights {
 public:
  StoredWeights(WeightFiles files, TensorPlaces places) : files_(std::move(files)), places_(std::move(places)) {}

  /// Of files that use our names.
  explicit StoredWeights(WeightFiles files) : files_(std::move(files)) {
    for (const std::string& name : files_.names()) places_[name] = {name};
  }

  const WeightFiles& files() const { return files_; }
  const TensorPlaces& places() const { return places_; }

  /// For a model of `vocabulary` tokens, of which those from `first` on are new, whether or not they have stored rows.
  void start_new_tokens(Index first, Index vocabulary, Token unknown) {
    for (const char* name :
         {"embedding.weight", "source_embedding.weight", "target_embedding.weight", "output.weight", "output.bias"}) {
      if (!places_.contains(name)) continue;
      const int axis = places_.at(name).as_row ? 1 : 0;
      files_.edit(places_.at(name).name,
                  [=](HostTensor& tensor) { start_near_unknown(tensor, axis, first, vocabulary, unknown); });
    }
  }

  /// Gives each parameter the tensor whose name is at its place in `names`, or leaves it as it is for an empty name.
  /// The parameters take over the tensors' memory, so the model must be new.
  ///
  /// With `panels`, which is for inference, a backend that can holds matrices only in the form that products read.
  /// For fp32 that is exact, and bf16 numbers stay bf16. For a lower precision, they are rounded to it for good.
  template <Backend B>
  void fill(const Parameters<B>& parameters, const Names& names, std::optional<Precision> panels = {}) const {
    WeightLoader<B> loader(files_, panels);
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (!names[i].empty()) loader.add(parameters[i], place_of(names[i]));
    }
    loader.run();
  }

 private:
  TensorPlace place_of(const std::string& name) const {
    return places_.contains(name) ? places_.at(name) : TensorPlace{name};
  }

  WeightFiles files_;
  TensorPlaces places_;
};

}  // namespace maskattn::detail

// A model's weights on disk, by the names that our parameters have.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/autodiff/parameter.hpp"
#include "maskattn/core/random.hpp"
#include "maskattn/core/tokens.hpp"
#include "maskattn/pretrained/weight_files.hpp"

namespace maskattn::detail {

/// Where a parameter is stored.
struct TensorPlace {
  std::string name{};
  Index first_row = 0;  ///< Those before it are not ours.
  bool as_row = false;  ///< A vector that is stored as [1, n].
  Index part = 0;       ///< Which of `parts` equal runs of rows it is, as where q, k and v are one matrix.
  Index parts = 1;
  bool transposed = false;  ///< A matrix that is stored as [in, out], so that the runs above are of columns.

  /// The first of its `rows` rows.
  Index start(Index rows) const { return first_row + part * rows; }

  Shape stored_shape(const Shape& ours) const {
    if (as_row) return {1, ours.size()};
    if (first_row == 0 && parts == 1 && !transposed) return ours;
    const Index rows = first_row + parts * ours[0];
    return transposed ? Shape{ours[1], rows} : ours.with(0, rows);
  }
};

using TensorPlaces = std::map<std::string, TensorPlace>;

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
  template <Backend B>
  void fill(const Parameters<B>& parameters, const Names& names) const {
    const auto give = [&](std::size_t i, const Tensor<B>& stored) {
      const Shape& shape = parameters[i].shape();
      const TensorPlace place = place_of(names[i]);
      Tensor<B> ours = place.transposed ? stored.transposed() : stored;
      if (ours.shape().size() > shape.size()) ours = ours.slice(0, place.start(shape[0]), shape[0]);
      if (place.transposed || place.parts > 1) ours = ours.clone();
      Access::state(parameters[i])->adopt(ours.reshape(shape));
    };
    std::vector<TensorFile::Wanted> unedited;
    std::vector<std::size_t> owners;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (names[i].empty()) continue;
      const TensorPlace place = place_of(names[i]);
      const StoredTensor& stored = files_.at(place.name);
      const Shape shape = place.stored_shape(parameters[i].shape());
      if (stored.edits.empty()) {
        unedited.push_back({stored.file.get(), stored.name, shape});
        owners.push_back(i);
      } else {
        give(i, Tensor<B>(shape, read_edited<typename B::Scalar>(place.name, shape)));
      }
    }
    TensorFile::read_tensors<B>(unedited, [&](std::size_t k, const Tensor<B>& stored) { give(owners[k], stored); });
  }

 private:
  TensorPlace place_of(const std::string& name) const {
    return places_.contains(name) ? places_.at(name) : TensorPlace{name};
  }

  template <class Scalar>
  std::vector<Scalar> read_edited(const std::string& name, const Shape& wanted) const {
    const HostTensor tensor = files_.at(name).read();
    require_shape(files_.name(), name, tensor.shape, wanted);
    std::vector<Scalar> values(tensor.values.begin(), tensor.values.end());
    require(all_numbers<Scalar>(values), files_.name(), ": tensor '", name, "' comes to hold NaN or infinity");
    return values;
  }

  WeightFiles files_;
  TensorPlaces places_;
};

}  // namespace maskattn::detail

// The settings of what turns an encoder's states into an embedding, or into the logits of labels.
#pragma once

#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/core/settings.hpp"
#include "maskattn/layers/choices.hpp"
#include "maskattn/layers/names.hpp"

namespace maskattn {

/// How a text's rows become one.
enum class Pooling {
  first,  ///< The row of [CLS].
  max,
  mean,
  root_mean,      ///< Their sum over the root of their number.
  weighted_mean,  ///< Row t, counted from 1, has the weight t.
  last,
};

/// What a label's score is of its logit.
enum class LabelScores {
  softmax,  ///< The labels exclude each other.
  sigmoid,  ///< Each holds or not by itself.
  raw,      ///< The logit itself, as in regression.
};

constexpr auto names(Pooling /*tag*/) {
  return std::to_array<std::string_view>({"first", "max", "mean", "root_mean", "weighted_mean", "last"});
}
constexpr auto names(LabelScores /*tag*/) { return std::to_array<std::string_view>({"softmax", "sigmoid", "raw"}); }

/// The steps of a `TextEncoder`'s head, in their order. `describe` says what each member means.
struct HeadConfig {
  std::string pooling = "mean";
  Index dense_dim = 0;
  bool dense_bias = true;
  Activation dense_activation = Activation::tanh;
  bool dense_norm = false;
  bool unit_length = false;
  std::vector<std::string> labels{};
  LabelScores label_scores = LabelScores::softmax;

  static void describe(auto& self, auto&& visit) {
    visit(self.pooling,
          Setting{"pooling", "of an encoder: none, or a list of first, max, mean, root_mean, weighted_mean, last"});
    visit(self.dense_dim, Setting{"dense_dim", "width of a dense layer after the pooling; 0 is none", 0, 65536});
    visit(self.dense_bias, Setting{"dense_bias", "that layer adds a bias"});
    visit(self.dense_activation, Setting{"dense_activation", "after that layer"});
    visit(self.dense_norm, Setting{"dense_norm", "a norm follows the activation"});
    visit(self.unit_length, Setting{"unit_length", "an embedding is divided by its length"});
    visit(self.labels, Setting{"labels", "of a classifier; training takes them from its data"});
    visit(self.label_scores, Setting{"label_scores", "how a classifier's logits become scores"});
  }

  /// Their results are put side by side. Without any, each token keeps its row.
  std::vector<Pooling> poolings() const {
    std::vector<Pooling> all;
    if (pooling == "none") return all;
    constexpr auto known = names(Pooling{});
    for (const std::string& name : detail::split_names(pooling)) {
      const auto place = std::ranges::find(known, name) - known.begin();
      detail::require(place < std::ssize(known), "setting pooling has '", name,
                      "', but must be none, or a list of first, max, mean, root_mean, weighted_mean and last");
      all.push_back(static_cast<Pooling>(place));
    }
    return all;
  }

  /// The columns before and after the dense layer, for states of `dim` columns.
  Index pooled_dim(Index dim) const { return dim * std::max<Index>(1, std::ssize(poolings())); }
  Index embedding_dim(Index dim) const { return dense_dim > 0 ? dense_dim : pooled_dim(dim); }

  void check(Index dim) const {
    detail::require(poolings().size() <= names(Pooling{}).size(), "setting pooling lists a way twice");
    detail::require(!dense_norm || dense_dim == dim, "setting dense_norm needs dense_dim to be dim, ", dim);
    std::set<std::string_view> seen;
    for (const std::string& label : labels) {
      detail::require(seen.insert(label).second, "setting labels has '", label, "' twice");
    }
  }

  friend bool operator==(const HeadConfig&, const HeadConfig&) = default;
};

}  // namespace maskattn

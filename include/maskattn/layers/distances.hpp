// How far apart the tokens of each sentence are, in its dependency tree or by any other measure.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "maskattn/autodiff/tensor.hpp"

namespace maskattn {

/// A row for each query of one sentence, with an entry for each key. None may be negative.
using DistanceMatrix = std::vector<std::vector<Index>>;

/// The length of the path between each two tokens of a tree. `parents` counts from 0, and is -1 for the root.
inline DistanceMatrix tree_distances(std::span<const Index> parents) {
  const Index count = std::ssize(parents);
  std::vector<Index> order;  // in which each token follows its parent
  std::vector<std::vector<Index>> children(count);
  for (Index t = 0; t < count; ++t) {
    detail::require(parents[t] >= -1 && parents[t] < count, "tree_distances: the parent of token ", t, " is ",
                    parents[t], ", but there are ", count, " tokens");
    (parents[t] < 0 ? order : children[parents[t]]).push_back(t);
  }
  detail::require(count == 0 || order.size() == 1, "tree_distances: ", order.size(),
                  " tokens have the parent -1, but a tree has one root");

  DistanceMatrix distances(count, std::vector<Index>(count));
  for (std::size_t i = 0; i < order.size(); ++i) {
    const Index t = order[i];
    for (const Index s : std::span(order).first(i)) distances[t][s] = distances[s][t] = distances[parents[t]][s] + 1;
    order.insert(order.end(), children[t].begin(), children[t].end());
  }
  detail::require(std::ssize(order) == count, "tree_distances: the parents form a cycle, so ",
                  count - std::ssize(order), " tokens do not lead to the root");
  return distances;
}

/// The distances between a source's tokens, each of which takes its word's row and column. `before` and `after` count
/// tokens of no word at either end, such as the end token. They lie at distance 1 from every other.
inline DistanceMatrix token_distances(const SourceTree& tree, Index before = 0, Index after = 0) {
  const DistanceMatrix words = tree_distances(tree.parents);
  const Index last = std::ssize(words) - 1;
  for (const Index word : tree.words) {
    detail::require(word >= 0 && word <= last, "token_distances: a token is of word ", word, ", but the tree has ",
                    last + 1, " words");
  }
  const Index count = before + std::ssize(tree.words) + after;
  DistanceMatrix distances(count, std::vector<Index>(count, 1));
  for (Index t = 0; t < count; ++t) distances[t][t] = 0;
  const Index reach = tree.neighbours ? 1 : 0;
  for (Index t = before; const Index from : tree.words) {
    const auto& left = words[std::max<Index>(from - reach, 0)];
    const auto& right = words[std::min(from + reach, last)];
    for (Index s = before; const Index to : tree.words) {
      distances[t][s++] = std::min({left[to], words[from][to], right[to]});
    }
    ++t;
  }
  return distances;
}

/// One matrix for each sentence of a batch. Immutable, and cheap to copy.
template <Backend B = Cpu<float>>
class Distances {
 public:
  /// None at all.
  Distances() = default;

  Distances(const std::vector<DistanceMatrix>& matrices) {
    std::vector<Index> heights;
    std::vector<Index> widths;
    for (const DistanceMatrix& matrix : matrices) {
      widths.push_back(checked_width(matrix, std::ssize(heights)));
      heights.push_back(std::ssize(matrix));
    }
    queries_ = heights;
    keys_ = widths;
    const Index height = queries_.longest();
    const Index width = keys_.longest();
    padded_ = Tensor<B>::generate({queries_.count(), 1, height, width}, [&](Index n) {
      const Index i = n / width / height;
      const Index t = n / width % height;
      const Index s = n % width;
      return t < heights[i] && s < widths[i] ? matrices[i][t][s] : 0;
    });
  }

  /// [sentences, 1, queries, keys], sized for the longest sentence.
  const Tensor<B>& padded() const {
    detail::require(padded_.defined(), "distances: a mask reads them, but Flow::distances is not set");
    return padded_;
  }

  /// The same, if each matrix fits its sentence.
  const Tensor<B>& over(const Sequences& queries, const Sequences& keys) const {
    const Tensor<B>& all = padded();
    detail::require(queries_.count() == queries.count() && keys_.count() == keys.count(),
                    "distances: ", queries_.count(), " matrices for ", queries.count(), " sequences");
    for (Index i = 0; i < queries.count(); ++i) {
      const bool fits =
          queries_.length(i) == queries.length(i) && (queries.length(i) == 0 || keys_.length(i) == keys.length(i));
      detail::require(fits, "distances: matrix ", i, " is ", queries_.length(i), " x ", keys_.length(i),
                      ", but its sequence has ", queries.length(i), " queries and ", keys.length(i), " keys");
    }
    return all;
  }

 private:
  static Index checked_width(const DistanceMatrix& matrix, Index sentence) {
    for (std::size_t t = 0; t < matrix.size(); ++t) {
      detail::require(matrix[t].size() == matrix[0].size(), "Distances: row ", t, " of matrix ", sentence, " has ",
                      matrix[t].size(), " entries, but row 0 has ", matrix[0].size());
      detail::require(std::ranges::none_of(matrix[t], [](Index distance) { return distance < 0; }), "Distances: row ",
                      t, " of matrix ", sentence, " has a negative entry; give unconnected tokens a large distance");
    }
    return matrix.empty() ? 0 : std::ssize(matrix[0]);
  }

  Sequences queries_;
  Sequences keys_;
  Tensor<B> padded_;
};

}  // namespace maskattn

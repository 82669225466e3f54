// Finds the keys that a text starts with.
#pragma once

#include <algorithm>
#include <array>
#include <queue>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace maskattn::detail {

class Trie {
 public:
  using Entry = std::pair<std::string_view, int>;

  /// The values are from 0 up. Of two with the same key, the greater counts.
  explicit Trie(std::vector<Entry> entries = {}) {
    std::ranges::sort(entries);
    struct Range {
      std::size_t begin, end, depth;  ///< The entries below a node, and the bytes that they share.
    };
    std::queue<Range> waiting;
    for (waiting.push({0, entries.size(), 0}); !waiting.empty(); waiting.pop()) {
      const Range range = waiting.front();
      nodes_.push_back({.first_child = static_cast<int>(labels_.size())});
      std::size_t i = range.begin;
      for (; i < range.end && entries[i].first.size() == range.depth; ++i) nodes_.back().value = entries[i].second;
      while (i < range.end) {
        const std::size_t first = i;
        labels_ += entries[i].first[range.depth];
        while (i < range.end && entries[i].first[range.depth] == labels_.back()) ++i;
        waiting.push({first, i, range.depth + 1});
      }
    }
    nodes_.push_back({.first_child = static_cast<int>(labels_.size())});
    nodes_.shrink_to_fit();
    for (int child = 1; child < nodes_[1].first_child; ++child) {
      first_[static_cast<unsigned char>(labels_[child])] = child;
    }
  }

  /// Calls `found(size, value)` for each key that is not empty and begins `text`, the shortest first.
  template <class Found>
  void for_each_prefix(std::string_view text, const Found& found) const {
    if (text.empty()) return;
    int node = first_[static_cast<unsigned char>(text.front())];
    for (std::size_t size = 1; node != none; ++size) {
      if (nodes_[node].value >= 0) found(size, nodes_[node].value);
      node = size < text.size() ? child_of(node, text[size]) : none;
    }
  }

 private:
  static constexpr int none = 0;  ///< The root, which is no child.

  struct Node {
    int first_child = 0;  ///< Its children end where those of the next node begin.
    int value = -1;
  };

  int child_of(int node, char byte) const {
    const std::string_view labels(labels_.data(), nodes_[node + 1].first_child);
    const std::size_t child = labels.find(byte, nodes_[node].first_child);
    return child == std::string_view::npos ? none : static_cast<int>(child);
  }

  std::array<int, 256> first_{};  ///< By byte, the root's children. Most searches end here.
  std::vector<Node> nodes_;       ///< Breadth first.
  std::string labels_ = {'\0'};   ///< By node, the byte that leads to it.
};

}  // namespace maskattn::detail

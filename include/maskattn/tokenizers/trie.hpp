// Finds the keys that a text starts with.
#pragma once

#include <algorithm>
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
    std::vector<Range> ranges{{0, entries.size(), 0}};
    for (std::size_t node = 0; node < ranges.size(); ++node) {
      const Range range = ranges[node];
      nodes_.push_back({.first_child = static_cast<int>(ranges.size())});
      std::size_t i = range.begin;
      for (; i < range.end && entries[i].first.size() == range.depth; ++i) nodes_.back().value = entries[i].second;
      while (i < range.end) {
        const std::size_t first = i;
        labels_ += entries[i].first[range.depth];
        while (i < range.end && entries[i].first[range.depth] == labels_.back()) ++i;
        ranges.push_back({first, i, range.depth + 1});
      }
    }
    nodes_.push_back({.first_child = static_cast<int>(ranges.size())});
  }

  /// Calls `found(size, value)` for each key that is not empty and begins `text`, the shortest first.
  template <class Found>
  void for_each_prefix(std::string_view text, const Found& found) const {
    for (std::size_t node = 0, size = 0; size < text.size();) {
      const std::size_t end = nodes_[node + 1].first_child;
      node = std::string_view(labels_.data(), end).find(text[size++], nodes_[node].first_child);
      if (node == std::string_view::npos) return;
      if (nodes_[node].value >= 0) found(size, nodes_[node].value);
    }
  }

 private:
  struct Node {
    int first_child = 0;  ///< Its children end where those of the next node begin.
    int value = -1;
  };

  std::vector<Node> nodes_;      ///< Breadth first.
  std::string labels_ = {'\0'};  ///< By node, the byte that leads to it.
};

}  // namespace maskattn::detail

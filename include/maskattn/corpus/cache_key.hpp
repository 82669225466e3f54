// A hash of all that a cached file depends on, to name it by.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iomanip>
#include <string>
#include <string_view>

#include "maskattn/core/random.hpp"
#include "maskattn/text/parallel_text.hpp"

namespace maskattn::detail {

class CacheKey {
 public:
  template <class... Parts>
  CacheKey& add(const Parts&... parts) {
    (fold(parts), ...);
    return *this;
  }

  /// What the examples and the warnings depend on, but not the files' names or how they were saved.
  void add_text(const ParallelText& part) {
    for (std::size_t i = 0; i < part.sources.size(); ++i) add(part.sources[i], part.source_line(i));
    for (const std::string& target : part.targets) add(target);
    for (const DependencyTree& tree : part.source_trees) {
      for (const DependencyWord& word : tree.words) add(word.form, word.parent);
    }
    for (std::size_t i = 0; i < part.target_trees.trees.size(); ++i) {
      add(concat(part.target_trees.trees[i]), part.target_line(i));
    }
  }

  std::string text() const { return concat(std::hex, std::setfill('0'), std::setw(16), hash_.bits()); }

 private:
  /// An experiment stores keys, so they must not depend on the standard library, as `std::hash` does.
  void fold(std::string_view text) {
    hash_ = hash_.fold(text.size());
    for (std::size_t first = 0; first < text.size(); first += sizeof(std::uint64_t)) {
      std::uint64_t word = 0;
      std::memcpy(&word, &text[first], std::min(sizeof word, text.size() - first));
      hash_ = hash_.fold(word);
    }
  }
  void fold(std::int64_t number) { hash_ = hash_.fold(static_cast<std::uint64_t>(number)); }

  Rng hash_;
};

}  // namespace maskattn::detail

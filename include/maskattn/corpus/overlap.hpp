// Counts the validation pairs that are also in the training data.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <unordered_map>

#include "maskattn/text/parallel_text.hpp"

namespace maskattn::detail {

class CorpusOverlap {
 public:
  void add_validation(const ParallelText& part) {
    for (std::size_t i = 0; i < part.sources.size(); ++i, ++pairs_) {
      if (!is_blank(part.sources[i])) unseen_.emplace(key_of(part, i), part.source_line(i));
    }
    name_ = part.source_name;
  }

  /// After all the validation data.
  void add_training(const ParallelText& part) {
    for (std::size_t i = 0; i < part.sources.size() && !unseen_.empty(); ++i) {
      const auto [first, last] = unseen_.equal_range(key_of(part, i));
      for (auto each = first; each != last; ++each) {
        first_line_ = shared_++ == 0 ? each->second : std::min(first_line_, each->second);
      }
      unseen_.erase(first, last);
    }
  }

  /// Empty if they share nothing.
  std::string note() const {
    if (shared_ == 0) return {};
    return concat(name_, ':', first_line_, ": is also in the training data (", shared_, " of ", pairs_,
                  " in all), so validation will look better than the model is");
  }

 private:
  static std::size_t key_of(const ParallelText& part, std::size_t i) {
    const std::hash<std::string> hash;
    return hash(part.sources[i]) + (i < part.targets.size() ? 31 * hash(part.targets[i]) : 0);
  }

  std::unordered_multimap<std::size_t, std::int64_t> unseen_;  ///< The lines of validation pairs, by their hashes.
  std::string name_;
  std::int64_t pairs_ = 0;
  std::int64_t shared_ = 0;
  std::int64_t first_line_ = 0;
};

}  // namespace maskattn::detail

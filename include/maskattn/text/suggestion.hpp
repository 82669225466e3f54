// Finds the name that a mistyped word was meant to be.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace maskattn::detail {

/// The fewest insertions, deletions, replacements and swaps of neighbours that turn one word into the other.
inline std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> before_last(b.size() + 1);
  std::vector<std::size_t> last(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    before_last = std::exchange(last, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], before_last[j - 2] + 1);
    }
  }
  return row.back();
}

/// The nearest of those that differ from the word in at most a third of its letters, or that begin with it, or that it
/// begins with. Empty if there is none.
inline std::string nearest_name(std::string_view word, const std::vector<std::string>& known) {
  std::string nearest;
  std::size_t least = std::string::npos;
  for (const std::string& name : known) {
    const std::size_t distance = edit_distance(word.substr(0, 64), name);
    const bool shares_start =
        std::min(word.size(), name.size()) >= 3 && (name.starts_with(word) || word.starts_with(name));
    if (distance >= least || (distance > std::max<std::size_t>(1, word.size() / 3) && !shares_start)) continue;
    least = distance;
    nearest = name;
  }
  return nearest;
}

/// Ends a message. Empty for an empty suggestion.
inline std::string did_you_mean(const std::string& suggestion) {
  return suggestion.empty() ? "" : ". Did you mean " + suggestion + '?';
}

}  // namespace maskattn::detail

// Counts the n-grams that texts share. A text is a string of symbols: code points, or numbers that stand for words.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace maskattn::detail {

/// Assigns ids from 0 to words as they occur. Texts are comparable only if the same object encoded them.
class WordSymbols {
 public:
  template <class Word>
  std::u32string encode(const std::vector<Word>& words) {
    std::u32string text;
    for (const Word& word : words) {
      text += symbols_.try_emplace(std::string(word), static_cast<char32_t>(symbols_.size())).first->second;
    }
    return text;
  }

 private:
  std::unordered_map<std::string, char32_t> symbols_;
};

/// The n-grams of one text for every n up to `orders`, as a suffix array truncated to that depth. Sorting the longest
/// n-grams also sorts their prefixes, so one array serves every n, and matching is a merge.
class Ngrams {
 public:
  Ngrams(std::u32string text, std::size_t orders) : text_(std::move(text)), starts_(text_.size()) {
    std::iota(starts_.begin(), starts_.end(), std::size_t{0});
    std::ranges::sort(starts_, [&](std::size_t a, std::size_t b) { return at(a, orders) < at(b, orders); });
  }

  std::int64_t total(std::size_t n) const {
    return text_.size() < n ? 0 : static_cast<std::int64_t>(text_.size() - n + 1);
  }

  /// The clipped count of matches: each n-gram counts at most as often as it occurs in any single reference.
  std::int64_t matches(std::size_t n, std::span<const Ngrams> references) const {
    // Every reference marks a run of equal n-grams from its front, so together they mark the largest of their counts.
    std::vector<char> marked(starts_.size());
    for (const Ngrams& reference : references) {
      for (std::size_t i = 0, j = 0; i < starts_.size() && j < reference.starts_.size();) {
        const std::u32string_view ngram = at(starts_[i], n);
        const int order = ngram.compare(reference.at(reference.starts_[j], n));
        if (order == 0 && ngram.size() == n) marked[i] = 1;
        if (order <= 0) ++i;
        if (order >= 0) ++j;
      }
    }
    return std::ranges::count(marked, 1);
  }

  std::int64_t matches(std::size_t n, const Ngrams& reference) const { return matches(n, std::span(&reference, 1)); }

 private:
  /// Shorter than n near the end of the text.
  std::u32string_view at(std::size_t start, std::size_t n) const { return std::u32string_view(text_).substr(start, n); }

  std::u32string text_;
  std::vector<std::size_t> starts_;
};

}  // namespace maskattn::detail

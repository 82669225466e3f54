// Runs of tokens that an output must not complete: banned ones, and n-grams that a text has already.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "maskattn/core/tokens.hpp"

namespace maskattn::detail {

inline bool ends_with_run(std::span<const Token> text, std::span<const Token> run) {
  return run.size() <= text.size() && std::ranges::equal(text.last(run.size()), run);
}

/// Adds each token that, after `history`, would complete an n-gram of `text`. An n of 0 adds none.
inline void add_ngram_ends(Tokens& found, std::span<const Token> history, std::span<const Token> text, Index n) {
  for (Index t = 0; n > 0 && t + n <= std::ssize(text); ++t) {
    if (ends_with_run(history, text.subspan(t, n - 1))) found.push_back(text[t + n - 1]);
  }
}

/// Adds `more` to `sorted`, which stays in order and holds each token once.
inline void merge_tokens(Tokens& sorted, Tokens more) {
  if (!std::ranges::is_sorted(more)) std::ranges::sort(more);
  const auto middle = sorted.insert(sorted.end(), more.begin(), more.end());
  std::ranges::inplace_merge(sorted, middle);
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
}

/// Banned runs, indexed by all but their last token, so that a step looks only at those that the output has begun.
class BannedRuns {
 public:
  explicit BannedRuns(std::span<const Tokens> runs) {
    for (const Tokens& run : runs) {
      last_tokens_[Tokens(run.begin(), run.end() - 1)].push_back(run.back());
      longest_head_ = std::max<Index>(longest_head_, std::ssize(run) - 1);
    }
    for (auto& entry : last_tokens_) std::ranges::sort(entry.second);
  }

  /// The tokens that would complete a run after `history`, in order.
  Tokens after(std::span<const Token> history) const {
    Tokens banned;
    for (Index length = 0; length <= longest_head_ && length <= std::ssize(history); ++length) {
      const auto found = last_tokens_.find(Tokens(history.end() - length, history.end()));
      if (found != last_tokens_.end()) merge_tokens(banned, found->second);
    }
    return banned;
  }

 private:
  std::map<Tokens, Tokens> last_tokens_;
  Index longest_head_ = 0;
};

}  // namespace maskattn::detail

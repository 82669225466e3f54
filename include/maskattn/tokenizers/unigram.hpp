// Cuts a word into its likeliest pieces under a unigram model (Kudo 2018), by the Viterbi algorithm.
#pragma once

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/tokenizers/tokenizer.hpp"
#include "maskattn/tokenizers/trie.hpp"

namespace maskattn::detail {

class Unigram {
 public:
  /// `scores` are the log-probabilities by id, and are not empty.
  Unigram(Trie pieces, std::vector<double> scores, Token unknown)
      : pieces_(std::move(pieces)),
        scores_(std::move(scores)),
        unknown_(unknown),
        unknown_score_(std::ranges::min(scores_) - 10) {}

  /// A run of characters that have no pieces becomes one unknown token.
  void operator()(std::string_view word, TextSide /*side*/, Tokens& tokens) const {
    std::vector<Path> best(word.size() + 1);  // by the byte that it ends before
    for (std::size_t next = 0; next < word.size();) {
      const std::size_t start = next;
      next_character(word, next);
      const auto offer = [&](std::size_t size, Token id, double score) {
        Path& path = best[start + size];
        score += best[start].score;
        if (path.last_size == 0 || score > path.score) path = {score, static_cast<int>(size), id};
      };
      bool is_known = false;
      pieces_.for_each_prefix(word.substr(start), [&](std::size_t size, Token id) {
        offer(size, id, scores_[id]);
        is_known = is_known || start + size == next;
      });
      if (!is_known) offer(next - start, unknown_, unknown_score_);
    }
    const Index first = std::ssize(tokens);
    for (std::size_t end = word.size(); end > 0; end -= best[end].last_size) {
      const bool extends_run = best[end].last == unknown_ && std::ssize(tokens) > first && tokens.back() == unknown_;
      if (!extends_run) tokens.push_back(best[end].last);
    }
    std::reverse(tokens.begin() + first, tokens.end());
  }

 private:
  struct Path {
    double score = 0;
    int last_size = 0;
    Token last = 0;
  };

  Trie pieces_;
  std::vector<double> scores_;
  Token unknown_;
  double unknown_score_;
};

}  // namespace maskattn::detail

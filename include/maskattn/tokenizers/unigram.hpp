// Cuts a word into its likeliest pieces under a unigram model (Kudo 2018), by the Viterbi algorithm.
#pragma once

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/text/unicode.hpp"
#include "maskattn/tokenizers/piece_ids.hpp"
#include "maskattn/tokenizers/subwords.hpp"
#include "maskattn/tokenizers/trie.hpp"

namespace maskattn::detail {

class Unigram {
 public:
  /// `scores` are the log-probabilities by id, and are not empty.
  Unigram(Trie pieces, std::vector<double> scores, Token unknown, const BytePieces& bytes)
      : pieces_(std::move(pieces)),
        scores_(std::move(scores)),
        bytes_(bytes),
        unknown_(unknown),
        unknown_score_(std::ranges::min(scores_) - 10) {}

  /// A run of characters that have no pieces becomes the pieces of its bytes, or else one unknown token.
  void operator()(std::string_view word, TextSide /*side*/, OnPiece found) const {
    std::vector<Path> best = best_paths(word);
    for (std::size_t end = word.size(); end > 0; end -= best[end].last_size) {
      best[end - best[end].last_size].next_end = end;
    }
    for (std::size_t end = 0; end < word.size();) {
      const std::size_t start = std::exchange(end, best[end].next_end);
      const Token id = best[end].last;
      while (id == unknown_ && end < word.size() && best[best[end].next_end].last == unknown_) end = best[end].next_end;
      if (id == unknown_ && bytes_.spell(word.substr(start, end - start))) {
        for (std::size_t at = start; at < end; ++at) found(bytes_[word[at]], start, end);
      } else {
        found(id, start, end);
      }
    }
  }

 private:
  struct Path {
    double score = 0;
    int last_size = 0;
    Token last = 0;
    std::size_t next_end = 0;  ///< If the best path through the whole word continues this one.
  };

  /// By the byte that each ends before.
  std::vector<Path> best_paths(std::string_view word) const {
    std::vector<Path> best(word.size() + 1);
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
    return best;
  }

  Trie pieces_;
  std::vector<double> scores_;
  BytePieces bytes_;
  Token unknown_;
  double unknown_score_;
};

}  // namespace maskattn::detail

// Subword regularisation, similar to BPE-dropout: randomly splits tokens, so that a model learns what they are made of.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "maskattn/core/random.hpp"
#include "maskattn/tokenizers/vocabulary.hpp"

namespace maskattn {

/// With probability `rate`, a token is replaced by two that spell the same text, recursively. This needs neither the
/// text nor a list of merges, so it works with every vocabulary. The `Rng` determines the result.
class SubwordDropout {
 public:
  /// The most tokens that each side may grow to. One that is longer already stays as it is.
  struct Limits {
    Index source;
    Index target;
  };

  SubwordDropout(const Vocabulary& vocabulary, double rate, const Limits& limits)
      : rate_(rate), limits_(limits), halves_(vocabulary.size()) {
    detail::require(rate >= 0 && rate <= 1, "SubwordDropout: the rate is ", rate, ", but must be from 0 to 1");
    const detail::VocabularyModel& tokenizer = detail::Access::state(vocabulary);
    std::unordered_map<std::string, Token> ids;
    for (Token id = 0; id < vocabulary.size(); ++id) ids.emplace(tokenizer.piece(id), id);
    for (const auto& [piece, id] : ids) {
      if (tokenizer.decode(Tokens{id}).empty() || id == vocabulary.unknown()) continue;  // a special token
      const std::string twice = tokenizer.decode(Tokens{id, id});  // which shows whether a space goes before it
      for (std::size_t cut = 1; cut < piece.size(); ++cut) {
        const auto left = ids.find(piece.substr(0, cut));
        const auto right = ids.find(piece.substr(cut));
        if (left == ids.end() || right == ids.end()) continue;
        const Tokens parts{left->second, right->second, left->second, right->second};
        if (tokenizer.decode(parts) == twice) halves_[id].emplace_back(parts[0], parts[1]);
      }
    }
  }

  /// The parts of a token belong to its word in the source's tree.
  void operator()(Example& example, const Rng& rng) const {
    split(example.source, example.tree.words, limits_.source, rng.fold("source"));
    std::vector<Index> no_words;
    split(example.target, no_words, limits_.target, rng.fold("target"));
  }

 private:
  void split(Tokens& tokens, std::vector<Index>& words, Index limit, const Rng& rng) const {
    std::uint64_t draws = 0;
    for (Index i = 0; i < std::ssize(tokens) && std::ssize(tokens) < limit;) {
      detail::require(tokens[i] >= 0 && tokens[i] < std::ssize(halves_), "SubwordDropout: token id ", tokens[i],
                      " is outside the vocabulary of ", halves_.size());
      const auto& choices = halves_[tokens[i]];
      if (choices.empty() || rng.uniform(draws++) >= rate_) {
        ++i;
        continue;
      }
      const auto [left, right] = choices[rng.bits(draws++) % choices.size()];
      tokens[i] = right;
      tokens.insert(tokens.begin() + i, left);
      if (i < std::ssize(words)) words.insert(words.begin() + i, words[i]);
    }
  }

  double rate_;
  Limits limits_;
  std::vector<std::vector<std::pair<Token, Token>>> halves_;  ///< By token.
};

}  // namespace maskattn

// The grammar of bracket sequences, under which every output is one tree over a given number of words.
#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <utility>

#include "maskattn/decode/request.hpp"

namespace maskattn {

/// For outputs such as `(S (NP XX )NP (VP XX )VP )S`. Copies share their tables.
class TreeGrammar {
 public:
  struct Bracket {
    Token open;
    Token close;
  };

  /// Each of the `leaves` stands for one word.
  TreeGrammar(std::span<const Bracket> brackets, Tokens leaves) {
    detail::require(!brackets.empty() && !leaves.empty(),
                    "TreeGrammar: a tree needs a bracket and a leaf, but there are ", brackets.size(), " and ",
                    leaves.size());
    auto symbols = std::make_shared<Symbols>();
    for (const Bracket& bracket : brackets) {
      symbols->opens.push_back(bracket.open);
      symbols->closes[bracket.open] = bracket.close;
    }
    symbols->leaves = std::move(leaves);
    symbols_ = std::move(symbols);
  }

  /// The least `max_length` that such a tree fits in: a root, the words and the end token.
  static Index shortest(Index words) { return words + 3; }

  /// No constituent is empty, and none opens that could not close within the length limit.
  Grammar over(Index words) const {
    detail::require(words > 0, "TreeGrammar: a tree needs a word, but there are ", words);
    return [symbols = symbols_, words](std::span<const Token> output, Index tokens_left) {
      return symbols->after(output, words, tokens_left);
    };
  }

 private:
  struct Symbols {
    Tokens opens;
    std::unordered_map<Token, Token> closes;
    Tokens leaves;

    Tokens after(std::span<const Token> output, Index words_left, Index tokens_left) const {
      Tokens pending;  // the closing brackets that are due
      for (const Token token : output) {
        if (const auto bracket = closes.find(token); bracket != closes.end()) {
          pending.push_back(bracket->second);
        } else if (!pending.empty() && token == pending.back()) {
          pending.pop_back();
        } else {
          --words_left;
        }
      }
      if (pending.empty() && !output.empty()) return {token::end};

      const bool may_open = words_left > 0 && words_left + std::ssize(pending) + 2 <= tokens_left;
      if (output.empty()) {
        detail::require(may_open, "TreeGrammar: a tree over ", words_left, " words needs a max_length of ",
                        shortest(words_left), ", not ", tokens_left + 1);
        return opens;
      }
      Tokens next = may_open ? opens : Tokens();
      if (words_left > 0) next.insert(next.end(), leaves.begin(), leaves.end());
      if (!closes.contains(output.back()) && (pending.size() > 1 || words_left == 0)) next.push_back(pending.back());
      return next;
    }
  };

  std::shared_ptr<const Symbols> symbols_;
};

}  // namespace maskattn

// A parser's trees as token ids and back, and the grammar that keeps its search to trees.
#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/corpus/query.hpp"
#include "maskattn/decode/options.hpp"
#include "maskattn/decode/tree_grammar.hpp"
#include "maskattn/tokenizers/vocabulary.hpp"

namespace maskattn::detail {

/// Only a parser's vocabulary has symbols.
inline bool is_for_trees(const Vocabulary& vocabulary) { return !vocabulary.symbols().empty(); }

/// The grammar alone decides what a parser may write.
inline void check_for_parser(const SearchOptions& search) {
  require(search.min_length <= 1 && search.no_repeat == 0, "this is a parser, so it takes no min_length or no_repeat");
}

/// Adds the symbols that a parser of these trees writes.
inline void add_tree_symbols(std::set<std::string>& all, const Treebank& bank, const TextOptions& options) {
  for (const Tree& tree : bank.trees) {
    for (std::string& symbol : linearize(simplified(tree), {options.tags})) all.insert(std::move(symbol));
  }
}

/// Nothing if the tree has a label that the vocabulary lacks.
inline std::optional<Tokens> tokens_of_tree(const Tree& tree, const Vocabulary& vocabulary,
                                            const TextOptions& options) {
  Tokens tokens;
  for (const std::string& symbol : linearize(simplified(tree), {options.tags})) {
    const auto found = vocabulary.symbols().find(symbol);
    if (found == vocabulary.symbols().end()) return std::nullopt;
    tokens.push_back(found->second);
  }
  return tokens;
}

class TreeCodec {
 public:
  explicit TreeCodec(Vocabulary vocabulary) : vocabulary_(std::move(vocabulary)), grammar_(grammar_of(vocabulary_)) {}

  /// Lets the output be only a tree over so many words.
  void constrain(Request& request, Index words, Index max_length, Index max_positions) const {
    if (words == 0) return request.source.clear();
    if (request.source.empty()) request.source = {token::unknown};
    const Index wanted = max_length > 0 ? std::max(max_length, TreeGrammar::shortest(words)) : 6 * words + 20;
    // Deep enough for any sentence, yet sure to be read back.
    request.max_length = std::min({wanted, max_positions, 2 * static_cast<Index>(max_tree_depth)});
    request.grammar = grammar_.over(std::min(words, request.max_length - TreeGrammar::shortest(0)));
  }

  /// Words that the output had no room for hang from the root.
  Tree tree(const Tokens& output, const std::vector<std::string>& words) const {
    std::vector<std::string> symbols;
    for (const Token id : output) symbols.push_back(vocabulary_.symbol(id));
    if (symbols.empty()) return {};
    symbols.insert(symbols.end() - 1, words.size() - std::ranges::count_if(symbols, is_leaf), std::string(no_tag));
    return delinearize(symbols, words);
  }

 private:
  static bool is_leaf(const std::string& symbol) { return !symbol.starts_with('(') && !symbol.starts_with(')'); }

  static TreeGrammar grammar_of(const Vocabulary& vocabulary) {
    std::vector<TreeGrammar::Bracket> brackets;
    Tokens leaves;
    for (const auto& [symbol, id] : vocabulary.symbols()) {
      const auto close = vocabulary.symbols().find(')' + symbol.substr(1));
      if (symbol.starts_with('(') && close != vocabulary.symbols().end()) brackets.push_back({id, close->second});
      if (is_leaf(symbol)) leaves.push_back(id);
    }
    return {brackets, std::move(leaves)};
  }

  Vocabulary vocabulary_;
  TreeGrammar grammar_;
};

}  // namespace maskattn::detail

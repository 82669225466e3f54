// Trees as sequences of symbols, so that parsing becomes translation.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/text/trees.hpp"

namespace maskattn {

struct LinearizeOptions {
  bool tags = false;  ///< Whether a word stands as its tag, rather than as XX.
};

namespace detail {

/// NP for NP-SBJ-1 or NP=2. A label such as -LRB- stays whole.
inline std::string bare_label(const std::string& label) {
  return label.starts_with('-') ? label : label.substr(0, label.find_first_of("-=", 1));
}

inline void append_symbols(const Tree& tree, std::string_view label, LinearizeOptions options,
                           std::vector<std::string>& symbols) {
  if (tree.is_leaf()) {
    symbols.push_back(tree_token(options.tags ? tree.label : no_tag));
    return;
  }
  symbols.push_back('(' + tree_token(label));
  for (const Tree& child : tree.children) append_symbols(child, child.label, options, symbols);
  symbols.push_back(')' + tree_token(label));
}

}  // namespace detail

/// The tree as parsers learn it: without function tags and indices, -NONE- leaves, and constituents of those alone.
inline Tree simplified(const Tree& tree) {
  if (tree.label == "-NONE-") return {};
  Tree result{.label = detail::bare_label(tree.label), .word = tree.word};
  for (const Tree& child : tree.children) {
    if (Tree kept = simplified(child); !kept.empty()) result.children.push_back(std::move(kept));
  }
  if (result.empty()) return {};
  return result;
}

/// The brackets of a tree without its words. Only an opening symbol starts with "(", and only a closing one with ")".
/// An unlabelled root becomes ROOT.
///
///     Birds sing .    (S (NP XX )NP (VP XX )VP XX )S
inline std::vector<std::string> linearize(const Tree& tree, LinearizeOptions options = {}) {
  std::vector<std::string> symbols;
  if (!tree.empty()) detail::append_symbols(tree, tree.label.empty() ? "ROOT" : tree.label, options, symbols);
  return symbols;
}

/// The inverse of `linearize`. Throws an Error unless the symbols form one tree with a leaf for each word.
inline Tree delinearize(const std::vector<std::string>& symbols, const std::vector<std::string>& words) {
  std::vector<Tree> open;
  Tree root;
  std::size_t leaves = 0;
  const auto attach = [&](Tree tree) {
    Tree& slot = open.empty() ? root : open.back().children.emplace_back();
    slot = std::move(tree);
  };

  for (std::size_t i = 0; i < symbols.size(); ++i) {
    const std::string& symbol = symbols[i];
    const auto check = [&](bool condition, const auto&... cause) {
      detail::require(condition, "delinearize: symbol ", i, ", \"", symbol, "\", ", cause...);
    };
    check(root.empty(), "comes after the end of the tree");
    check(!symbol.empty() && symbol != "(", "has no label");
    if (symbol.starts_with('(')) {
      check(open.size() + 1 < max_tree_depth, "nests the tree more than ", max_tree_depth, " deep");
      open.push_back({.label = symbol.substr(1)});
    } else if (symbol.starts_with(')')) {
      check(!open.empty(), "has nothing to close");
      Tree tree = std::move(open.back());
      open.pop_back();
      check(symbol.substr(1) == tree.label, "does not close (", tree.label);
      check(!tree.empty(), "closes a constituent of no words");
      attach(std::move(tree));
    } else {
      check(leaves < words.size(), "is a leaf too many; the word count is ", words.size());
      check(!words[leaves].empty(), "stands for an empty word");
      attach({.label = symbol, .word = words[leaves++]});
    }
  }
  if (!open.empty()) detail::fail("delinearize: (", open.back().label, " is never closed");
  detail::require(leaves == words.size(), "delinearize: the tree covers ", leaves, " of ", words.size(), " words");
  return root;
}

}  // namespace maskattn

// Constituency trees, and the bracket notation of the Penn Treebank.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <limits>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/text/lines.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn {

/// A leaf is a tag with its word, and a constituent is a label with its children. `Tree{}` is the tree of no words.
///
///     (S (NP (NNS Birds)) (VP (VBP sing)) (. .))
struct Tree {
  std::string label{};
  std::string word{};
  std::vector<Tree> children{};

  bool is_leaf() const { return !word.empty(); }
  bool empty() const { return word.empty() && children.empty(); }
  bool operator==(const Tree&) const = default;
};

/// The most brackets that may be open at once. Deeper input is refused, so that trees can be walked recursively.
inline constexpr std::size_t max_tree_depth = 1000;

struct Treebank {
  std::string name{};  ///< For messages.
  std::vector<Tree> trees{};
  std::vector<std::int64_t> lines{};  ///< Where each tree starts, counted from 1.
};

namespace detail {

inline constexpr std::string_view no_tag = "XX";

/// A word or label as one token of the notation.
inline std::string tree_token(std::string_view text) {
  std::string token;
  for (std::size_t position = 0; position < text.size();) {
    const std::size_t start = position;
    const char32_t character = next_character(text, position);
    if (character == '(' || character == ')') {
      token += character == '(' ? "-LRB-" : "-RRB-";
    } else {
      token += is_space(character) ? "_" : text.substr(start, position - start);
    }
  }
  return token.empty() ? std::string(no_tag) : token;
}

inline void append_words(const Tree& tree, std::vector<std::string>& words) {
  if (tree.is_leaf()) words.push_back(tree.word);
  for (const Tree& child : tree.children) append_words(child, words);
}

inline void write_tree(std::ostream& out, const Tree& tree, std::string_view label) {
  out << '(' << label;
  if (tree.is_leaf()) out << ' ' << tree_token(tree.word);
  for (const Tree& child : tree.children) write_tree(out << ' ', child, tree_token(child.label));
  out << ')';
}

/// Builds trees from lines of brackets. A tree may span lines, and a line may hold several.
class BracketParser {
 public:
  explicit BracketParser(std::string name) : bank_{.name = std::move(name)} {}

  void add_line(std::string_view line) {
    ++line_;
    if (open_.empty() && is_blank(line)) return;
    for (std::string_view rest : detail::split_words(line)) {
      while (!rest.empty()) {
        const std::string_view token = rest.substr(0, std::max<std::size_t>(rest.find_first_of("()"), 1));
        rest.remove_prefix(token.size());
        if (token == "(") {
          open();
        } else if (token == ")") {
          close();
        } else {
          add_text(token);
        }
      }
    }
  }

  /// For the end of the input.
  void check_closed() const {
    if (open_.empty()) return;
    fail(bank_.name, ':', bank_.lines.back(), ": the tree that starts here lacks ", open_.size(), " closing bracket",
         open_.size() == 1 ? "" : "s");
  }

  /// The trees that are complete, and not taken yet.
  std::size_t size() const { return bank_.trees.size(); }

  Treebank take(std::size_t most) {
    const auto first = [count = std::min(most, size())]<class T>(std::vector<T>& all) {
      const auto end = all.begin() + static_cast<std::ptrdiff_t>(count);
      std::vector<T> part(std::make_move_iterator(all.begin()), std::make_move_iterator(end));
      all.erase(all.begin(), end);
      return part;
    };
    return {bank_.name, first(bank_.trees), first(bank_.lines)};
  }

 private:
  void open() {
    check(open_.size() < max_tree_depth, "brackets nest more than ", max_tree_depth, " deep");
    if (open_.empty()) {
      bank_.lines.push_back(line_);
    } else {
      const Tree& parent = open_.back();
      check(!parent.is_leaf(), "a bracket opens after the word \"", parent.word, "\", where one should close");
      check(!parent.label.empty() || open_.size() == 1, "a bracket inside a tree has no label");
    }
    open_.emplace_back();
  }

  void close() {
    check(!open_.empty(), "a closing bracket has nothing to close");
    Tree tree = std::move(open_.back());
    check(!tree.empty(), "\"(", tree.label, ")\" is empty; a leaf is a tag and a word, as in (NN owl)");
    open_.pop_back();
    std::vector<Tree>& siblings = open_.empty() ? bank_.trees : open_.back().children;
    siblings.push_back(std::move(tree));
  }

  void add_text(std::string_view text) {
    check(!open_.empty(), '"', text, "\" is outside any bracket; a tree looks like (NP (DT an) (NN owl))");
    Tree& tree = open_.back();
    check(tree.empty(), "the word \"", text, "\" needs a tag and brackets of its own, as in (NN owl)");
    std::string& field = tree.label.empty() ? tree.label : tree.word;
    field = text;
  }

  /// A bracket that was left open shows only on a later line, so the message gives the tree's start as well.
  template <class... Parts>
  void check(bool condition, const Parts&... cause) const {
    if (condition) return;
    const bool spans_lines = !open_.empty() && bank_.lines.back() < line_;
    fail(bank_.name, ':', line_, ": ", cause...,
         spans_lines ? concat(". The tree has been open since line ", bank_.lines.back()) : "");
  }

  Treebank bank_;
  std::vector<Tree> open_;
  std::int64_t line_ = 0;
};

/// Reads the trees of a file, some at a time.
class TreeReader {
 public:
  TreeReader(const std::filesystem::path& path, const ReadOptions& options)
      : lines_(path, options), parser_(lines_.name()) {}

  /// Fewer than `count` only at the end.
  Treebank next(std::size_t count) {
    while (parser_.size() < count) {
      const auto line = lines_.next();
      if (!line) {
        parser_.check_closed();
        break;
      }
      parser_.add_line(*line);
    }
    return parser_.take(count);
  }

 private:
  LineReader lines_;
  BracketParser parser_;
};

}  // namespace detail

inline std::vector<std::string> words_of(const Tree& tree) {
  std::vector<std::string> words;
  detail::append_words(tree, words);
  return words;
}

/// Writes one line, without its ending; for the empty tree, nothing. So that it reads back over as many words, round
/// brackets in a word or label become -LRB- and -RRB-, white space becomes _, and a missing inner label becomes XX.
inline std::ostream& operator<<(std::ostream& out, const Tree& tree) {
  const bool unlabelled_root = tree.label.empty() && !tree.is_leaf();
  if (!tree.empty()) detail::write_tree(out, tree, unlabelled_root ? "" : detail::tree_token(tree.label));
  return out;
}

/// The one tree in `text`, or the empty tree if that is blank.
inline Tree parse_tree(std::string_view text) {
  detail::BracketParser parser("parse_tree");
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    parser.add_line(text.substr(start, end - start));
    start = end + 1;
  }
  parser.check_closed();
  detail::require(parser.size() <= 1, "parse_tree: the text holds ", parser.size(), " trees, not one");
  Treebank bank = parser.take(1);
  return bank.trees.empty() ? Tree{} : std::move(bank.trees.front());
}

/// Every tree of a file, by the rules of `LineReader`. Trees may span lines, and blank lines are passed over.
/// The unlabelled outer bracket of the Penn Treebank is kept, as a root with an empty label.
inline Treebank read_trees(const std::filesystem::path& path, const ReadOptions& options = {}) {
  return detail::TreeReader(path, options).next(std::numeric_limits<std::size_t>::max());
}

}  // namespace maskattn

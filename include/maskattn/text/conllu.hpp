// Dependency trees, read from CoNLL-U, the format of Universal Dependencies.
#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/core/shape.hpp"
#include "maskattn/text/lines.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn {

/// The strings are as in the file, where "_" means unset. A form or lemma may hold spaces.
struct DependencyWord {
  std::string form{};
  std::string lemma{};
  std::string upos{};
  std::string xpos{};
  std::string features{};
  std::string relation{};
  Index parent = -1;  ///< Counted from 0; -1 for the root.

  bool operator==(const DependencyWord&) const = default;
};

struct DependencyTree {
  std::vector<DependencyWord> words{};
  std::vector<std::string> comments{};  ///< Whole lines, with their "#".
  std::int64_t line = 0;                ///< Of the first word, counted from 1.

  /// As `tree_distances` takes them.
  std::vector<Index> parents() const {
    std::vector<Index> all;
    all.reserve(words.size());
    for (const DependencyWord& word : words) all.push_back(word.parent);
    return all;
  }
};

namespace detail {

inline std::optional<Index> word_number(std::string_view text) {
  Index number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 0) return std::nullopt;
  return number;
}

/// An ID such as 3-4 or 3.1. Neither is part of the tree.
inline bool is_range_or_empty_node(std::string_view id) {
  const std::size_t mark = id.find_first_of("-.");
  return mark != std::string_view::npos && word_number(id.substr(0, mark)) && word_number(id.substr(mark + 1));
}

/// A word that is its own ancestor, if there is one. Each word is visited once.
inline std::optional<Index> word_in_cycle(const std::vector<DependencyWord>& words) {
  std::vector<Index> reached_from(words.size(), -1);
  for (Index start = 0; start < std::ssize(words); ++start) {
    Index word = start;
    for (; word >= 0 && reached_from[word] < 0; word = words[word].parent) reached_from[word] = start;
    if (word >= 0 && reached_from[word] == start) return word;
  }
  return std::nullopt;
}

/// Gathers the lines of one sentence, and checks that they form a tree.
class ConlluSentence {
 public:
  explicit ConlluSentence(std::string file) : file_(std::move(file)) {}

  bool has_words() const { return !tree_.words.empty(); }

  /// Takes any line but a blank one.
  void add_line(std::string_view text, std::int64_t line) {
    bytes_ += text.size() + 1;
    if (bytes_ > max_line_bytes) fail_at(line, "the sentence is longer than ", max_line_bytes >> 20U, " MiB");
    if (text.starts_with('#')) {
      tree_.comments.emplace_back(text);
      return;
    }
    std::vector<std::string_view> fields = tab_separated(text);
    while (fields.size() > field_count && is_blank(fields.back())) fields.pop_back();
    if (fields.size() != field_count) fail_at(line, explain_field_count(text, fields.size()));
    if (!is_range_or_empty_node(fields[id])) add_word(fields, line);
  }

  /// Gives the sentence and starts the next.
  DependencyTree take() {
    check_tree();
    tree_.line = lines_.front();
    lines_.clear();
    bytes_ = 0;
    return std::exchange(tree_, {});
  }

 private:
  enum Field : std::uint8_t { id, form, lemma, upos, xpos, feats, head, deprel, deps, misc, field_count };

  void add_word(const std::vector<std::string_view>& fields, std::int64_t line) {
    if (const Index expected = std::ssize(tree_.words) + 1; word_number(fields[id]) != expected) {
      fail_at(line, "the ID is \"", fields[id], "\" where ", expected, " comes next",
              fields[id] == "1" ? ". Sentences need a blank line between them" : "");
    }
    if (is_blank(fields[form])) fail_at(line, "the FORM is empty");
    const std::optional<Index> head_id = word_number(fields[head]);
    if (!head_id) {
      fail_at(line, "the HEAD is \"", fields[head], "\", not a word's ID or 0",
              fields[head] == "_" ? ". Run a dependency parser over the file first" : "");
    }
    tree_.words.push_back({.form = std::string(fields[form]),
                           .lemma = std::string(fields[lemma]),
                           .upos = std::string(fields[upos]),
                           .xpos = std::string(fields[xpos]),
                           .features = std::string(fields[feats]),
                           .relation = std::string(fields[deprel]),
                           .parent = *head_id - 1});
    lines_.push_back(line);
  }

  void check_tree() const {
    const Index count = std::ssize(tree_.words);
    std::optional<Index> root;
    for (Index i = 0; i < count; ++i) {
      const Index parent = tree_.words[i].parent;
      if (parent >= count) {
        fail_at(lines_[i], "the HEAD is ", parent + 1, ", but the sentence ends at word ", count, ", on line ",
                lines_.back(), ". If it should go on, a blank line or the end of the file cuts it short");
      }
      if (parent >= 0) continue;
      if (root) fail_at(lines_[i], "a second root: word ", *root + 1, " has HEAD 0 already");
      root = i;
    }
    if (!root) fail_at(lines_.front(), "the sentence that starts here has no root, a word with HEAD 0");
    if (const auto word = word_in_cycle(tree_.words)) {
      fail_at(lines_[*word], "the heads form a cycle: word ", *word + 1, " depends on itself");
    }
  }

  static std::string explain_field_count(std::string_view text, std::size_t count) {
    if (count > 1) return concat(count, " fields, where CoNLL-U has 10 with a tab between each two");
    const auto words = detail::split_words(text);
    if (words.size() >= field_count && word_number(words[id]) && word_number(words[head])) {
      return "spaces between the fields, where CoNLL-U needs tabs";
    }
    return "no tabs, where CoNLL-U has 10 tab-separated fields for each word. If this is plain text, run a dependency "
           "parser over it first";
  }

  template <class... Parts>
  [[noreturn]] void fail_at(std::int64_t line, const Parts&... cause) const {
    fail(file_, ':', line, ": ", cause...);
  }

  std::string file_;
  DependencyTree tree_;
  std::size_t bytes_ = 0;
  std::vector<std::int64_t> lines_;  ///< Of each word.
};

}  // namespace detail

/// Reads a sentence at a time by the rules of `LineReader`, so pipes work.
///
/// Multiword ranges and empty nodes are passed over, as are the fields DEPS and MISC and spaces round a field. Any run
/// of blank lines ends a sentence, and so does the end of the input.
class ConlluReader {
 public:
  /// The path "-" means standard input.
  explicit ConlluReader(const std::filesystem::path& path, const ReadOptions& options = {})
      : lines_(path, options), sentence_(lines_.name()) {}

  /// The next sentence, or nothing at the end. Waits for the blank line that closes it, and no longer.
  /// Throws an Error that names the line if it is malformed, and then the same on every later call.
  std::optional<DependencyTree> next() {
    while (wants_line()) read_line();
    if (error_) std::rethrow_exception(error_);
    return std::exchange(complete_, std::nullopt);
  }

  /// True only if `next` would give a sentence without waiting or throwing. Filling a batch while this holds never
  /// loses the good sentences before a bad one.
  bool ready() {
    while (wants_line() && lines_.ready()) read_line();
    return complete_.has_value();
  }

  /// The path as given, or "stdin".
  const std::string& name() const { return lines_.name(); }

 private:
  bool wants_line() const { return !complete_ && !error_ && !ended_; }

  void read_line() {
    try {
      const std::optional<std::string> line = lines_.next();
      ended_ = !line;
      if (line && !is_blank(*line)) {
        sentence_.add_line(*line, lines_.line_number());
      } else if (sentence_.has_words()) {
        complete_ = sentence_.take();
      }
    } catch (const Error&) {
      error_ = std::current_exception();
    }
  }

  LineReader lines_;
  detail::ConlluSentence sentence_;
  std::optional<DependencyTree> complete_;
  std::exception_ptr error_;
  bool ended_ = false;
};

/// Every sentence of a file, by the rules of `ConlluReader`.
inline std::vector<DependencyTree> read_conllu(const std::filesystem::path& path, const ReadOptions& options = {}) {
  ConlluReader reader(path, options);
  std::vector<DependencyTree> trees;
  while (auto tree = reader.next()) trees.push_back(std::move(*tree));
  return trees;
}

}  // namespace maskattn

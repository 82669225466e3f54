// A corpus of sentence pairs, read from two files that match sentence by sentence.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/text/conllu.hpp"
#include "maskattn/text/lines.hpp"
#include "maskattn/text/tree_sequence.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn {

/// `sources[i]` pairs with `targets[i]`. Blank lines are kept, so in plain files pair i is line i + 1. The text of a
/// language model has sources alone.
struct ParallelText {
  std::string source_name{};  ///< For messages.
  std::string target_name{};
  std::vector<std::string> sources{};
  std::vector<std::string> targets{};
  std::vector<DependencyTree> source_trees{};  ///< If given, one for each source, over the same words.
  Treebank target_trees{};                     ///< If given, these are the targets.

  std::size_t target_count() const { return std::max(targets.size(), target_trees.trees.size()); }

  /// The files, each named once.
  std::string name() const {
    return target_name.empty() || target_name == source_name ? source_name : source_name + " and " + target_name;
  }

  /// As "file:line".
  std::string source_place(std::size_t i) const {
    return detail::concat(source_name, ':', i < source_trees.size() ? source_trees[i].line : static_cast<Index>(i + 1));
  }
  std::string target_place(std::size_t i) const {
    const auto& lines = target_trees.lines;
    return detail::concat(target_name, ':', i < lines.size() ? lines[i] : static_cast<Index>(i + 1));
  }
};

struct TextFormats {
  bool conllu_sources = false;
  bool tree_targets = false;  ///< Bracketed trees, as `read_trees` takes them.
};

namespace detail {

inline std::string join_words(const auto& words) {
  std::string line;
  for (const auto& word : words) line.append(line.empty() ? "" : " ").append(word);
  return line;
}

inline std::vector<std::string> forms_of(const DependencyTree& tree) {
  std::vector<std::string> forms(tree.words.size());
  std::ranges::transform(tree.words, forms.begin(), &DependencyWord::form);
  return forms;
}

inline void check_counts(const ParallelText& text) {
  const std::size_t count = text.sources.size();
  if (count == text.target_count()) return;
  require(text.source_trees.empty() && text.target_trees.trees.empty(), text.source_name, " has ", count,
          " sentences but ", text.target_name, " has ", text.target_count(), "; each source needs one target");
  const std::size_t pairs = std::min(count, text.targets.size());
  const auto surplus = std::span(count > pairs ? text.sources : text.targets).subspan(pairs);
  fail(text.source_name, " has ", count, count == 1 ? " line" : " lines", " but ", text.target_name, " has ",
       text.targets.size(), "; each source line needs one target line",
       std::ranges::all_of(surplus, is_blank) ? ". The longer file ends in blank lines" : "");
}

}  // namespace detail

/// Sources alone, by the rules of `LineReader` or `ConlluReader`.
inline ParallelText read_text(const std::filesystem::path& path, const TextFormats& formats = {}) {
  if (!formats.conllu_sources) {
    LineReader reader(path);
    return {.source_name = reader.name(), .sources = detail::remaining_lines(reader)};
  }
  ConlluReader reader(path);
  ParallelText text{.source_name = reader.name()};
  while (auto tree = reader.next()) {
    text.sources.push_back(detail::join_words(detail::forms_of(*tree)));
    text.source_trees.push_back(std::move(*tree));
  }
  return text;
}

/// Unequal counts are an Error. With trees for targets the source's path may be empty: their words are the sources.
inline ParallelText read_parallel_text(const std::filesystem::path& source, const std::filesystem::path& target,
                                       const TextFormats& formats = {}) {
  detail::require(source != "-" || target != "-", "stdin cannot hold both the sources and the targets");
  const bool implied = formats.tree_targets && source.empty();
  ParallelText text = implied ? ParallelText() : read_text(source, formats);
  if (formats.tree_targets) {
    text.target_trees = read_trees(target);
    text.target_name = text.target_trees.name;
  } else {
    LineReader reader(target);
    text.target_name = reader.name();
    text.targets = detail::remaining_lines(reader);
  }
  if (implied) {
    text.source_name = text.target_name;
    for (const Tree& tree : text.target_trees.trees)
      text.sources.push_back(detail::join_words(words_of(simplified(tree))));
  }
  detail::check_counts(text);
  return text;
}

}  // namespace maskattn

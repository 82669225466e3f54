// A corpus of sentence pairs, read from two files that match sentence by sentence.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <numeric>
#include <optional>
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
  std::vector<std::int64_t> lines{};           ///< If given, the line of each pair, in place of i + 1.

  std::size_t target_count() const { return std::max(targets.size(), target_trees.trees.size()); }

  /// The files, each named once.
  std::string name() const {
    return target_name.empty() || target_name == source_name ? source_name : source_name + " and " + target_name;
  }

  std::int64_t source_line(std::size_t i) const { return i < source_trees.size() ? source_trees[i].line : line(i); }
  std::int64_t target_line(std::size_t i) const {
    return i < target_trees.lines.size() ? target_trees.lines[i] : line(i);
  }
  std::int64_t line(std::size_t i) const { return i < lines.size() ? lines[i] : static_cast<std::int64_t>(i + 1); }

  /// As "file:line".
  std::string source_place(std::size_t i) const { return detail::concat(source_name, ':', source_line(i)); }
  std::string target_place(std::size_t i) const { return detail::concat(target_name, ':', target_line(i)); }
};

struct TextFormats {
  bool conllu_sources = false;
  bool tree_targets = false;  ///< Bracketed trees, as `read_trees` takes them.
  std::string encoding{};     ///< As in `ReadOptions`.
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

/// How many sentences one side of a corpus has.
struct SideCount {
  std::string name;
  std::size_t count = 0;
  std::size_t blank_at_end = 0;

  void add(std::span<const std::string> sentences) {
    count += sentences.size();
    for (const std::string& sentence : sentences) blank_at_end = is_blank(sentence) ? blank_at_end + 1 : 0;
  }
};

[[noreturn]] inline void fail_on_counts(const SideCount& source, const SideCount& target, bool trees) {
  require(!trees, source.name, " has ", source.count, " sentences but ", target.name, " has ", target.count,
          "; each source needs one target");
  fail(source.name, " has ", source.count, source.count == 1 ? " line" : " lines", " but ", target.name, " has ",
       target.count, "; each source line needs one target line");
}

inline void check_counts(const ParallelText& text) {
  if (text.sources.size() == text.target_count()) return;
  fail_on_counts({text.source_name, text.sources.size()}, {text.target_name, text.target_count()},
                 !text.source_trees.empty() || !text.target_trees.trees.empty());
}

/// A file to read, and how.
struct TextFile {
  std::filesystem::path path{};
  ReadOptions options{};

  std::string name() const { return options.name.empty() ? input_name(path) : options.name; }
};

inline constexpr std::size_t whole_corpus = std::numeric_limits<std::size_t>::max();

/// Reads a corpus some pairs at a time. Without a target it gives sources alone.
class ParallelReader {
 public:
  ParallelReader(const TextFile& source, std::optional<TextFile> target, const TextFormats& formats)
      : target_(std::move(target)), formats_(formats) {
    require(source.path != "-" || !target_ || target_->path != "-",
            "stdin cannot hold both the sources and the targets");
    implied_ = target_ && formats.tree_targets && source.path.empty();
    if (target_) targets_.name = target_->name();
    sources_.name = implied_ ? targets_.name : source.name();
    if (formats.conllu_sources && !implied_) source_trees_.emplace(source.path, source.options);
    if (!formats.conllu_sources && !implied_) source_lines_.emplace(source.path, source.options);
  }

  /// Up to `most` pairs. The result is empty only at the end.
  ParallelText next(std::size_t most) {
    ParallelText part{sources_.name, targets_.name};
    read_sources(part, most);
    if (!target_) return part;
    read_targets(part, most);
    if (implied_) {
      part.lines = part.target_trees.lines;
      for (const Tree& tree : part.target_trees.trees) part.sources.push_back(join_words(words_of(simplified(tree))));
    }
    if (part.sources.size() == part.target_count()) return part;

    ParallelText rest;
    do {
      rest = {};
      read_sources(rest, 4096);
      read_targets(rest, 4096);
    } while (!rest.sources.empty() || rest.target_count() > 0);
    const SideCount& longer = sources_.count > targets_.count ? sources_ : targets_;
    if (longer.count - longer.blank_at_end > std::min(sources_.count, targets_.count)) {
      fail_on_counts(sources_, targets_, formats_.conllu_sources || formats_.tree_targets);
    }
    if (part.targets.size() > part.sources.size()) part.targets.resize(part.sources.size());
    part.sources.resize(part.target_count());
    if (!part.lines.empty()) part.lines.resize(part.sources.size());
    return part;
  }

 private:
  std::vector<std::string> next_lines(LineReader& reader, std::size_t most) const {
    if (target_ && reader.line_number() == 0) refuse_markup(reader);
    std::vector<std::string> lines;
    for (std::optional<std::string> line; lines.size() < most && (line = reader.next());)
      lines.push_back(std::move(*line));
    return lines;
  }

  void read_sources(ParallelText& part, std::size_t most) {
    if (source_lines_) part.sources = next_lines(*source_lines_, most);
    while (source_trees_ && part.sources.size() < most) {
      auto tree = source_trees_->next();
      if (!tree) break;
      part.sources.push_back(join_words(forms_of(*tree)));
      part.source_trees.push_back(std::move(*tree));
    }
    if (sources_.count > 0) part.lines.resize(part.sources.size());
    std::iota(part.lines.begin(), part.lines.end(), static_cast<std::int64_t>(sources_.count + 1));
    sources_.add(part.sources);
  }

  /// The target is opened only now, in case one program writes to two named pipes one after the other.
  void read_targets(ParallelText& part, std::size_t most) {
    if (formats_.tree_targets) {
      if (!target_trees_) target_trees_.emplace(target_->path, target_->options);
      part.target_trees = target_trees_->next(most);
      targets_.count += part.target_count();
      return;
    }
    if (!target_lines_) target_lines_.emplace(target_->path, target_->options);
    part.targets = next_lines(*target_lines_, most);
    targets_.add(part.targets);
  }

  std::optional<TextFile> target_;
  TextFormats formats_;
  bool implied_ = false;  ///< The sources are the words of the targets' trees.
  SideCount sources_;
  SideCount targets_;
  std::optional<LineReader> source_lines_;
  std::optional<ConlluReader> source_trees_;
  std::optional<LineReader> target_lines_;
  std::optional<TreeReader> target_trees_;
};

}  // namespace detail

/// Sources alone, by the rules of `LineReader` or `ConlluReader`.
inline ParallelText read_text(const std::filesystem::path& path, const TextFormats& formats = {}) {
  return detail::ParallelReader({path, {formats.encoding}}, std::nullopt, formats).next(detail::whole_corpus);
}

/// Unequal counts are an Error, unless the longer file only adds blank lines. With trees for targets the source's path
/// may be empty: their words are the sources.
inline ParallelText read_parallel_text(const std::filesystem::path& source, const std::filesystem::path& target,
                                       const TextFormats& formats = {}) {
  const ReadOptions options{formats.encoding};
  return detail::ParallelReader({source, options}, detail::TextFile{target, options}, formats)
      .next(detail::whole_corpus);
}

}  // namespace maskattn

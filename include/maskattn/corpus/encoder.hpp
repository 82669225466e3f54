// Turns a corpus into examples, and accounts for the pairs that are cut or cannot be used.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "maskattn/core/function_ref.hpp"
#include "maskattn/corpus/corpus_files.hpp"
#include "maskattn/corpus/text_codec.hpp"
#include "maskattn/models/text_blocks.hpp"

namespace maskattn::detail {

/// Counts the pairs of a corpus that were cut, left out or have unknown characters, and remembers the first of each.
class CorpusProblems {
 public:
  enum Kind { cut, empty, too_long, unknown_label, unknown_characters, kinds };

  struct Tally {
    std::int64_t count = 0;
    TextSide side = TextSide::source;  ///< With `line`, where the first one is.
    std::int64_t line = 0;
  };
  std::array<Tally, kinds> tallies{};
  std::int64_t positions_needed = 0;  ///< By the longest pair that was left out.

  void note(Kind kind, const ParallelText& text, std::size_t i, TextSide side) {
    if (tallies[kind].count++ > 0) return;
    tallies[kind].side = side;
    tallies[kind].line = side == TextSide::source ? text.source_line(i) : text.target_line(i);
  }

  /// One warning for each kind that occurred. `text` supplies the file names.
  void report(const ParallelText& text, const TextCodec& codec, const Warn& warn) const {
    const std::array<std::string, kinds> words{
        "cut a source, as max_source_length or truncate asks", "left out a pair with an empty side",
        "left out a pair with " + long_side(codec), "left out a tree with a label that the model lacks",
        "has characters that the vocabulary lacks, and a run of them is one token"};
    for (int kind = 0; kind < kinds; ++kind) {
      const std::int64_t count = tallies[kind].count;
      if (count > 0) warn(concat(first(kind, text), ": ", words[kind], " (", count, " in all)"));
    }
  }

  /// Throws if more than `share` of the pairs are too long. `used` counts those that are not left out.
  void require_few_too_long(const ParallelText& text, const TextCodec& codec, Index used, double share) const {
    const std::int64_t count = tallies[too_long].count;
    if (static_cast<double>(count) <= share * static_cast<double>(used + count)) return;
    fail(first(too_long, text), ": a pair has ", long_side(codec), " (", count, " of ", used + count,
         " in all). Set max_positions=", positions_needed,
         " to use them whole, truncate=true to cut their sources, or ", "max_left_out=1 to leave them out");
  }

  void require_none_left_out(const ParallelText& text, const TextCodec& codec) const {
    require(tallies[empty].count == 0, first(empty, text), ": is empty, so a mask-predict model cannot score its pair");
    require(tallies[too_long].count == 0, first(too_long, text), ": cannot score a pair with ", long_side(codec));
    require(tallies[unknown_label].count == 0, first(unknown_label, text),
            ": cannot score a tree with a label that the model lacks");
  }

 private:
  static std::string long_side(const TextCodec& codec) {
    return concat("a side of more than max_positions = ", codec.max_positions(), " tokens");
  }

  std::string first(int kind, const ParallelText& text) const {
    return concat(tallies[kind].side == TextSide::source ? text.source_name : text.target_name, ':',
                  tallies[kind].line);
  }
};

inline void check_targets(const ParallelText& text, const TextCodec& codec) {
  check_counts(text);
  require(text.source_trees.empty() || text.source_trees.size() == text.sources.size(),
          "ParallelText: ", text.sources.size(), " sources but ", text.source_trees.size(), " source trees");
  require(text.sources.empty() || codec.parses() == !text.target_trees.trees.empty(), text.target_name,
          codec.parses() ? ": is read as plain text, but this model is a parser"
                         : ": holds trees, but this model writes text");
  for (std::size_t i = 0; i < text.target_trees.trees.size(); ++i) {
    const std::size_t leaves = words_of(simplified(text.target_trees.trees[i])).size();
    const std::size_t words =
        text.source_trees.empty() ? split_words(text.sources[i]).size() : text.source_trees[i].words.size();
    require(leaves == words, text.target_place(i), ": the tree has ", leaves, " words, but its source, ",
            text.source_place(i), ", has ", words);
  }
}

/// Whether a pair that cannot be used is left out with a warning, or is an error.
enum class Purpose { training, scoring };

/// Calls `job(i)` for each i below a count, as a backend's `for_each` does.
using ForEach = void (*)(Index count, const FunctionRef<void(Index)>& job);

inline void run_serially(Index count, const FunctionRef<void(Index)>& job) {
  for (Index i = 0; i < count; ++i) job(i);
}

/// Encodes a corpus part by part. The result does not depend on the parts' sizes.
class CorpusEncoder {
 public:
  using Sink = FunctionRef<void(Example&&)>;

  CorpusEncoder(TextCodec codec, Purpose purpose, ForEach for_each = run_serially)
      : codec_(std::move(codec)), purpose_(purpose), for_each_(for_each), last_(codec_.config().end_token) {}

  void add_pairs(const ParallelText& text, Sink sink) {
    check_targets(text, codec_);
    std::vector<TextCodec::Source> sources(text.sources.size());
    std::vector<std::optional<Tokens>> targets(text.sources.size());
    for_each_(std::ssize(sources), [&](Index i) {
      const Query pair{.text = text.sources[i],
                       .prefix = codec_.parses() ? "" : text.targets[i],
                       .tree = text.source_trees.empty() ? DependencyTree() : text.source_trees[i]};
      std::tie(sources[i], targets[i]) = codec_.pair(pair);
      if (codec_.parses()) targets[i] = codec_.target(text.target_trees.trees[i]);
    });
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (!admit(sources[i], targets[i],
                 [&](CorpusProblems::Kind kind, TextSide side) { problems.note(kind, text, i, side); }))
        continue;
      Example example{std::move(sources[i].tokens), std::move(*targets[i]), std::move(sources[i].tree)};
      // A language model's batches add no markers. Its scorer does.
      const bool needs_markers = codec_.objective() == Objective::lm && purpose_ == Purpose::training;
      sink(needs_markers ? with_markers(std::move(example), codec_.config()) : std::move(example));
    }
  }

  /// A language model's text: the lines that are not blank, each with an end token, in blocks of the codec's context.
  void add_text(const ParallelText& text, Sink sink) {
    require(text.target_count() == 0, text.target_name, ": a language model learns from one text, and has no targets");
    std::vector<Tokens> lines(text.sources.size());
    for_each_(std::ssize(lines), [&](Index i) { lines[i] = codec_.line(text.sources[i]); });
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (!codec_.is_spelled(lines[i])) problems.note(CorpusProblems::unknown_characters, text, i, TextSide::source);
      if (lines[i].empty()) continue;
      if (codec_.vocabulary().opening().empty()) {
        pending_.insert(pending_.end(), lines[i].begin(), lines[i].end());
        pending_.push_back(codec_.config().end_token);
      } else {
        emit_opened_line(std::move(lines[i]), sink);
      }
    }
    emit_blocks(std::ssize(pending_) / codec_.context() * codec_.context(), sink);
  }

  /// Emits the last, shorter block of a language model's text.
  void finish(Sink sink) { emit_blocks(std::ssize(pending_), sink); }

  CorpusProblems problems;

 private:
  bool admit(const TextCodec::Source& source, const std::optional<Tokens>& target, const auto& note) {
    const bool needs_both = purpose_ == Purpose::training || codec_.objective() == Objective::cmlm;
    if (needs_both && (source.tokens.empty() || (target && target->empty()))) {
      note(CorpusProblems::empty, source.tokens.empty() ? TextSide::source : TextSide::target);
    } else if (!target) {
      note(CorpusProblems::unknown_label, TextSide::target);
    } else if (const Index surplus = std::ssize(source.tokens) - codec_.longest_source(std::ssize(*target));
               surplus > 0 || std::ssize(*target) >= codec_.max_positions()) {
      note(CorpusProblems::too_long, surplus > 0 ? TextSide::source : TextSide::target);
      problems.positions_needed = std::max<std::int64_t>(
          {problems.positions_needed, codec_.max_positions() + surplus, std::ssize(*target) + 1});
    } else {
      if (source.dropped > 0) note(CorpusProblems::cut, TextSide::source);
      if (!codec_.is_spelled(*target)) {
        note(CorpusProblems::unknown_characters, TextSide::target);
      } else if (purpose_ == Purpose::training && !codec_.is_spelled(source.tokens)) {
        note(CorpusProblems::unknown_characters, TextSide::source);
      }
      return true;
    }
    return false;
  }

  /// A model whose texts open with a marker does badly without it, and never predicts it. So lines share no block, and
  /// each block of a line has the marker.
  void emit_opened_line(Tokens line, Sink sink) const {
    const Tokens& opening = codec_.vocabulary().opening();
    line.push_back(codec_.config().end_token);
    for (bool is_first = true; Example & block : text_blocks(line, codec_.context())) {
      if (std::exchange(is_first, false)) block.source.clear();
      block.source.insert(block.source.begin(), opening.begin(), opening.end());
      sink(std::move(block));
    }
  }

  void emit_blocks(Index tokens, Sink sink) {
    for (Example& block : text_blocks(std::span(pending_).first(tokens), codec_.context())) {
      block.source = {std::exchange(last_, block.target.back())};
      sink(std::move(block));
    }
    pending_.erase(pending_.begin(), pending_.begin() + tokens);
  }

  TextCodec codec_;
  Purpose purpose_;
  ForEach for_each_;
  Tokens pending_;
  Token last_;
};

/// An example for each pair, or for sources alone the blocks of a language model's text.
inline std::vector<Example> encode_for_scoring(const ParallelText& text, const TextCodec& codec, const Warn& warn) {
  const bool is_text = codec.objective() == Objective::lm && text.target_name.empty() && text.targets.empty();
  std::vector<Example> examples;
  const auto keep = [&](Example&& example) { examples.push_back(std::move(example)); };
  CorpusEncoder encoder(codec, Purpose::scoring);
  if (is_text) {
    encoder.add_text(text, keep);
  } else {
    encoder.add_pairs(text, keep);
  }
  encoder.finish(keep);
  encoder.problems.require_none_left_out(text, codec);
  encoder.problems.report(text, codec, warn);
  require(!is_text || !examples.empty(), text.source_name, ": has no text");
  return examples;
}

}  // namespace maskattn::detail

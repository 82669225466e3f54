// Turns a corpus into examples, and accounts for the pairs that are cut or cannot be used.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/io/text_codec.hpp"
#include "maskattn/models/language_model.hpp"

namespace maskattn::detail {

using Warn = std::function<void(const std::string&)>;

/// Counts one thing that happens to pairs, for one warning about them all.
struct Mishap {
  std::string what;
  Index count = 0;
  std::string first{};

  void note(const std::string& place) {
    if (count++ == 0) first = place;
  }
  void report(const Warn& warn) const {
    if (count > 0) warn(concat(first, ": ", what, " (", count, " in all)"));
  }
};

inline constexpr const char* unspelled_warning =
    "has characters that the vocabulary lacks, and a run of them is one token";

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

inline std::vector<Example> encode_pairs(const ParallelText& text, const TextCodec& codec, Purpose purpose,
                                         const Warn& warn) {
  check_targets(text, codec);
  Mishap cut{"cut a source to max_source_length"};
  Mishap empty{"left out a pair with an empty side"};
  const std::string side = concat("a side of more than max_positions = ", codec.max_positions(), " tokens");
  Mishap too_long{"left out a pair with " + side};
  Mishap unspelled{unspelled_warning};
  Mishap unknown{"left out a tree with a label that the model lacks"};

  const bool needs_both = purpose == Purpose::training || codec.objective() == Objective::cmlm;
  std::vector<Example> examples;
  for (std::size_t i = 0; i < text.sources.size(); ++i) {
    auto source = codec.source(text.sources[i], text.source_trees.empty() ? DependencyTree() : text.source_trees[i]);
    std::optional<Tokens> target =
        codec.parses() ? codec.target(text.target_trees.trees[i]) : codec.target(text.targets[i]);
    if (needs_both && (source.tokens.empty() || (target && target->empty()))) {
      empty.note(source.tokens.empty() ? text.source_place(i) : text.target_place(i));
    } else if (!target) {
      unknown.note(text.target_place(i));
    } else if (std::ssize(source.tokens) > codec.longest_source(std::ssize(*target))) {
      too_long.note(text.source_place(i));
    } else if (std::ssize(*target) >= codec.max_positions()) {
      too_long.note(text.target_place(i));
    } else {
      if (source.dropped > 0) cut.note(text.source_place(i));
      if (!codec.is_spelled(*target)) {
        unspelled.note(text.target_place(i));
      } else if (purpose == Purpose::training && !codec.is_spelled(source.tokens)) {
        unspelled.note(text.source_place(i));
      }
      examples.push_back({std::move(source.tokens), std::move(*target), std::move(source.tree)});
    }
  }
  if (purpose == Purpose::scoring) {
    require(empty.count == 0, empty.first, ": is empty, so a mask-predict model cannot score its pair");
    require(too_long.count == 0, too_long.first, ": cannot score a pair with ", side);
    require(unknown.count == 0, unknown.first, ": cannot score a tree with a label that the model lacks");
  }
  for (const Mishap& mishap : {cut, empty, too_long, unknown, unspelled}) mishap.report(warn);
  require(purpose == Purpose::scoring || !examples.empty(), text.name(), ": none of the ", text.sources.size(),
          " pairs can be used");
  return examples;
}

/// A language model's text: the lines that are not blank, each with an end token, in blocks of the codec's context.
inline std::vector<Example> encode_text(const ParallelText& text, const TextCodec& codec, const Warn& warn) {
  require(text.target_count() == 0, text.target_name, ": a language model learns from one text, and has no targets");
  Tokens all;
  Mishap unspelled{unspelled_warning};
  for (std::size_t i = 0; i < text.sources.size(); ++i) {
    const Tokens tokens = codec.vocabulary().encode(text.sources[i]);
    if (!codec.is_spelled(tokens)) unspelled.note(text.source_place(i));
    all.insert(all.end(), tokens.begin(), tokens.end());
    if (!tokens.empty()) all.push_back(token::end);
  }
  unspelled.report(warn);
  require(!all.empty(), text.source_name, ": has no text");
  return text_blocks(all, codec.context());
}

}  // namespace maskattn::detail

// A corpus of texts and labels as a classifier's examples. A tagger's labels are a line with one for each word.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/corpus/encoder.hpp"
#include "maskattn/corpus/encoder_codec.hpp"

namespace maskattn::detail {

/// The labels in one target.
inline std::vector<std::string_view> labels_in(std::string_view target, Objective objective) {
  if (objective == Objective::tagger || is_blank(target)) return split_words(target);
  return {trimmed_start(trimmed_end(target))};
}

/// A text that is longer than a window gives an example for each.
class LabelledText {
 public:
  LabelledText(EncoderCodec codec, const HeadConfig& head)
      : codec_(std::move(codec)), objective_(objective_of_head(head)) {
    require(objective_ != Objective::embedder, "this is ", in_words(objective_), ", which has no labels");
    for (const std::string& label : head.labels) ids_.emplace(label, static_cast<Token>(ids_.size()));
  }

  void add(const ParallelText& text, CorpusEncoder::Sink sink, ForEach for_each = run_serially) {
    check_counts(text);
    require(text.target_trees.trees.empty(), text.target_name, ": holds trees, but a classifier learns labels");
    std::vector<Tokens> labels(text.sources.size());
    for (std::size_t i = 0; i < labels.size(); ++i) labels[i] = labels_of(text, i);
    std::vector<Made> rows(labels.size());
    for_each(std::ssize(rows), [&](Index i) {
      if (labels[i].empty() || is_blank(text.sources[i])) return;
      rows[i] = objective_ == Objective::tagger ? tagged(text.sources[i], labels[i])
                                                : classified(text.sources[i], labels[i].front());
    });
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const TextSide blank = labels[i].empty() ? TextSide::target : TextSide::source;
      if (rows[i].examples.empty()) problems.note(CorpusProblems::empty, text, i, blank);
      if (rows[i].dropped > 0) problems.note(CorpusProblems::cut, text, i, TextSide::source);
      for (Example& example : rows[i].examples) sink(std::move(example));
    }
  }

  CorpusProblems problems;

 private:
  struct Made {
    std::vector<Example> examples{};
    Index dropped = 0;
  };

  Tokens labels_of(const ParallelText& text, std::size_t i) const {
    Tokens labels;
    for (const std::string_view label : labels_in(text.targets[i], objective_)) {
      const auto found = ids_.find(label);
      require(found != ids_.end(), text.target_place(i), ": the label '", label,
              "' is neither in the training data nor one of the model's");
      labels.push_back(found->second);
    }
    if (objective_ != Objective::tagger || labels.empty()) return labels;
    const std::size_t words = split_words(text.sources[i]).size();
    require(labels.size() == words, text.target_place(i), ": has ", labels.size(), " labels for the ", words,
            " words of ", text.source_place(i));
    return labels;
  }

  Made classified(const std::string& text, Token label) const {
    EncoderCodec::Windows windows = codec_.windows(text);
    Made made{.dropped = windows.dropped};
    for (EncoderText& window : windows.texts) made.examples.push_back(labelled(std::move(window.tokens), label));
    return made;
  }

  Made tagged(const std::string& text, const Tokens& of_words) const {
    EncoderCodec::TokenWindows windows = codec_.token_windows(text);
    const Tokens of_tokens = labels_of_tokens(text, of_words, windows.pieces);
    Made made{.dropped = windows.dropped};
    for (std::size_t i = 0; i < windows.texts.size(); ++i) {
      const auto [read, own] = windows.places[i];
      Tokens labels(windows.texts[i].tokens.size(), no_label);
      std::copy_n(of_tokens.begin() + own.begin, own.size(),
                  labels.begin() + codec_.opening_size() + own.begin - read.begin);
      if (std::ranges::max(labels) == no_label) continue;
      made.examples.push_back(labelled(std::move(windows.texts[i].tokens), std::move(labels)));
    }
    return made;
  }

  /// The first token of each of the tokenizer's words gets a label, as only that one is read when tagging. Where the
  /// tokenizer finds several words in one of the text's, as in "U.S.", the others continue its span.
  Tokens labels_of_tokens(const std::string& text, const Tokens& of_words, const Encoding& pieces) const {
    const std::vector<std::string_view> words = split_words(text);
    const auto end_of = [&](std::size_t word) {
      return static_cast<std::size_t>(words[word].data() - text.data()) + words[word].size();
    };
    Tokens labels(pieces.ids.size(), no_label);
    std::size_t word = 0;
    bool begun = false;
    for (std::size_t t = 0; t < labels.size(); ++t) {
      if (t > 0 && pieces.words[t] == pieces.words[t - 1]) continue;
      for (; word + 1 < words.size() && end_of(word) < pieces.offsets[t].end; ++word) begun = false;
      labels[t] = std::exchange(begun, true) ? continuing(of_words[word]) : of_words[word];
    }
    return labels;
  }

  /// I-X for B-X, if there is such a label.
  Token continuing(Token label) const {
    const std::string& name = std::ranges::find(ids_, label, [](const auto& entry) { return entry.second; })->first;
    const auto inside = name.starts_with("B-") ? ids_.find('I' + name.substr(1)) : ids_.end();
    return inside != ids_.end() ? inside->second : label;
  }

  EncoderCodec codec_;
  Objective objective_;
  std::map<std::string, Token, std::less<>> ids_;
};

}  // namespace maskattn::detail

// Judges from a sample of a corpus whether it teaches a model to translate sentences.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/core/random.hpp"
#include "maskattn/text/parallel_text.hpp"
#include "maskattn/text/passage.hpp"

namespace maskattn::detail {

struct PairFacts {
  bool parallel_sentences = false;  ///< Most pairs are one sentence and another of like length, unlike summaries.
  bool punctuated = false;          ///< Many end as sentences do, unlike lists of numbers or terms.
  bool keep_spans = true;           ///< Most tags, placeholders and addresses of a source are in its target.
};

class PairSurvey {
 public:
  /// Keeps each pair so far with the same chance (reservoir sampling).
  void add(const ParallelText& part) {
    for (std::size_t i = 0; i < std::min(part.sources.size(), part.targets.size()); ++i, ++pairs_) {
      const std::size_t place = pairs_ < sample_size ? pairs_ : Rng().bits(pairs_) % (pairs_ + 1);
      if (place >= sample_size) continue;
      if (place == sample_.size()) sample_.emplace_back();
      sample_[place] = {part.sources[i].substr(0, longest), part.targets[i].substr(0, longest)};
    }
  }

  PairFacts facts() const {
    double pairs = 0;
    double parallel = 0;
    double punctuated = 0;
    int spans_kept = 0;  // less those that are not
    for (const auto& [source, target] : sample_) {
      if (is_blank(source) || is_blank(target)) continue;
      pairs += 1;
      if (source.size() == longest || target.size() == longest) continue;
      if (have_like_lengths(source, target) && is_one_sentence(source) && is_one_sentence(target)) parallel += 1;
      if (ends_as_sentence(source) || ends_as_sentence(target)) punctuated += 1;
      for (const Span& span : find_markup(source)) spans_kept += target.find(span.text) == std::string::npos ? -1 : 1;
    }
    // A stray span or two says nothing.
    return {parallel > 0.6 * pairs, punctuated > 0.25 * pairs, spans_kept > -std::max(2.0, 0.01 * pairs)};
  }

 private:
  static constexpr std::size_t sample_size = 2000;
  static constexpr std::size_t longest = 2000;  ///< Bytes. A longer side is no sentence.

  /// Chinese is as long as English in bytes, and Hindi in characters.
  static bool have_like_lengths(std::string_view a, std::string_view b) {
    const auto are_like = [](auto x, auto y) { return 2 * std::max(x, y) <= 5 * std::min(x, y); };
    const auto characters = [](std::string_view text) {
      return std::ssize(text) - std::ranges::count_if(text, is_continuation_byte);
    };
    return are_like(a.size(), b.size()) || are_like(characters(a), characters(b));
  }

  static bool is_one_sentence(std::string_view text) {
    return any_character(text, is_letter) && Outline({text, find_markup(text)}).sentences().size() <= 1;
  }

  static bool ends_as_sentence(std::string_view text) { return ends_with_such(trimmed_end(text), is_sentence_end); }

  std::vector<std::pair<std::string, std::string>> sample_;
  std::size_t pairs_ = 0;
};

}  // namespace maskattn::detail

// Chooses the text that SentencePiece trains on, and feeds it from memory.
#pragma once

#include <sentencepiece_trainer.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/text/parallel_text.hpp"
#include "maskattn/text/unicode.hpp"
#include "maskattn/tokenizers/sentencepiece.hpp"

namespace maskattn::detail {

/// A fixed random sample of about `budget` bytes from both sides, plus each line that brings a new character.
class VocabularySample : public sentencepiece::SentenceIterator {
 public:
  /// SentencePiece computes coverage in float, so from 2^25 characters on it loses the rarest even at coverage 1.
  static constexpr std::size_t default_budget = 30'000'000;

  /// For a corpus that comes in parts. `total` is the sum of their `bytes_of`.
  explicit VocabularySample(std::size_t total, std::size_t budget = default_budget)
      : total_(total), budget_(budget), random_(total) {}

  explicit VocabularySample(const ParallelText& text, std::size_t budget = default_budget)
      : VocabularySample(bytes_of(text), budget) {
    add(text);
  }

  static std::size_t bytes_of(const ParallelText& text) {
    std::size_t total = 0;
    for (const auto* side : {&text.sources, &text.targets}) {
      for (const std::string& line : *side) total += line.size() + 1;
    }
    return total;
  }

  /// Pair by pair, so that it does not matter where the parts end.
  void add(const ParallelText& part) {
    for (std::size_t i = 0; i < std::max(part.sources.size(), part.targets.size()); ++i) {
      if (i < part.sources.size()) offer(part.sources[i], sources_);
      if (i < part.targets.size()) offer(part.targets[i], targets_);
    }
  }

  /// Leaves at most `most` characters beside the space. If they would take more than half as many entries, the rarest
  /// go as well, up to 0.05% of the text, which leaves room for longer pieces.
  void limit_characters(std::size_t most) {
    const Counts counts = commonest_first();
    std::size_t uncovered = 0;
    for (const auto& [count, character] : counts) uncovered += count;
    const std::size_t negligible = uncovered / 2000;
    std::vector<bool> kept(invalid_character + 1);
    kept[' '] = true;
    for (std::size_t i = 0; i < std::min(most, counts.size()) && (i < most / 2 || uncovered > negligible); ++i) {
      kept[counts[i].second] = true;
      uncovered -= counts[i].first;
    }
    if (uncovered == 0) return;
    for (Lines* lines : {&sources_, &targets_}) {
      for (std::string& line : *lines) line = keeping(line, [&](char32_t c) -> bool { return kept[c]; });
    }
  }

  bool done() const override { return sources_.empty() && targets_.empty(); }
  void Next() override {
    Lines& lines = sources_.empty() ? targets_ : sources_;
    lines.pop_front();
  }
  const std::string& value() const override { return (sources_.empty() ? targets_ : sources_).front(); }

  /// SentencePiece's own type in older releases, Abseil's in newer ones.
  using Status = decltype(std::declval<const SentenceIterator&>().status());
  Status status() const override { return {}; }

 private:
  using Lines = std::deque<std::string>;
  using Counts = std::vector<std::pair<std::size_t, char32_t>>;

  /// SentencePiece gives a tab no piece, and lets none span it.
  static constexpr char boundary = '\t';

  void offer(const std::string& line, Lines& lines) {
    const bool drawn = random_() % std::max<std::size_t>(total_, 1) < budget_;
    if (has_text(line) && (note_characters(line) || drawn)) keep(line, lines);
  }

  /// Whether the line has anything visible to learn from.
  static bool has_text(std::string_view line) {
    for (std::size_t position = 0; position < line.size();) {
      const char32_t c = next_character(line, position);
      const bool control = c < 0x20 || (c >= 0x7F && c <= 0x9F) || (c >= 0x200B && c <= 0x200F);
      if (!control && !is_space(c) && c != 0x2581 && c != 0x2585 && c != 0xFEFF && c != 0xFFFD) return true;
    }
    return false;
  }

  /// Whether any character of the line is new.
  bool note_characters(std::string_view line) {
    bool any_new = false;
    for (std::size_t position = 0; position < line.size();) {
      const char32_t character = next_character(line, position);
      if (!seen_[character]) any_new = seen_[character] = true;
    }
    return any_new;
  }

  /// SentencePiece would skip a line that is long or holds U+2585, and not see the characters of its own symbols.
  static void keep(std::string line, Lines& lines) {
    line = keeping(line, [](char32_t c) { return c != 0 && c != 0x2581 && c != 0x2585 && c != invalid_character; });
    for (const std::string symbol : {"unk>", "s>", "/s>"}) {
      line = replace_all(line, "<" + symbol, std::string{'<', boundary} + symbol);
    }
    for (std::string_view rest = line; !rest.empty(); rest.remove_prefix(lines.back().size())) {
      lines.emplace_back(first_chunk(rest, 4096));
    }
  }

  /// With a boundary for each other character.
  template <class IsKept>
  static std::string keeping(std::string_view line, const IsKept& is_kept) {
    std::string result;
    for (std::size_t position = 0; position < line.size();) {
      const char32_t character = next_character(line, position);
      append_utf8(result, is_kept(character) ? character : char32_t{boundary});
    }
    return result;
  }

  Counts commonest_first() const {
    std::vector<std::uint32_t> by_character(invalid_character);
    for (const Lines* lines : {&sources_, &targets_}) {
      for (const std::string& line : *lines) {
        for (std::size_t position = 0; position < line.size();) ++by_character[next_character(line, position)];
      }
    }
    Counts counts;
    for (char32_t c = 0; c < invalid_character; ++c) {
      if (by_character[c] > 0 && c != ' ' && c != boundary) counts.emplace_back(by_character[c], c);
    }
    std::ranges::sort(counts, std::greater<>());
    return counts;
  }

  std::size_t total_;
  std::size_t budget_;
  std::mt19937_64 random_;  // The standard fixes this generator's output, unlike its distributions'.
  std::vector<bool> seen_ = std::vector<bool>(invalid_character + 1);
  Lines sources_;
  Lines targets_;
};

}  // namespace maskattn::detail

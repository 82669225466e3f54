// Chooses the text that SentencePiece trains on, and feeds it from memory.
#pragma once

#include <sentencepiece_trainer.h>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/text/parallel_text.hpp"
#include "maskattn/text/unicode.hpp"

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

  void offer(const std::string& line, Lines& lines) {
    const bool drawn = random_() % std::max<std::size_t>(total_, 1) < budget_;
    if (has_text(line) && (note_characters(line) || drawn)) keep(line, lines);
  }

  /// Whether anything is left of the line after normalising. If no line has any, SentencePiece ends the process.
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

  /// SentencePiece would never see the characters of long lines, of lines with U+2585, or of its own three symbols.
  static void keep(std::string line, Lines& lines) {
    line = replace_all(line, "\xE2\x96\x85", " ");
    for (const std::string symbol : {"unk>", "s>", "/s>"}) line = replace_all(line, "<" + symbol, "< " + symbol);
    constexpr std::size_t longest = 4096;
    std::string_view rest = line;
    while (rest.size() > longest) {
      std::size_t cut = rest.rfind(' ', longest);
      if (cut == 0 || cut == std::string_view::npos) {
        for (cut = longest; cut > longest - 3 && is_continuation_byte(rest[cut]);) --cut;
      }
      lines.emplace_back(rest.substr(0, cut));
      rest.remove_prefix(cut);
    }
    lines.emplace_back(rest);
  }

  std::size_t total_;
  std::size_t budget_;
  std::mt19937_64 random_;  // The standard fixes this generator's output, unlike its distributions'.
  std::vector<bool> seen_ = std::vector<bool>(invalid_character + 1);
  Lines sources_;
  Lines targets_;
};

}  // namespace maskattn::detail

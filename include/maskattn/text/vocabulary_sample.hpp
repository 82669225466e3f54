// Chooses the text that SentencePiece trains on, and feeds it from memory.
#pragma once

#include <sentencepiece_trainer.h>

#include <cstddef>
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

  explicit VocabularySample(const ParallelText& text, std::size_t budget = default_budget) {
    std::size_t total = 0;
    for (const auto* side : {&text.sources, &text.targets}) {
      for (const std::string& line : *side) total += line.size() + 1;
    }
    std::mt19937_64 random(total);  // The standard fixes this generator's output, unlike its distributions'.
    for (const auto* side : {&text.sources, &text.targets}) {
      for (const std::string& line : *side) {
        const bool drawn = random() % total < budget;
        if (has_text(line) && (note_characters(line) || drawn)) add(line);
      }
    }
  }

  bool done() const override { return next_ == lines_.size(); }
  void Next() override { ++next_; }
  const std::string& value() const override { return lines_[next_]; }

  /// SentencePiece's own type in older releases, Abseil's in newer ones.
  using Status = decltype(std::declval<const SentenceIterator&>().status());
  Status status() const override { return {}; }

 private:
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
  void add(std::string line) {
    line = replace_all(line, "\xE2\x96\x85", " ");
    for (const std::string symbol : {"unk>", "s>", "/s>"}) line = replace_all(line, "<" + symbol, "< " + symbol);
    constexpr std::size_t longest = 4096;
    std::string_view rest = line;
    while (rest.size() > longest) {
      std::size_t cut = rest.rfind(' ', longest);
      if (cut == 0 || cut == std::string_view::npos) {
        for (cut = longest; cut > longest - 3 && is_continuation_byte(rest[cut]);) --cut;
      }
      lines_.emplace_back(rest.substr(0, cut));
      rest.remove_prefix(cut);
    }
    lines_.emplace_back(rest);
  }

  std::vector<bool> seen_ = std::vector<bool>(invalid_character + 1);
  std::vector<std::string> lines_;
  std::size_t next_ = 0;
};

}  // namespace maskattn::detail

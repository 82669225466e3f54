// The normalisers NFC, NFD, NFKC and NFKD, with the origin of each character.
#pragma once

#include <unicode/edits.h>
#include <unicode/normalizer2.h>
#include <unicode/stringoptions.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "maskattn/tokenizers/patterns.hpp"
#include "maskattn/tokenizers/stretch.hpp"

namespace maskattn::detail {

class NormalForm {
 public:
  explicit NormalForm(std::string_view name) {
    UErrorCode status = U_ZERO_ERROR;
    rules_ = icu::Normalizer2::getInstance(nullptr, name.starts_with("NFK") ? "nfkc" : "nfc",
                                           name.ends_with('C') ? UNORM2_COMPOSE : UNORM2_DECOMPOSE, status);
    require_success(status, "load a normal form");
  }

  /// A character that Unicode 9 lacks stays as it is, and nothing moves past it. Ordering the marks on one letter takes
  /// quadratic time, so a heap of them is taken in parts.
  void operator()(const Stretch& whole, OnStretch next) const {
    constexpr int most_marks = 500;
    const std::string_view text = whole.text;
    if (std::ranges::all_of(text, is_ascii)) return next(whole);
    Rewrite rewrite(whole);
    std::size_t done = 0;
    int marks = 0;
    for (std::size_t at = 0; at < text.size();) {
      const std::size_t start = at;
      const char32_t character = next_character(text, at);
      marks = character < 0x80 || rules_->hasBoundaryBefore(static_cast<UChar32>(character)) != 0 ? 0 : marks + 1;
      const bool is_new = character >= 0x80 && is_newer_than(9, character);
      if (!is_new && marks <= most_marks) continue;
      normalize(rewrite, text.substr(0, start), done);
      done = is_new ? at : start;
      marks = 0;
    }
    normalize(rewrite, text, done);
    next(rewrite.finish());
  }

 private:
  /// The `text` from `from` on.
  void normalize(Rewrite& rewrite, std::string_view text, std::size_t from) const {
    UErrorCode status = U_ZERO_ERROR;
    std::string changes;
    icu::StringByteSink<std::string> sink(&changes);
    icu::Edits edits;
    rules_->normalizeUTF8(U_OMIT_UNCHANGED_TEXT, text.substr(from), sink, &edits, status);
    for (auto edit = edits.getFineChangesIterator(); edit.next(status) != 0;) {
      const std::size_t start = from + edit.sourceIndex();
      replace(rewrite, text.substr(0, start + edit.oldLength()), start,
              std::string_view(changes).substr(edit.replacementIndex(), edit.newLength()));
    }
    require_success(status, "normalise a text");
  }

  /// The `text` from `from` on. It is the first character that splits, or that others merge into, so those after it
  /// keep their origins.
  void replace(Rewrite& rewrite, std::string_view text, std::size_t from, std::string_view normal) const {
    const Index growth = count_characters(normal) - count_characters(text.substr(from));
    std::size_t old_end = from;
    icu::UnicodeString parts;
    rules_->getDecomposition(static_cast<UChar32>(next_character(text, old_end)), parts);
    for (Index merged = growth; merged < 0; ++merged) next_character(text, old_end);
    std::size_t new_end = 0;
    next_character(normal, new_end);
    for (Index split = std::min<Index>(growth, parts.countChar32() - 1); split > 0; --split)
      next_character(normal, new_end);
    rewrite.replace(from, old_end, normal.substr(0, new_end));
    rewrite.replace(old_end, text.size(), normal.substr(new_end));
  }

  const icu::Normalizer2* rules_ = nullptr;
};

}  // namespace maskattn::detail

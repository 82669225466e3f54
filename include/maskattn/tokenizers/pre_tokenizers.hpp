// The steps that cut a text into words, which no piece may span.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "maskattn/tokenizers/patterns.hpp"
#include "maskattn/tokenizers/stretch.hpp"

namespace maskattn::detail {

/// What becomes of the matches of a pattern.
enum class Delimiters { removed, isolated, merged_with_previous, merged_with_next, contiguous };

/// With `invert`, the delimiters are what lies between the matches.
inline TextStep splitting(Pattern pattern, Delimiters rule, bool invert = false) {
  return [pattern = std::move(pattern), rule, invert](const Stretch& whole, OnStretch next) {
    std::size_t start = 0;  // of the word that is growing
    std::size_t done = 0;
    bool after_delimiter = false;
    const auto end_word = [&] {
      if (done > start && (rule != Delimiters::removed || !after_delimiter)) next(whole.part(start, done));
      start = done;
    };
    const auto advance = [&](std::size_t end, bool delimiter) {
      const bool joins = (rule == Delimiters::merged_with_previous && delimiter && !after_delimiter) ||
                         (rule == Delimiters::merged_with_next && !delimiter && after_delimiter) ||
                         (rule == Delimiters::contiguous && delimiter == after_delimiter);
      if (!joins) end_word();
      done = end;
      after_delimiter = delimiter;
    };
    pattern(whole.text, [&](std::size_t match, std::size_t end) {
      if (match > done) advance(match, invert);
      advance(end, !invert);
    });
    if (whole.text.size() > done) advance(whole.text.size(), invert);
    end_word();
  };
}

/// Which stretches get a mark before them, if they have none: all, the one that starts the line, or none.
enum class PrependScheme { always, first, never };

/// Writes each space as `mark`.
inline TextStep marking_spaces(std::string mark, PrependScheme scheme) {
  return [mark = std::move(mark), scheme](const Stretch& whole, OnStretch next) {
    const bool wants_mark = scheme == PrependScheme::always || (scheme == PrependScheme::first && whole.starts_line);
    Rewrite rewrite(whole);
    if (wants_mark && !whole.text.starts_with(' ') && !whole.text.starts_with(mark)) rewrite.replace(0, 0, mark);
    for (auto at = whole.text.find(' '); at != std::string_view::npos; at = whole.text.find(' ', at + 1)) {
      rewrite.replace(at, at + 1, mark);
    }
    next(rewrite.finish());
  };
}

}  // namespace maskattn::detail

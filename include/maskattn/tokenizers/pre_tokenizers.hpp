// The steps that cut a text into words, which no piece may span.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/tokenizers/patterns.hpp"

namespace maskattn::detail {

struct Stretch {
  std::string_view text;
  bool starts_line = false;

  Stretch part(std::size_t from, std::size_t to) const {
    return {text.substr(from, to - from), starts_line && from == 0};
  }
};

using OnStretch = FunctionRef<void(const Stretch&)>;

/// Hands on each word as it is found, so that a long line needs no list of them.
using PreTokenizer = std::function<void(const Stretch&, OnStretch)>;

/// What becomes of the matches of a pattern.
enum class Delimiters { removed, isolated, merged_with_previous, merged_with_next, contiguous };

/// With `invert`, the delimiters are what lies between the matches.
inline PreTokenizer splitting(Pattern pattern, Delimiters rule, bool invert = false) {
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
inline PreTokenizer marking_spaces(std::string mark, PrependScheme scheme) {
  return [mark = std::move(mark), scheme](const Stretch& whole, OnStretch next) {
    std::string marked = replace_all(whole.text, " ", mark);
    const bool prepends = scheme == PrependScheme::always || (scheme == PrependScheme::first && whole.starts_line);
    if (prepends && !marked.starts_with(mark)) marked.insert(0, mark);
    next({marked, whole.starts_line});
  };
}

}  // namespace maskattn::detail

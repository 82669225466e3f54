// A part of a text on its way through a tokenizer's steps, which remembers where each of its bytes came from.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/core/function_ref.hpp"
#include "maskattn/text/unicode.hpp"
#include "maskattn/tokenizers/encoding.hpp"

namespace maskattn::detail {

/// U+FFFD.
inline constexpr std::string_view replacement_mark = "\xEF\xBF\xBD";

/// Of UTF-8.
inline Index count_characters(std::string_view text) {
  return std::ssize(text) - std::ranges::count_if(text, is_continuation_byte);
}

struct Stretch {
  std::string_view text;
  std::span<const TextRange> origins{};  ///< By byte, its character in the caller's text. Empty if nobody asks.
  bool starts_line = false;

  Stretch part(std::size_t from, std::size_t to) const {
    return {text.substr(from, to - from), origins.empty() ? origins : origins.subspan(from, to - from),
            starts_line && from == 0};
  }

  /// Of at least one byte.
  TextRange origin(std::size_t from, std::size_t to) const {
    return origins.empty() ? TextRange{} : TextRange{origins[from].begin, origins[to - 1].end};
  }
};

using OnStretch = FunctionRef<void(const Stretch&)>;

/// A normaliser hands on one stretch. A pre-tokenizer hands on each word as it is found, so it needs no list of them.
using TextStep = std::function<void(const Stretch&, OnStretch)>;

inline void run_steps(std::span<const TextStep> steps, const Stretch& stretch, OnStretch next) {
  if (steps.empty()) return next(stretch);
  if (steps.size() == 1) return steps.front()(stretch, next);
  steps.front()(stretch, [&](const Stretch& result) { run_steps(steps.subspan(1), result, next); });
}

/// Changes parts of a stretch, from left to right. It copies nothing unless there is a change.
class Rewrite {
 public:
  explicit Rewrite(const Stretch& source) : source_(source) {}

  /// As in Hugging Face's tokenizers, the new characters take the origins of the old ones in turn, and any further ones
  /// that of the last. Where there is no old one, they take that of the neighbour.
  void replace(std::size_t from, std::size_t to, std::string_view bytes) {
    keep_up_to(from);
    done_ = to;
    is_changed_ = true;
    text_ += bytes;
    if (source_.origins.empty()) return;
    std::size_t old = from == to && from > 0 ? from - 1 : from;
    for (std::size_t at = 0, next_old = from; at < bytes.size(); ++at) {
      if (!is_continuation_byte(bytes[at]) && next_old < to) {
        old = next_old;
        next_character(source_.text, next_old);
      }
      origins_.push_back(source_.origins[old]);
    }
  }

  /// The result lives as long as this does.
  Stretch finish() {
    if (!is_changed_) return source_;
    keep_up_to(source_.text.size());
    return {text_, origins_, source_.starts_line};
  }

 private:
  void keep_up_to(std::size_t end) {
    if (end == done_) return;
    const Stretch kept = source_.part(done_, end);
    text_ += kept.text;
    origins_.insert(origins_.end(), kept.origins.begin(), kept.origins.end());
  }

  Stretch source_;
  std::size_t done_ = 0;
  bool is_changed_ = false;
  std::string text_;
  std::vector<TextRange> origins_;
};

/// Hands on the caller's text, with U+FFFD for what is not UTF-8.
inline void start_stretch(std::string_view text, bool with_origins, OnStretch next) {
  std::vector<TextRange> origins(with_origins ? text.size() : 0);
  Rewrite rewrite({text, origins, true});
  const char* const bytes = text.data();
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t start = at;
    UChar32 character = 0;
    U8_NEXT(bytes, at, text.size(), character);  // NOLINT(bugprone-inc-dec-in-conditions)
    if (with_origins) std::ranges::fill(std::span(origins).subspan(start, at - start), TextRange{start, at});
    if (character < 0) rewrite.replace(start, at, replacement_mark);
  }
  next(rewrite.finish());
}

}  // namespace maskattn::detail

// Gives a model something that it will copy in place of each span, and puts the spans back in its output.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/core/function_ref.hpp"
#include "maskattn/corpus/query.hpp"
#include "maskattn/text/passage.hpp"

namespace maskattn::detail {

/// In the order to try them.
enum class StandInStyle {
  natural,   ///< The span itself if the model can read it, or a word in plain Latin letters, or else as `brackets`.
  brackets,  ///< [1], which pretrained models know from footnotes.
  numbers,   ///< 21, for a model that has seen no brackets.
};

class StandIns {
 public:
  using IsReadable = FunctionRef<bool(std::string_view)>;

  StandIns(const Passage& passage, StandInStyle style, IsReadable is_readable) {
    if (!passage.spans.empty()) reserve_words(passage.text);
    const std::string_view start = passage.text.substr(0, 0);
    const std::string_view end = passage.text.substr(passage.text.size());
    std::string_view last = start;
    std::map<std::string_view, std::string> chosen;  // by the span's text
    for (const Span& span : passage.spans) {
      source_ += text_between(std::exchange(last, span.text), span.text);
      if (span.text == "\u2010" || span.text == "\u2011") {  // Such a hyphen belongs to its word, which is translated.
        source_ += '-';
        continue;
      }
      std::string& stand_in = chosen[span.text];
      if (stand_in.empty()) stand_in = choose(span.text, style, is_readable);
      const bool joins_before = ends_with_such(text_between(start, span.text), is_word_character);
      const bool joins_after = starts_with_such(text_between(span.text, end), is_word_character);
      Entry& entry = entries_.try_emplace(stand_in, Entry{span}).first->second;
      entry.count += 1;
      entry.joins_before = entry.joins_before && joins_before;
      entry.joins_after = entry.joins_after && joins_after;
      if (span.kind != Span::Kind::term) markup_.push_back(span.text);

      if (ends_with_such(source_, is_word_character) && starts_with_such(stand_in, is_word_character)) source_ += ' ';
      source_ += stand_in;
      if (joins_after && ends_with_such(stand_in, is_word_character)) source_ += ' ';
    }
    source_ += text_between(last, end);
  }

  /// What the model is to read.
  const std::string& source() const { return source_; }

  /// The source, with a prefix and terms that have the same stand-ins.
  Query query(const std::string& prefix, std::vector<std::string> terms, std::uint64_t id) const {
    for (std::string& term : terms) term = with_stand_ins(term);
    return {.text = source_, .prefix = with_stand_ins(prefix), .terms = std::move(terms), .id = id};
  }

  /// Returns whether the output has each span as often as the passage, and the tags in their order.
  bool restore(Translation& output) const {
    for (std::string& term : output.missing_terms) term = with_spans(term).text;
    auto [text, is_complete] = with_spans(output.text);
    output.text = std::move(text);
    return is_complete;
  }

 private:
  struct Entry {
    Span span;
    int count = 0;
    bool joins_before = true;  ///< It touches a word there, as a tag does, so a space in the output is the model's.
    bool joins_after = true;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;  ///< By the stand-in.

  struct Restored {
    std::string text;
    bool is_complete;
  };

  std::string with_stand_ins(std::string_view text) const {
    std::string result;
    while (!text.empty()) {
      const auto starts = [&](const auto& each) { return text.starts_with(each.second.span.text); };
      const auto found = std::ranges::find_if(entries_, starts);
      result += found == entries_.end() ? text.substr(0, 1) : found->first;
      text.remove_prefix(found == entries_.end() ? 1 : found->second.span.text.size());
    }
    return result;
  }

  Restored with_spans(std::string_view output) const {
    std::string text;
    std::map<std::string_view, int> found;
    std::vector<std::string_view> markup;
    for (std::size_t at = 0; at < output.size();) {
      const auto* match = entry_at(output, at);
      if (match == nullptr) {
        text += output[at++];
        continue;
      }
      const auto& [stand_in, entry] = *match;
      if (entry.joins_before && text.ends_with(' ')) text.pop_back();
      text += entry.span.text;
      at += stand_in.size();
      if (entry.joins_after && output.substr(at).starts_with(' ')) ++at;
      found[stand_in] += 1;
      if (entry.span.kind != Span::Kind::term) markup.push_back(entry.span.text);
    }
    const auto is_there = [&](const auto& each) { return found[each.first] == each.second.count; };
    return {std::move(text), std::ranges::all_of(entries_, is_there) && markup == markup_};
  }

  /// No stand-in may be a word that the passage has already.
  void reserve_words(std::string_view text) {
    for (std::size_t end = 0; end < text.size();) {
      const std::size_t start = end;
      while (starts_with_such(text.substr(end), is_word_character)) next_character(text, end);
      if (end > start) taken_.emplace(text.substr(start, end - start));
      if (end < text.size()) next_character(text, end);
    }
  }

  std::string choose(std::string_view span, StandInStyle style, IsReadable is_readable) {
    constexpr std::size_t longest_to_copy = 40;
    if (style == StandInStyle::natural && span.size() <= longest_to_copy) {
      if (is_readable(span)) return std::string(span);
      const auto is_other = [](char32_t c) { return !is_letter(c) && c != ' '; };
      std::string plain = any_character(span, is_other) ? "" : in_plain_latin(span);
      if (plain.size() > 2 && is_readable(plain) && taken_.insert(plain).second) return plain;
    }
    const bool bare = style == StandInStyle::numbers || !is_readable("[1]");
    while (true) {
      std::string number = std::to_string(++numbers_ + (bare ? 20 : 0));  // a model spells out the smallest
      if (!taken_.contains(number)) return bare ? number : '[' + number + ']';
    }
  }

  /// The longest stand-in that starts here, unless it is only a part of a word or a number.
  const Entries::value_type* entry_at(std::string_view output, std::size_t at) const {
    const std::string_view rest = output.substr(at);
    if (starts_with_such(rest, is_word_character) && ends_with_such(output.substr(0, at), is_word_character))
      return nullptr;
    const Entries::value_type* longest = nullptr;
    for (auto each = entries_.lower_bound(rest.substr(0, 1)); each != entries_.end() && each->first[0] == rest[0];
         ++each) {
      const std::string& stand_in = each->first;
      if (!rest.starts_with(stand_in)) continue;
      const bool runs_on = ends_with_such(stand_in, is_word_character) &&
                           starts_with_such(rest.substr(stand_in.size()), is_word_character);
      if (!runs_on) longest = &*each;
    }
    return longest;
  }

  std::string source_;
  Entries entries_;
  std::vector<std::string_view> markup_;  ///< In the passage's order.
  std::set<std::string> taken_;
  int numbers_ = 0;
};

}  // namespace maskattn::detail

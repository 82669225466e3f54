// A Jinja template as a list of tags in one spelling, so that two templates can be compared. Nothing here runs one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "maskattn/text/regex.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn::detail {

/// The first word is "%" for a statement and "{" for an output. A string is `string_mark` and its characters.
using TemplateTag = std::vector<std::string>;

inline constexpr char string_mark = '"';

/// The word for a string in quotes. One with an escape that is not known here is like no other word.
inline std::string string_word(std::string_view quoted) {
  std::string word(1, string_mark);
  for (std::size_t i = 1; i + 1 < quoted.size(); ++i) {
    const bool is_escape = quoted[i] == '\\';
    const char c = quoted[is_escape ? ++i : i];
    if (c == '\r' || (is_escape && std::string_view("n\\'\"").find(c) == std::string_view::npos)) return "?";
    word += is_escape && c == 'n' ? '\n' : c;
  }
  return word;
}

/// Adds a word, and writes 'a' + 'b' as 'ab', and x['key'] as x.key.
inline void add_word(TemplateTag& tag, const std::string& word) {
  const std::size_t size = tag.size();
  if (size > 2 && word.starts_with(string_mark) && tag[size - 1] == "+" && tag[size - 2].starts_with(string_mark)) {
    tag.pop_back();
    tag.back() += word.substr(1);
  } else if (size > 2 && word == "]" && tag[size - 1].starts_with(string_mark) && tag[size - 2] == "[") {
    tag[size - 2] = ".";
    tag[size - 1].erase(0, 1);
  } else {
    tag.push_back(word);
  }
}

inline constexpr const char* quoted_pattern = R"('(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+")";

/// `source` has the tag's brackets.
inline TemplateTag tag_of(std::string_view source) {
  static const Regex word(concat('(', quoted_pattern, R"()|\w+|[=!]=|\S)"), UREGEX_DOTALL);
  std::string_view inside = source.substr(2, source.size() - 4);
  if (inside.starts_with('-')) inside.remove_prefix(1);
  if (inside.ends_with('-')) inside.remove_suffix(1);
  TemplateTag tag{std::string(source.substr(1, 1))};
  word.for_each_match(inside, [&](const Regex::Match& match) {
    const std::string_view text = inside.substr(match.start, match.end - match.start);
    add_word(tag, match.group == 1 ? string_word(text) : std::string(text));
  });
  return tag;
}

/// What is written of the text between two tags, either of which may be absent. As in transformers, a statement or a
/// comment takes its indent and the line break after it along.
inline std::string_view written_between(std::string_view before, std::string_view text, std::string_view after) {
  const auto is_silent = [](std::string_view tag) { return !tag.empty() && tag[1] != '{'; };
  if (after.empty() && text.ends_with('\n')) text.remove_suffix(1);
  if (!after.empty() && after[2] == '-') text = trimmed_end(text);
  const std::size_t indent = text.find_last_not_of(" \t") + 1;
  if (is_silent(after) && (indent == 0 ? before.empty() : text[indent - 1] == '\n')) text = text.substr(0, indent);
  if (!before.empty() && before[before.size() - 3] == '-') text = trimmed_start(text);
  if (is_silent(before) && text.starts_with('\n')) text.remove_prefix(1);
  return text;
}

/// Without the comments. Text that is written between tags becomes the output of a string.
inline std::vector<TemplateTag> template_tags(std::string_view source) {
  static const Regex any_tag(concat(R"(\{#.*?#\}|\{[{%](?:)", quoted_pattern, R"(|[^'"])*?[}%]\})"), UREGEX_DOTALL);
  std::vector<TemplateTag> tags;
  std::string_view before;
  std::size_t position = 0;
  const auto add_text = [&](std::size_t end, std::string_view after) {
    const std::string_view text = written_between(before, source.substr(position, end - position), after);
    if (!text.empty()) tags.push_back({"{", concat(string_mark, text)});
  };
  any_tag.for_each_match(source, [&](const Regex::Match& match) {
    const std::string_view tag = source.substr(match.start, match.end - match.start);
    add_text(match.start, tag);
    if (!tag.starts_with("{#")) tags.push_back(tag_of(tag));
    before = tag;
    position = match.end;
  });
  add_text(source.size(), {});
  return tags;
}

}  // namespace maskattn::detail

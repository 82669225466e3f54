// A corpus of sentence pairs, read from two files that match line by line.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/text/lines.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn {

/// `sources[i]` pairs with `targets[i]`. Blank lines are kept, so pair i is line i + 1 of both files.
struct ParallelText {
  std::string source_name{};  ///< For messages.
  std::string target_name{};
  std::vector<std::string> sources{};
  std::vector<std::string> targets{};
};

/// Reads both files by the rules of `LineReader`. Unequal line counts are an Error.
inline ParallelText read_parallel_text(const std::filesystem::path& source, const std::filesystem::path& target) {
  detail::require(source != "-" || target != "-", "stdin cannot hold both the sources and the targets");
  LineReader source_reader(source);
  ParallelText text{.source_name = source_reader.name(), .sources = detail::remaining_lines(source_reader)};
  LineReader target_reader(target);
  text.target_name = target_reader.name();
  text.targets = detail::remaining_lines(target_reader);
  if (text.sources.size() == text.targets.size()) return text;

  const std::size_t pairs = std::min(text.sources.size(), text.targets.size());
  const auto surplus = std::span(text.sources.size() > pairs ? text.sources : text.targets).subspan(pairs);
  detail::fail(text.source_name, " has ", text.sources.size(), text.sources.size() == 1 ? " line" : " lines", " but ",
               text.target_name, " has ", text.targets.size(), "; each source line needs one target line",
               std::ranges::all_of(surplus, is_blank) ? ". The longer file ends in blank lines" : "");
}

}  // namespace maskattn

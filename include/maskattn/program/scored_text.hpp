// The files that `maskattn score` compares, as lists of one length.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/program/input_flags.hpp"

namespace maskattn::detail::cli {

/// Output on stdin is UTF-8, as `generate` writes it, whatever the encoding of the files.
inline ReadOptions output_options(const std::string& path, const InputFlags& input) {
  const ReadOptions options = input.options();
  return path == "-" && !options.encoding.empty() ? ReadOptions{.name = "stdin (--encoding is only for named files)"}
                                                  : options;
}

/// Each file is read once, since any of them may be a pipe. Blank lines after the last text of any file do not count.
class ScoredText {
 public:
  using Lines = std::vector<std::string>;

  ScoredText(const Lines& output_paths, const Lines& reference_paths, const InputFlags& input) {
    std::vector<File> files;
    for (const std::string& path : reference_paths) files.emplace_back(path, TextSide::target, input);
    for (const std::string& path : output_paths) files.emplace_back(path, TextSide::source, input);
    const File& longest = *std::ranges::max_element(files, {}, &File::last_text);
    const File& shortest = *std::ranges::min_element(files, {}, [](const File& file) { return file.rows.size(); });
    const auto [later, earlier] = std::pair(std::max(&longest, &shortest), std::min(&longest, &shortest));
    require(shortest.rows.size() >= longest.last_text, "line counts differ: ", later->name, " has ", later->rows.size(),
            " and ", earlier->name, " has ", earlier->rows.size(), "; each hypothesis needs one reference");
    require(longest.last_text > 0, input_name(output_paths.front()), ": is empty, so there is nothing to score");
    for (const File& file : files) file.add_to(file.side == TextSide::source ? outputs : references, longest.last_text);
  }

  std::vector<Lines> outputs;
  std::vector<Lines> references;

 private:
  struct File {
    std::string name;
    TextSide side;
    std::vector<Lines> rows;    ///< Each has one text, or those of a JSON list.
    std::size_t last_text = 0;  ///< The number of rows up to the last that is not blank.
    std::size_t most_texts = 1;

    File(const std::string& path, TextSide which, const InputFlags& input) : name(input_name(path)), side(which) {
      const bool is_output = side == TextSide::source;
      const std::size_t limit = is_output ? 1 : 100;
      SentenceReader reader(path, input.table_of(path, side),
                            is_output ? output_options(path, input) : input.options());
      while (auto texts = reader.next_list()) {
        require(texts->size() <= limit, name, ':', reader.line_number(), ": has a list of ", texts->size(),
                " texts, but ", is_output ? "an output is one" : "a line has at most 100 references");
        most_texts = std::max(most_texts, texts->size());
        if (!std::ranges::all_of(*texts, is_blank)) last_text = rows.size() + 1;
        rows.push_back(std::move(*texts));
      }
    }

    /// A shorter list repeats its last text, which changes no metric.
    void add_to(std::vector<Lines>& sets, std::size_t count) const {
      for (std::size_t r = 0; r < most_texts; ++r) {
        Lines& lines = sets.emplace_back();
        for (std::size_t i = 0; i < count; ++i) lines.push_back(rows[i][std::min(r, rows[i].size() - 1)]);
      }
    }
  };
};

}  // namespace maskattn::detail::cli

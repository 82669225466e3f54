// What the tests of several metrics share.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "maskattn/text/lines.hpp"

namespace support {

/// A metric of the caller's own: the mean of the lines' scores.
struct MeanOfLines {
  double total = 0;
  double lines = 0;

  MeanOfLines& operator+=(const MeanOfLines& other) {
    total += other.total;
    lines += other.lines;
    return *this;
  }
  double score() const { return total / lines; }
};

/// A WMT17 system's German output, with `prefix` before its first line.
inline std::vector<std::string> wmt17_output(const std::filesystem::path& folder, const std::string& system,
                                             const std::string& prefix) {
  auto lines = maskattn::read_lines(folder / ("en-de.hyp." + system));
  lines.front().insert(0, prefix);
  return lines;
}

}  // namespace support

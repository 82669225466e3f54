// Where a subcommand writes its answers: stdout or a file.
#pragma once

#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "maskattn/files/os.hpp"
#include "maskattn/program/usage.hpp"

namespace maskattn::detail::cli {

/// "-" among the inputs is stdin, which may come from a file too.
inline void refuse_to_overwrite(const std::string& output, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (std::filesystem::is_regular_file(output, absent) &&
        std::filesystem::equivalent(output, input == "-" ? "/dev/stdin" : input, absent)) {
      throw UsageError(output + ": is an input, and would be overwritten");
    }
  }
}

/// A file is replaced only once there is something to write, so a run that fails at its start leaves it whole.
class OutputFile {
 public:
  explicit OutputFile(std::string path) : path_(std::move(path)) {}

  std::ostream& stream() {
    if (path_ == "-") return std::cout;
    if (!file_.is_open()) file_.open(path_, std::ios::binary);
    return file_;
  }

  void flush() {
    if (stream().flush()) return;
    const std::string cause = last_os_error();
    fail(path_ == "-" ? "stdout" : path_, ": cannot write: ", cause);
  }

 private:
  std::string path_;
  std::ofstream file_;
};

}  // namespace maskattn::detail::cli

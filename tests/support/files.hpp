// Scratch files for tests, and the way to the public data that some of them need.
#pragma once

#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace support {

/// A new, empty folder, removed with its content at the end of the scope.
class TempDir {
 public:
  TempDir() {
    while (path_.empty() || !std::filesystem::create_directory(path_)) {
      path_ = std::filesystem::temp_directory_path() / ("maskattn-test-" + std::to_string(std::random_device{}()));
    }
  }
  TempDir(const TempDir&) = delete;
  TempDir(TempDir&&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  TempDir& operator=(TempDir&&) = delete;
  ~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream out(path, std::ios::binary);
  if (!(out << bytes << std::flush)) throw std::runtime_error("cannot write " + path.string());
}

inline std::string read_file(const std::filesystem::path& path) {
  const std::ifstream in(path, std::ios::binary);
  if (!in) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream bytes;
  bytes << in.rdbuf();
  return bytes.str();
}

/// A file or folder of the public data. If it is absent, the test should return: the line printed here makes CTest
/// report it as skipped.
std::optional<std::filesystem::path> corpus_folder(const std::filesystem::path& relative);

/// The path of a file or folder under tests/.
std::string test_file(const std::string& relative);

}  // namespace support

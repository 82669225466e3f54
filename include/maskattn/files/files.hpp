// Reads whole files, and replaces them so that a failure never leaves half of one.
#pragma once

#include <cerrno>
#include <concepts>
#include <exception>
#include <filesystem>
#include <fstream>
#include <ostream>
#include <random>
#include <string>
#include <system_error>

#include "maskattn/core/error.hpp"
#include "maskattn/files/os.hpp"

namespace maskattn::detail {

/// False too if it cannot be told.
inline bool file_exists(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

inline std::string read_file(const std::filesystem::path& path) { return InputFile(path).read_all(); }

inline void refuse_lfs_pointer(const std::string& bytes, const std::filesystem::path& path) {
  require(!bytes.starts_with("version https://git-lfs"), path.string(),
          ": a Git LFS pointer, not the file. Fetch it with: git lfs pull");
}

/// Like `read_file`, but refuses a Git LFS pointer.
inline std::string read_model_file(const std::filesystem::path& path) {
  std::string bytes = read_file(path);
  refuse_lfs_pointer(bytes, path);
  return bytes;
}

/// Creates a folder and its parents. Returns false if it existed already.
inline bool create_folder(const std::filesystem::path& path) {
  std::error_code error;
  const bool is_new = std::filesystem::create_directories(path, error);
  require(!error, path.string(), ": cannot create the folder: ", error.message());
  return is_new;
}

inline std::filesystem::path temporary_beside(std::filesystem::path path) {
  return path += concat(".tmp", std::random_device{}());
}

/// Throws if the stream has failed, with the cause from `errno`, since a stream does not report one.
inline void require_good(const std::ostream& out) {
  if (!out) fail(errno != 0 ? last_os_error() : "the stream failed");
}

/// Calls `write` on a temporary file beside `path`, and renames that over `path` once it is safely on disk.
/// After any failure `path` is as it was, the temporary file is gone, and the Error names the path and the cause.
template <std::invocable<std::ostream&> Write>
void write_atomically(const std::filesystem::path& path, const Write& write) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::file_status old = fs::status(path, ignored);
  // Renaming would replace a device or a pipe, not write to it.
  require(!fs::exists(old) || fs::is_regular_file(old), path.string(), ": cannot write: it is not a regular file");

  const fs::path temporary = temporary_beside(path);
  try {
    errno = 0;
    std::ofstream out(temporary, std::ios::binary);
    require_good(out);
    out.imbue(std::locale::classic());
    if (fs::exists(old)) fs::permissions(temporary, old.permissions(), ignored);
    errno = 0;
    write(out);
    out.close();
    require_good(out);
    std::error_code error = sync_to_disk(temporary);
    if (!error) fs::rename(temporary, path, error);
    if (error) fail(error.message());
  } catch (const std::exception& cause) {
    fs::remove(temporary, ignored);
    fail(path.string(), ": cannot write: ", cause.what());
  } catch (...) {
    fs::remove(temporary, ignored);
    throw;
  }
  // Makes the rename itself durable. The new file is in place by now, so a failure here is no failure to write.
  ignored = sync_to_disk(path.has_parent_path() ? path.parent_path() : ".");
}

}  // namespace maskattn::detail

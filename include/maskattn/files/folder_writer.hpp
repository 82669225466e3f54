// Replaces several files of a folder atomically, and locks out other writers meanwhile.
//
// New files are written to `.saving`. Renaming that to `.saved` commits them. They are then moved up one by one; after
// a crash, whoever opens the folder next finishes the move. So readers only ever see plain files.
#pragma once

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "maskattn/core/function_ref.hpp"
#include "maskattn/files/files.hpp"

namespace maskattn::detail {

/// Empty if the folder cannot be read. config.json comes last, since its presence marks the folder as a model.
inline std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  std::error_code error;
  for (std::filesystem::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    files.push_back(at->path());
  }
  std::ranges::partition(files, [](const std::filesystem::path& file) { return file.filename() != "config.json"; });
  return files;
}

/// Moves committed files into place. Any number of processes may do so at once.
inline std::error_code finish_save(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!fs::exists(folder / ".saved", error)) return {};
  for (const fs::path& file : files_in(folder / ".saved")) {
    fs::rename(file, folder / file.filename(), error);
    if (error && error != std::errc::no_such_file_or_directory) return error;
  }
  error = sync_to_disk(folder);
  fs::remove(folder / ".saved", error);
  return error;
}

/// Holds a folder's write lock while it lives. It creates the folder, and removes it again if it stays empty.
class FolderWriter {
 public:
  explicit FolderWriter(std::filesystem::path folder) : folder_(std::move(folder)), lock_(path() / ".lock") {
    require(lock_.held(), path().string(), ": another run is writing to this folder. Wait for it, or choose another");
    finish();
    std::error_code ignored;
    std::filesystem::remove_all(path() / ".saving", ignored);
  }

  const std::filesystem::path& path() const { return folder_.path; }

  /// `write` puts files in the folder that it is given, with `write_atomically`. They replace those of their names.
  void replace(FunctionRef<void(const std::filesystem::path&)> write) const {
    const std::filesystem::path staged = path() / ".saving";
    try {
      create_folder(staged);
      write(staged);
      commit(staged);
    } catch (const std::exception& cause) {
      std::error_code ignored;
      std::filesystem::remove_all(staged, ignored);
      fail(cause.what(), ". The files of ", path().string(), " are as they were");
    }
    finish();
  }

 private:
  struct CreatedFolder {
    std::filesystem::path path;
    bool is_new;

    explicit CreatedFolder(std::filesystem::path folder) : path(std::move(folder)), is_new(create_folder(path)) {}
    CreatedFolder(const CreatedFolder&) = delete;
    CreatedFolder& operator=(const CreatedFolder&) = delete;
    ~CreatedFolder() {
      if (std::error_code not_empty; is_new) std::filesystem::remove(path, not_empty);
    }
  };

  void commit(const std::filesystem::path& staged) const {
    namespace fs = std::filesystem;
    std::error_code error;
    for (const fs::path& file : files_in(staged)) {
      const fs::path final = path() / file.filename();
      const fs::file_status old = fs::status(final, error);
      require(!fs::exists(old) || fs::is_regular_file(old), final.string(), ": cannot write: it is not a regular file");
      if (fs::exists(old)) fs::permissions(file, old.permissions(), error);
    }
    fs::rename(staged, path() / ".saved", error);
    require(!error, path().string(), ": cannot write: ", error.message());
    error = sync_to_disk(path());
  }

  void finish() const {
    const std::error_code error = finish_save(path());
    require(!error, (path() / ".saved").string(), ": cannot move these files up a folder: ", error.message());
  }

  CreatedFolder folder_;
  FileLock lock_;
};

}  // namespace maskattn::detail

// The few calls to the operating system, for files, memory and the terminal, that the standard library lacks.
#pragma once

// On Windows this uses only the C runtime, which keeps the macros of <windows.h> out of the user's files.
#include <fcntl.h>
#include <sys/stat.h>
#if defined(_WIN32)
#include <io.h>
#include <share.h>
#else
#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <mutex>
#include <new>
#include <span>
#include <string>
#include <system_error>
#include <utility>

#include "maskattn/core/error.hpp"

namespace maskattn::detail {

/// The same calls on each system. As in POSIX, a negative result is a failure, and `errno` has its cause.
namespace os {
#if defined(_WIN32)

inline int open(const std::filesystem::path& path) {
  return ::_wopen(path.c_str(), _O_RDONLY | _O_BINARY | _O_NOINHERIT);
}

inline int duplicate_standard_input() {
  const int file = ::_dup(0);
  if (file >= 0) ::_setmode(file, _O_BINARY);  // Text mode would drop CRs, and stop at the byte 0x1A.
  return file;
}

inline void close(int file) { ::_close(file); }
inline std::int64_t seek_end(int file) { return ::_lseeki64(file, 0, SEEK_END); }
inline std::int64_t read(int file, void* to, unsigned count) { return ::_read(file, to, count); }

inline std::int64_t read_at(int file, void* to, unsigned count, std::int64_t offset) {
  static std::mutex one_position;
  const std::scoped_lock lock(one_position);
  return ::_lseeki64(file, offset, SEEK_SET) < 0 ? -1 : read(file, to, count);
}

inline void prefer_huge_pages(void* /*first*/, std::size_t /*size*/) {}

/// A pipe's size is the number of bytes that wait in it. Its end goes unseen, and so does a console's input.
inline bool readable(int file, int /*milliseconds*/) {
  struct ::_stat64 status {};
  return ::_fstat64(file, &status) == 0 && ((status.st_mode & _S_IFMT) == _S_IFREG || status.st_size > 0);
}

/// The C runtime cannot open a folder, so that is left to the file system's journal.
inline int open_to_sync(const std::filesystem::path& path) { return ::_wopen(path.c_str(), _O_WRONLY | _O_NOINHERIT); }
inline int sync(int file) { return ::_commit(file); }
inline constexpr bool syncs_folders = false;

inline int lock(const std::filesystem::path& path) {
  const int file = ::_wsopen(path.c_str(), _O_RDWR | _O_CREAT | _O_TEMPORARY | _O_NOINHERIT, _SH_DENYRW, _S_IWRITE);
  if (const int cause = errno; file < 0) errno = ::_waccess(path.c_str(), 0) == 0 ? EWOULDBLOCK : cause;
  return file;
}

inline void unlock(int file, const std::filesystem::path& /*path*/) { close(file); }

inline bool is_terminal(std::FILE* stream) { return ::_isatty(::_fileno(stream)) != 0; }

inline bool shares_input_with_parent() { return false; }

inline int terminal_columns(std::FILE* /*stream*/) {
  const char* columns = std::getenv("COLUMNS");
  return columns != nullptr ? static_cast<int>(std::strtol(columns, nullptr, 10)) : 0;
}

#else

inline int open(const std::filesystem::path& path) { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }
inline int duplicate_standard_input() { return ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0); }
inline void close(int file) { ::close(file); }
inline std::int64_t seek_end(int file) { return ::lseek(file, 0, SEEK_END); }
inline std::int64_t read(int file, void* to, unsigned count) { return ::read(file, to, count); }

inline std::int64_t read_at(int file, void* to, unsigned count, std::int64_t offset) {
  return ::pread(file, to, count, static_cast< ::off_t>(offset));
}

inline void prefer_huge_pages([[maybe_unused]] void* first, [[maybe_unused]] std::size_t size) {
#if defined(MADV_HUGEPAGE)
  ::madvise(first, size, MADV_HUGEPAGE);
#endif
}

inline bool readable(int file, int milliseconds) {
  ::pollfd request{.fd = file, .events = POLLIN, .revents = 0};
  return ::poll(&request, 1, milliseconds) > 0 && (request.revents & POLLNVAL) == 0;
}

inline int open_to_sync(const std::filesystem::path& path) { return open(path); }
inline int sync(int file) { return ::fsync(file); }
inline constexpr bool syncs_folders = true;

/// On a file system without locks, this always succeeds.
inline int lock(const std::filesystem::path& path) {
  while (true) {
    const int file = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) return -1;
    const bool taken = ::flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    struct ::stat status {};
    if (!taken && (::fstat(file, &status) != 0 || status.st_nlink > 0)) return file;
    close(file);  // If it was not taken, its last holder has just removed it.
    errno = EWOULDBLOCK;
    if (taken) return -1;
  }
}

inline void unlock(int file, const std::filesystem::path& path) {
  ::unlink(path.c_str());
  close(file);
}

inline bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) == 1; }

/// Whether stdin is also that of the process that started this one. Only Linux tells.
inline bool shares_input_with_parent() {
  std::error_code error;
  const auto parents = std::filesystem::read_symlink(concat("/proc/", ::getppid(), "/fd/0"), error);
  return !error && parents == std::filesystem::read_symlink("/proc/self/fd/0", error);
}

inline int terminal_columns(std::FILE* stream) {
  ::winsize size{};
  return ::ioctl(::fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

#endif
}  // namespace os

using os::is_terminal;

/// Why the last system call failed, such as "No space left on device".
inline std::string last_os_error() { return std::generic_category().message(errno); }

/// The width of the terminal behind stderr or stdout, or 80 if that is not known.
inline int terminal_columns() {
  for (std::FILE* stream : {stderr, stdout}) {
    if (const int columns = os::terminal_columns(stream); columns > 0) return columns;
  }
  return 80;
}

/// Uninitialised memory that is about to be filled. In huge pages, where the system has them, that takes one page fault
/// for each 2 MiB instead of 512, and those faults would cost more than the filling.
inline std::shared_ptr<std::byte> allocate_to_fill(std::size_t size) {
  constexpr std::size_t huge_page = std::size_t{1} << 21U;
  const std::align_val_t alignment{size < huge_page ? 64 : huge_page};
  auto* const memory = static_cast<std::byte*>(::operator new(size, alignment));
  if (size >= huge_page) os::prefer_huge_pages(memory, size);
  return {memory, [alignment](std::byte* first) { ::operator delete(first, alignment); }};
}

/// Waits until a file's content, or a folder's entries, would survive a power cut.
inline std::error_code sync_to_disk(const std::filesystem::path& path) {
  if (std::error_code ignored; !os::syncs_folders && std::filesystem::is_directory(path, ignored)) return {};
  const int descriptor = os::open_to_sync(path);
  if (descriptor < 0) return {errno, std::generic_category()};
  // EINVAL and ENOTSUP come from file systems that cannot sync; nothing more can be done there.
  const int error = os::sync(descriptor) == 0 || errno == EINVAL || errno == ENOTSUP ? 0 : errno;
  os::close(descriptor);
  return {error, std::generic_category()};
}

/// An exclusive lock on a file. The system releases it if the process dies, so it is never stale.
class FileLock {
 public:
  /// Does not wait for another holder.
  explicit FileLock(std::filesystem::path path) : path_(std::move(path)), descriptor_(os::lock(path_)) {
    if (held() || errno == EWOULDBLOCK) return;
    const std::string cause = last_os_error();
    fail(path_.parent_path().string(), ": cannot write: ", cause);
  }
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock() {
    if (held()) os::unlock(descriptor_, path_);
  }

  bool held() const { return descriptor_ >= 0; }

 private:
  std::filesystem::path path_;
  int descriptor_;
};

/// A file or pipe open for reading. Unlike a stream it has no buffer, so it can tell whether a read would wait.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path) : name_(path.string()) {
    std::error_code ignored;
    require(!name_.empty(), "cannot open a file: its path is empty");
    require(!std::filesystem::is_directory(path, ignored), name_, ": is a directory. Give the path of a file");
    descriptor_ = os::open(path);
    if (descriptor_ >= 0) return;
    const char* advice = errno == EACCES ? "Check its permissions" : "Check the path";
    fail(name_, ": cannot open: ", last_os_error(), ". ", advice);
  }

  /// A duplicate of standard input, so that closing it leaves the original open.
  static InputFile standard_input() {
    const int descriptor = os::duplicate_standard_input();
    if (descriptor < 0) fail("stdin: cannot open: ", last_os_error());
    return {"stdin", descriptor};
  }

  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  InputFile(InputFile&& other) noexcept
      : name_(std::move(other.name_)), descriptor_(std::exchange(other.descriptor_, -1)) {}
  InputFile& operator=(InputFile&& other) noexcept {
    name_.swap(other.name_);
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~InputFile() {
    if (descriptor_ >= 0) os::close(descriptor_);
  }

  const std::string& name() const { return name_; }

  /// Whether `read_some` is sure to return at once, after waiting up to so long for that.
  bool readable(int milliseconds = 0) const { return os::readable(descriptor_, milliseconds); }

  /// Appends what is available to `bytes`, waiting for at least one byte. False at the end of the input.
  bool read_some(std::string& bytes) {
    constexpr unsigned chunk = 1U << 16U;
    const std::size_t old_size = bytes.size();
    bytes.resize(old_size + chunk);
    std::int64_t count = 0;
    while ((count = os::read(descriptor_, &bytes[old_size], chunk)) < 0) {
      if (errno != EINTR && errno != EAGAIN) fail(name_, ": cannot read: ", last_os_error());
      os::readable(descriptor_, -1);  // A parent process may have left the pipe non-blocking.
    }
    bytes.resize(old_size + static_cast<std::size_t>(count));
    return count > 0;
  }

  std::string read_all() {
    std::string bytes;
    for (bool more = true; more;) more = read_some(bytes);
    return bytes;
  }

  /// The size in bytes. Moves to the end, so only `read_at` is of use afterwards.
  std::uint64_t seek_end() {
    const std::int64_t end = os::seek_end(descriptor_);
    if (end < 0) fail(name_, ": cannot seek: ", last_os_error(), ". Give a regular file, not a pipe");
    return static_cast<std::uint64_t>(end);
  }

  /// Fills `bytes` from `offset`. Threads may call this at the same time.
  void read_at(std::uint64_t offset, std::span<std::byte> bytes) const {
    constexpr std::size_t most = std::size_t{1} << 30U;  // Some systems refuse a read of 2 GiB.
    while (!bytes.empty()) {
      const auto wanted = static_cast<unsigned>(bytes.size() < most ? bytes.size() : most);
      const std::int64_t count = os::read_at(descriptor_, bytes.data(), wanted, static_cast<std::int64_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail(name_, ": cannot read: ", last_os_error());
      require(count > 0, name_, ": became shorter while it was being read");
      offset += static_cast<std::uint64_t>(count);
      bytes = bytes.subspan(static_cast<std::size_t>(count));
    }
  }

 private:
  InputFile(std::string name, int descriptor) : name_(std::move(name)), descriptor_(descriptor) {}

  std::string name_;
  int descriptor_ = -1;
};

}  // namespace maskattn::detail

// The few POSIX calls that the standard library lacks, kept in one place.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <span>
#include <string>
#include <system_error>
#include <utility>

#include "maskattn/core/error.hpp"

namespace maskattn::detail {

/// Why the last system call failed, such as "No space left on device".
inline std::string last_os_error() { return std::generic_category().message(errno); }

inline bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) == 1; }

/// The width of the terminal behind stderr or stdout, or 80 if there is none.
inline int terminal_columns() {
  for (const int descriptor : {STDERR_FILENO, STDOUT_FILENO}) {
    ::winsize size{};
    if (::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) return size.ws_col;
  }
  return 80;
}

/// Waits until a file's content, or a folder's entries, would survive a power cut.
inline std::error_code sync_to_disk(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {errno, std::generic_category()};
  // EINVAL and ENOTSUP come from file systems that cannot sync; nothing more can be done there.
  const int error = ::fsync(descriptor) == 0 || errno == EINVAL || errno == ENOTSUP ? 0 : errno;
  ::close(descriptor);
  return {error, std::generic_category()};
}

/// A file or pipe open for reading. Unlike a stream it has no buffer, so it can tell whether a read would wait.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path) : name_(path.string()) {
    std::error_code ignored;
    require(!name_.empty(), "cannot open a file: its path is empty");
    require(!std::filesystem::is_directory(path, ignored), name_, ": is a directory. Give the path of a file");
    descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor_ >= 0) return;
    const char* advice = errno == EACCES ? "Check its permissions" : "Check the path";
    fail(name_, ": cannot open: ", last_os_error(), ". ", advice);
  }

  /// A duplicate of standard input, so that closing it leaves the original open.
  static InputFile standard_input() {
    const int descriptor = ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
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
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  const std::string& name() const { return name_; }

  /// Whether `read_some` would return at once.
  bool readable() const { return wait(0); }

  /// Appends what is available to `bytes`, waiting for at least one byte. False at the end of the input.
  bool read_some(std::string& bytes) {
    constexpr std::size_t chunk = std::size_t{1} << 16U;
    const std::size_t old_size = bytes.size();
    bytes.resize(old_size + chunk);
    ::ssize_t count = 0;
    while ((count = ::read(descriptor_, &bytes[old_size], chunk)) < 0) {
      if (errno != EINTR && errno != EAGAIN) fail(name_, ": cannot read: ", last_os_error());
      wait(-1);  // A parent process may have left the pipe non-blocking.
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
    const ::off_t end = ::lseek(descriptor_, 0, SEEK_END);
    if (end < 0) fail(name_, ": cannot seek: ", last_os_error(), ". Give a regular file, not a pipe");
    return static_cast<std::uint64_t>(end);
  }

  /// Fills `bytes` from `offset`. Threads may call this at the same time.
  void read_at(std::uint64_t offset, std::span<std::byte> bytes) const {
    constexpr std::size_t most = std::size_t{1} << 30U;  // Some systems refuse a read of 2 GiB.
    while (!bytes.empty()) {
      const std::size_t wanted = bytes.size() < most ? bytes.size() : most;
      const ::ssize_t count = ::pread(descriptor_, bytes.data(), wanted, static_cast<::off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail(name_, ": cannot read: ", last_os_error());
      require(count > 0, name_, ": became shorter while it was being read");
      offset += static_cast<std::uint64_t>(count);
      bytes = bytes.subspan(static_cast<std::size_t>(count));
    }
  }

 private:
  InputFile(std::string name, int descriptor) : name_(std::move(name)), descriptor_(descriptor) {}

  bool wait(int milliseconds) const {
    ::pollfd request{.fd = descriptor_, .events = POLLIN, .revents = 0};
    return ::poll(&request, 1, milliseconds) > 0 && (request.revents & POLLNVAL) == 0;
  }

  std::string name_;
  int descriptor_ = -1;
};

}  // namespace maskattn::detail

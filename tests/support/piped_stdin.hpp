// Standard input that a test writes to, a piece at a time.
#pragma once

#include <doctest/doctest.h>
#include <unistd.h>

#include <array>
#include <string_view>
#include <utility>

namespace support {

/// Puts a pipe in the place of standard input for one scope.
class PipedStdin {
 public:
  PipedStdin() {
    REQUIRE(::pipe(ends_.data()) == 0);
    REQUIRE(::dup2(ends_[0], STDIN_FILENO) == STDIN_FILENO);
  }
  PipedStdin(const PipedStdin&) = delete;
  PipedStdin(PipedStdin&&) = delete;
  PipedStdin& operator=(const PipedStdin&) = delete;
  PipedStdin& operator=(PipedStdin&&) = delete;
  ~PipedStdin() {
    ::dup2(original_, STDIN_FILENO);
    for (const int descriptor : {original_, ends_[0], ends_[1]}) ::close(descriptor);
  }

  void send(std::string_view bytes) const { REQUIRE(::write(ends_[1], bytes.data(), bytes.size()) > 0); }
  void finish() { ::close(std::exchange(ends_[1], -1)); }

 private:
  int original_ = ::dup(STDIN_FILENO);
  std::array<int, 2> ends_{};
};

}  // namespace support

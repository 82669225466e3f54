// A progress bar on stderr that is redrawn in place, with lines that stay above it. Off a terminal there is no bar.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <string>
#include <utility>

#include "maskattn/core/error.hpp"
#include "maskattn/files/os.hpp"

namespace maskattn::detail::cli {

/// As "2:05" or "1:02:05".
inline std::string clock_time(double seconds) {
  const long whole = std::lround(seconds);
  std::ostringstream text;
  text << std::setfill('0');
  if (whole >= 3600) text << whole / 3600 << ':' << std::setw(2);
  text << whole / 60 % 60 << ':' << std::setw(2) << whole % 60;
  return text.str();
}

class StatusLine {
 public:
  StatusLine() = default;
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { erase(); }

  bool on_terminal() const { return terminal_; }

  void erase() {
    if (std::exchange(visible_, false)) std::cerr << erase_line << std::flush;
  }

  /// A line that stays.
  void say(const std::string& note) {
    erase();
    std::cerr << note + '\n';
  }

  /// `share` is from 0 to 1. A bar that is on the screen is redrawn at most ten times a second.
  void draw(double share, const std::string& text) {
    if (!terminal_ || (visible_ && Clock::now() - drawn_ < std::chrono::milliseconds(100))) return;
    drawn_ = Clock::now();
    visible_ = true;
    std::cerr << erase_line + with_bar(share, text) << std::flush;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr const char* erase_line = "\r\033[K";

  /// Never as wide as the terminal, since a line that wraps cannot be redrawn.
  static std::string with_bar(double share, const std::string& text) {
    const long columns = terminal_columns() - 1;
    const long width = std::min<long>(30, columns - std::ssize(text) - 3);
    if (width < 5) return text.substr(0, columns);
    const auto done = static_cast<long>(std::clamp(share, 0.0, 1.0) * static_cast<double>(width));
    return concat('[', std::string(done, '#'), std::string(width - done, '.'), "] ", text);
  }

  bool terminal_ = is_terminal(stderr);
  bool visible_ = false;
  Clock::time_point drawn_;
};

}  // namespace maskattn::detail::cli

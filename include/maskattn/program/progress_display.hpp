// Shows a run's progress on stderr: a bar on a terminal, and plain lines anywhere else.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <string>

#include "maskattn/files/os.hpp"
#include "maskattn/pipeline/run.hpp"

namespace maskattn::detail::cli {

class ProgressDisplay {
 public:
  ProgressDisplay() = default;
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() {
    if (terminal_ && drawn_ != Clock::time_point()) std::cerr << erase_line;
  }

  /// Makes a `TrainingRun` or an `Experiment` report here, as well as to its own `on_step`.
  void follow(auto& work) {
    work.on_note = [this](const std::string& note) { say(note); };
    work.on_step = [this, own = work.on_step](const Progress& progress) {
      show(progress);
      own(progress);
    };
  }

  /// A line that stays.
  void say(const std::string& note) const {
    std::cerr << (terminal_ && drawn_ != Clock::time_point() ? erase_line : "") + note + '\n';
  }

  void show(const Progress& progress) {
    // On a terminal the bar stands in for the reports, but validations and the last step stay on the screen.
    const bool lasting = progress.validation_loss || progress.step == progress.total_steps;
    if (terminal_ ? lasting : progress.report) say(figures(progress, true));
    if (!terminal_ || (!lasting && Clock::now() - drawn_ < std::chrono::milliseconds(100))) return;
    drawn_ = Clock::now();
    std::cerr << erase_line + bar(progress) << std::flush;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr const char* erase_line = "\r\033[K";

  static std::string figures(const Progress& progress, bool in_full) {
    std::ostringstream text;
    text << std::fixed << "step " << progress.step << '/' << progress.total_steps;
    if (in_full) text << "  epoch " << std::setprecision(1) << progress.epoch;
    text << std::setprecision(3) << "  loss " << progress.loss;
    if (in_full && progress.validation_loss) text << "  validation " << *progress.validation_loss;
    const long left = std::lround(progress.seconds_left);
    text << "  " << std::lround(progress.tokens_per_second) << " tokens/s  " << std::setfill('0');
    if (left >= 3600) text << left / 3600 << ':' << std::setw(2);
    text << left / 60 % 60 << ':' << std::setw(2) << left % 60 << " left";
    return text.str();
  }

  /// Never as wide as the terminal, since a line that wraps cannot be redrawn.
  static std::string bar(const Progress& progress) {
    const std::string text = figures(progress, false);
    const long columns = terminal_columns() - 1;
    const long width = std::min<long>(30, columns - std::ssize(text) - 3);
    if (width < 5) return text.substr(0, columns);
    const long done = width * progress.step / progress.total_steps;
    return concat('[', std::string(done, '#'), std::string(width - done, '.'), "] ", text);
  }

  bool terminal_ = is_terminal(stderr);
  Clock::time_point drawn_;
};

/// Shows the progress on stderr.
inline AnyModel train_with_display(const ProgramDevice& device, TrainingRun run) {
  ProgressDisplay display;
  display.follow(run);
  return train_on(device, run);
}

}  // namespace maskattn::detail::cli

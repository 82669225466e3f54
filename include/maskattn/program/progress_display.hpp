// Shows a run's progress on stderr: a bar on a terminal, and plain lines anywhere else.
#pragma once

#include <cmath>
#include <iomanip>
#include <sstream>
#include <string>

#include "maskattn/pipeline/run.hpp"
#include "maskattn/program/status_line.hpp"

namespace maskattn::detail::cli {

class ProgressDisplay {
 public:
  /// Makes a `TrainingRun` or an `Experiment` report here, as well as to its own `on_step`.
  void follow(auto& work) {
    work.on_note = [this](const std::string& note) { line_.say(note); };
    work.on_step = [this, own = work.on_step](const Progress& progress) {
      show(progress);
      own(progress);
    };
  }

 private:
  void show(const Progress& progress) {
    // On a terminal the bar stands in for the reports, but validations and the last step stay on the screen.
    const bool lasting = progress.validation_loss || progress.step == progress.total_steps;
    if (line_.on_terminal() ? lasting : progress.report) line_.say(figures(progress, true));
    line_.draw(static_cast<double>(progress.step) / static_cast<double>(progress.total_steps),
               figures(progress, false));
  }

  static std::string figures(const Progress& progress, bool in_full) {
    std::ostringstream text;
    text << std::fixed << "step " << progress.step << '/' << progress.total_steps;
    if (in_full) text << "  epoch " << std::setprecision(1) << progress.epoch;
    text << std::setprecision(3) << "  loss " << progress.loss;
    if (in_full && progress.validation_loss) text << "  validation " << *progress.validation_loss;
    if (in_full && progress.validation_score) {
      const std::string_view metric = progress.metric;
      text << "  "
           << (metric == "bleu"   ? "BLEU"
               : metric == "chrf" ? "chrF"
                                  : metric)
           << ' ' << std::setprecision(2) << *progress.validation_score;
    }
    text << "  " << std::lround(progress.tokens_per_second) << " tokens/s  " << clock_time(progress.seconds_left)
         << " left";
    return text.str();
  }

  StatusLine line_;
};

/// Shows the progress on stderr.
inline AnyModel train_with_display(const ProgramDevice& device, TrainingRun run) {
  ProgressDisplay display;
  display.follow(run);
  return train_on(device, run);
}

}  // namespace maskattn::detail::cli

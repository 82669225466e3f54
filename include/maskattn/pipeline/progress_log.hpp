// Sums a run's steps into reports, and writes them to log.jsonl.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "maskattn/pipeline/progress.hpp"
#include "maskattn/pipeline/token_model.hpp"
#include "maskattn/text/settings.hpp"

namespace maskattn::detail {

/// Sums the steps into reports, and appends each to a file as one line of JSON.
class ProgressLog {
 public:
  /// With an empty path, nothing is written.
  ProgressLog(std::filesystem::path path, const AnyTrainer& trainer, Index period)
      : path_(std::move(path)),
        first_step_(trainer.steps_done() + 1),
        total_steps_(trainer.total_steps()),
        steps_per_epoch_(trainer.steps_per_epoch()),
        period_(period) {}

  /// Drops the file's reports of this run's steps. Until then the file is left alone, and new reports wait.
  void open() {
    if (path_.empty() || file_.is_open()) return;
    drop_reports(path_, first_step_ - 1);
    file_.open(path_, std::ios::app);
    flush();
  }

  Progress add(const StepReport& step, bool stopped = false, std::optional<double> score = {},
               std::string_view metric = {}) {
    const auto tokens = static_cast<double>(step.tokens);
    window_.tokens += tokens;
    window_.learned += step.skipped() ? 0 : tokens;
    window_.loss += step.skipped() ? 0 : step.loss * tokens;
    window_.skipped += step.skipped() ? 1 : 0;
    window_.waiting += step.waiting_seconds;
    window_.seconds += step.seconds;
    seconds_ += step.seconds;
    ++steps_;
    const Progress progress{
        .step = step.step,
        .total_steps = total_steps_,
        .epoch = static_cast<double>(step.step) / static_cast<double>(steps_per_epoch_),
        .loss = window_.loss / window_.learned,
        .tokens_per_second = window_.tokens / window_.seconds,
        .seconds_left = seconds_ / static_cast<double>(steps_) * static_cast<double>(total_steps_ - step.step),
        .validation_loss = step.validation_loss,
        .report = step.step % period_ == 0 || step.step == total_steps_ || step.validation_loss || stopped,
        .stopped = stopped,
        .validation_score = score,
        .metric = metric};
    if (progress.report) {
      write(progress, step);
      window_ = {};
    }
    return progress;
  }

 private:
  struct Window {
    double tokens = 0;
    double learned = 0;  ///< The tokens of the steps that were not skipped.
    double loss = 0;
    double seconds = 0;
    double waiting = 0;
    Index skipped = 0;
  };

  /// A run that was killed has logged past its checkpoint, and may have left half a line.
  static void drop_reports(const std::filesystem::path& path, Index steps_done) {
    std::ifstream in(path, std::ios::binary);
    std::uintmax_t bytes = 0;
    for (std::string line; steps_done > 0 && std::getline(in, line) && !in.eof(); bytes += line.size() + 1) {
      const Json report = Json::parse(line, nullptr, false);
      if (report.contains("step") && report["step"] > steps_done) break;
    }
    in.close();
    std::error_code absent;
    std::filesystem::resize_file(path, bytes, absent);
  }

  void write(const Progress& progress, const StepReport& step) {
    if (path_.empty()) return;
    Json line{{"step", progress.step},
              {"epoch", progress.epoch},
              {"loss", progress.loss},
              {"tokens", static_cast<Index>(window_.tokens)},
              {"tokens_per_second", progress.tokens_per_second},
              {"rate", step.rate},
              {"gradient_norm", step.gradient_norm}};
    if (progress.validation_loss) line["validation_loss"] = *progress.validation_loss;
    if (progress.validation_score) line[concat("validation_", progress.metric)] = *progress.validation_score;
    if (window_.skipped > 0) line["skipped"] = window_.skipped;
    if (window_.waiting > 0) line["waiting"] = window_.waiting / window_.seconds;
    unwritten_ += line.dump() + '\n';
    if (file_.is_open()) flush();
  }

  void flush() {
    if (file_ << std::exchange(unwritten_, {}) << std::flush) return;
    const std::string cause = last_os_error();
    fail(path_.string(), ": cannot write: ", cause);
  }

  std::filesystem::path path_;
  std::ofstream file_;
  std::string unwritten_;
  Index first_step_;
  Index total_steps_;
  Index steps_per_epoch_;
  Index period_;
  Window window_;
  double seconds_ = 0;
  Index steps_ = 0;
};

}  // namespace maskattn::detail

// What `maskattn generate` says on stderr: its progress, each line that is not whole, and totals for all else.
#pragma once

#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/metrics/segments.hpp"
#include "maskattn/pipeline/any_model.hpp"
#include "maskattn/program/status_line.hpp"
#include "maskattn/text/sentences.hpp"

namespace maskattn::detail::cli {

class GenerateReport {
 public:
  /// `name` is the input's. `total` counts its lines, or is 0 for no progress bar.
  GenerateReport(const AnyModel& model, std::string name, std::int64_t total)
      : model_(&model), name_(std::move(name)), total_(total) {
    draw_progress(0);
  }

  void add(std::int64_t line, const Query& query, std::span<const Translation> list) {
    ++lines_;
    const Translation& best = list.front();
    if (!best.error.empty()) {
      ++not_whole_;
      status_.say(concat(name_, ':', line, ": ", best.error));
    }
    for (const std::string& term : best.missing_terms) {
      status_.say(concat(name_, ':', line, ": the output lacks the required term \"", term, '"'));
    }
    const std::array<bool, kinds> applies{best.dropped_tokens > 0,
                                          best.hypothesis.truncated && !best.loops && best.error.empty(),
                                          best.loops,
                                          best.in_parts,
                                          best.untranslated,
                                          best.read_unknown,
                                          best.wrote_unknown,
                                          may_need_splitting(query)};
    for (std::size_t kind = 0; kind < kinds; ++kind) {
      if (applies[kind]) tallies_[kind].push_back(line);
    }
  }

  /// Makes way for output on the same terminal.
  void erase_progress() { status_.erase(); }

  void draw_progress(std::int64_t line) {
    if (total_ == 0) return;
    const double share = static_cast<double>(line) / static_cast<double>(total_);
    const std::string left = line == 0 ? "" : "  " + clock_time(seconds() * (1 - share) / share) + " left";
    status_.draw(share, concat("line ", line, '/', total_, left));
  }

  void print_totals() {
    const std::array<const char*, kinds> words{
        "had a source cut, as the settings ask",
        "had an output ended by the length limit",
        "had an output that repeats itself up to the length limit",
        "had a sentence translated in parts, so that none of it is lost",
        "had a sentence copied, since the model cannot read it or wrote nothing",
        "had characters that the model cannot read",
        "had a character in the output that the model cannot spell",
        "had several sentences. If this model translates, pass --split, or it may drop some"};
    for (std::size_t kind = 0; kind < kinds; ++kind) {
      const std::vector<std::int64_t>& lines = tallies_[kind];
      if (!lines.empty())
        status_.say(
            concat(name_, ": ", lines.size(), " of ", count_of_lines(), " (", name_lines(lines), ") ", words[kind]));
    }
  }

  void print_speed(const std::string& destination) {
    status_.say(concat("wrote ", count_of_lines(), " to ", destination, " in ", clock_time(seconds())));
  }

  void require_all_whole() const {
    require(not_whole_ == 0, name_, ": ", not_whole_, " of ", count_of_lines(), " could not be handled whole. ",
            "--truncate cuts long sources, and --max-length long outputs");
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::size_t kinds = 8;

  /// Only a model that was trained here before models recorded what they do is left undecided.
  bool may_need_splitting(const Query& query) const {
    const bool undecided = model_->text.split == Split::automatic && !model_->vocabulary.family();
    return undecided && model_->objective() != Objective::lm && !model_->formats().tree_targets &&
           split_sentences(query.text).size() > 1;
  }

  std::string count_of_lines() const { return concat(lines_, lines_ == 1 ? " line" : " lines"); }
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  const AnyModel* model_;
  std::string name_;
  std::int64_t total_;
  std::int64_t lines_ = 0;
  std::int64_t not_whole_ = 0;
  std::array<std::vector<std::int64_t>, kinds> tallies_;
  StatusLine status_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace maskattn::detail::cli

// `maskattn inspect`: pictures and statistics of a model's masks and attention.
#pragma once

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include "maskattn/inspect/inspect.hpp"
#include "maskattn/inspect/json.hpp"
#include "maskattn/inspect/page.hpp"
#include "maskattn/pretrained/hub_cache.hpp"
#include "maskattn/program/generate.hpp"

namespace maskattn::detail::cli {

class Inspect {
 public:
  void declare(CLI::App& command) {
    const auto path = [&](const char* flag, std::string& value, const char* help) {
      command.add_option(flag, value, help)->type_name("FILE");
    };
    command.add_option("MODEL", model_, model_help)->required();
    path("--src", paths_.source, "Sources, one on each line. The statistics cover all of them");
    path("--tgt", paths_.target, "Their targets (default: the model's own output)");
    path("--data", paths_.table, "Both in one TSV, CSV or JSON Lines file");
    path("--html", html_, "Write one self-contained page; - is stdout");
    path("--svg", svg_, "Write one picture; - is stdout");
    command.add_flag("--json", json_, "Print all the numbers as one JSON object, in place of the table");
    const auto list = [&](const char* flag, auto& values, const char* help) {
      return command.add_option(flag, values, help)->delimiter(',')->allow_extra_args(false)->type_name("LIST");
    };
    list("--sentences", options_.sentences, "The numbers of those to draw, from 1 (default: the first three)");
    list("--sublayers", options_.maps.sublayers, "Those to draw, by kind or by name, as in dman or encoder.layers.0");
    list("--only", parts_, "The parts to give")->check(CLI::IsMember({"maps", "curves", "localness", "training"}));
    command.add_option("--max-tokens", options_.maps.max_tokens, "Draw this many tokens of a longer sentence")
        ->type_name("N")
        ->check(CLI::Range(1, 4096).description(""))
        ->capture_default_str();
    input_.add_encoding(command);
    input_.add_source_format(command);
    input_.add_table(command, "--src-column", "--tgt-column");
    settings_.add_set(command);
    settings_.add(command, "--source-prefix", "Put this before every source")->type_name("TEXT");
  }

  void run(DeviceFlags& device) const {
    check_files();
    AnyModel model = device.load(model_);
    apply_settings(settings_, model);
    InspectOptions options = options_;
    options.measure = wants("localness");
    Inspection found = inspect(model, read_text(model), options);
    found.title = model_;
    if (wants("training")) found.training = read_training_log(find_model(model_), print_note);
    if (!wants("maps")) found.sentences.clear();
    if (!wants("curves")) found.curves.clear();

    if (!html_.empty()) write(html_, html_page(found));
    if (!svg_.empty()) write(svg_, svg_picture(found));
    if (json_) std::cout << json_text(found);
    if (!json_ && html_ != "-" && svg_ != "-") std::cout << found;
  }

 private:
  bool wants(const char* part) const { return parts_.empty() || std::ranges::count(parts_, part) > 0; }

  static std::filesystem::path resolved(const std::string& file) {
    std::error_code ignored;
    return std::filesystem::absolute(file, ignored).lexically_normal();
  }

  void check_files() const {
    if (paths_.empty()) throw UsageError("--src is required");
    if ((html_ == "-" ? 1 : 0) + (svg_ == "-" ? 1 : 0) + (json_ ? 1 : 0) > 1) {
      throw UsageError("stdout can take only one of --html, --svg and --json");
    }
    if (!html_.empty() && !svg_.empty() && resolved(html_) == resolved(svg_))
      throw UsageError("--html and --svg name the same file");
    const bool chooses_pictures =
        !wants("localness") || !options_.sentences.empty() || !options_.maps.sublayers.empty();
    if (chooses_pictures && html_.empty() && svg_.empty() && !json_) {
      throw UsageError("there is nowhere to draw that: give --html, --svg or --json");
    }
    for (const std::string& out : {html_, svg_}) {
      for (const std::string& in : {paths_.source, paths_.target, paths_.table}) {
        if (std::error_code absent; std::filesystem::equivalent(out, in, absent)) {
          throw UsageError(out + ": is an input, and would be overwritten");
        }
      }
    }
  }

  ParallelText read_text(const AnyModel& model) const {
    const bool one_text = paths_.target.empty() && (paths_.table.empty() || !has_two_sides(model.objective()));
    CorpusFiles files = input_.corpus(paths_, "--", one_text, model.formats());
    files.formats.tree_targets = !one_text && model.formats().tree_targets;
    input_.check_used(!files.table.empty());
    return read_corpus(files, print_note);
  }

  static void write(const std::string& path, const std::string& text) {
    if (path == "-") {
      std::cout << text;
    } else {
      write_atomically(path, [&](std::ostream& out) { out << text; });
    }
  }

  std::string model_;
  CorpusPaths paths_;
  InputFlags input_;
  SettingFlags settings_;
  InspectOptions options_{.warn = print_note};
  std::vector<std::string> parts_;
  std::string html_;
  std::string svg_;
  bool json_ = false;
};

}  // namespace maskattn::detail::cli

// The flags that give settings by name.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/decode/options.hpp"
#include "maskattn/program/usage.hpp"
#include "maskattn/text/settings.hpp"

namespace maskattn::detail::cli {

/// `--set key=value`, and the flags that are short for it. Of two for one key, the one that was added later wins.
class SettingFlags {
 public:
  void add_set(CLI::App& command) {
    const auto append = [this](const std::vector<std::string>& all) {
      given_.insert(given_.end(), all.begin(), all.end());
    };
    command.add_option_function<std::vector<std::string>>("--set", append, "Change a setting; may be repeated")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
  }

  /// `--top-k N` sets `top_k`. What it `implies` comes first, and so loses to any setting that is given.
  CLI::Option* add(CLI::App& command, const std::string& flag, const std::string& help,
                   const std::vector<std::string>& implies = {}) {
    std::string key = flag.substr(2);
    std::ranges::replace(key, '-', '_');
    return add_as(command, flag, key, help, implies);
  }

  CLI::Option* add_as(CLI::App& command, const std::string& flag, const std::string& key, const std::string& help,
                      const std::vector<std::string>& implies = {}) {
    const auto apply = [this, key, implies](const std::string& value) {
      implied_.insert(implied_.end(), implies.begin(), implies.end());
      give(key + "=" + value);
    };
    return command.add_option_function<std::string>(flag, apply, help)->type_name("N");
  }

  /// A flag without a value, which gives these settings.
  CLI::Option* add_switch(CLI::App& command, const std::string& flag, const std::string& help,
                          const std::vector<std::string>& assignments) {
    const auto give_all = [this, assignments] { given_.insert(given_.end(), assignments.begin(), assignments.end()); };
    return command.add_flag_callback(flag, give_all, help);
  }

  void give(std::string assignment) { given_.push_back(std::move(assignment)); }
  void imply(std::string assignment) { implied_.push_back(std::move(assignment)); }
  bool gave(const std::string& key) const { return std::ranges::count(keys(), key) > 0; }

  template <class Options>
  void apply(Options& options) const {
    for (const std::string& assignment : implied_) set_setting(options, assignment);
    for (const std::string& assignment : given_) set_setting(options, assignment);
  }

  /// Throws if a setting of the search was given that would have no effect, even if it has its default.
  void check_used(const SearchOptions& search, Objective objective) const {
    const Json of_search = settings_to_json(search);
    for (const std::string& key : keys()) {
      if (of_search.contains(key)) require_applies(key, objective);
      const bool is_for_prompts = key == "context" || key == "echo" || key == "chat" || key == "system";
      require(!is_for_prompts || objective == Objective::lm, "this is ", in_words(objective), ", but setting ", key,
              " is for a language model");
      const bool is_for_encoders = key == "window" || key == "lower_case" || key == "pool_prefix";
      require(!is_for_encoders || is_encoder(objective), "this is ", in_words(objective), ", but setting ", key,
              " is for an encoder of texts");
      require(key != "beam" || !search.sample, "setting beam has no effect while sample is true");
    }
  }

  /// Those that were given.
  std::vector<std::string> keys() const {
    std::vector<std::string> all = given_;
    for (std::string& key : all) key = key.substr(0, key.find('='));
    return all;
  }

 private:
  std::vector<std::string> implied_;
  std::vector<std::string> given_;
};

}  // namespace maskattn::detail::cli

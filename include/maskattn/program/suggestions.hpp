// Names the word of a command line that is no command or flag, and suggests what was meant.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/text/suggestion.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn::detail::cli {

inline std::vector<const CLI::App*> subcommands_of(const CLI::App& command) {
  return command.get_subcommands([](const CLI::App* /*each*/) { return true; });
}

/// It may be one of a subcommand's own, such as "score bleu" for "bleu".
inline std::string suggest_command(const CLI::App& command, const std::string& word) {
  std::map<std::string, std::string> meanings;
  if (command.get_parent() == nullptr) {
    meanings = {{"translate", "generate"}, {"summarize", "generate"}, {"summarise", "generate"},
                {"decode", "generate"},    {"predict", "generate"},   {"finetune", "train"},
                {"evaluate", "score"},     {"help", "--help"},        {"version", "--version"}};
  }
  for (const CLI::App* each : subcommands_of(command)) {
    meanings[each->get_name()] = each->get_name();
    for (const CLI::App* inner : subcommands_of(*each))
      meanings[inner->get_name()] = each->get_name() + ' ' + inner->get_name();
  }
  std::vector<std::string> known;
  known.reserve(meanings.size());
  for (const auto& each : meanings) known.push_back(each.first);
  return meanings[nearest_name(lower_case(word), known)];
}

/// `name` is without its dashes. A setting that has no flag of its own is found in the footer, which lists them all.
inline std::string suggest_flag(const CLI::App& command, const std::string& name) {
  const std::string key = replace_all(name, "-", "_");
  std::vector<std::string> known;
  for (const CLI::Option* option : command.get_options()) {
    known.insert(known.end(), option->get_lnames().begin(), option->get_lnames().end());
  }
  const std::string spelled = replace_all(lower_case(name), "_", "-");
  const bool is_setting = command.get_footer().find("\n  " + key + '=') != std::string::npos;
  if (is_setting && std::ranges::count(known, spelled) == 0) return "--set " + key + "=VALUE";
  const std::string nearest = nearest_name(spelled, known);
  return nearest.empty() ? "" : "--" + nearest;
}

/// After a parse that failed. Empty if every word was known. CLI11 would first report what is missing, which misleads.
inline std::string unknown_word(const CLI::App& command) {
  for (const std::string& word : command.remaining()) {
    if (word.size() > 2 && word.starts_with('-')) {
      const std::string flag = word.substr(0, word.find('='));
      const std::string name = flag.substr(std::min(flag.find_first_not_of('-'), flag.size()));
      return concat("there is no flag ", flag, did_you_mean(suggest_flag(command, name)));
    }
    if (!subcommands_of(command).empty() && command.get_subcommands().empty()) {
      return concat("there is no subcommand '", word, "'", did_you_mean(suggest_command(command, word)));
    }
  }
  return command.get_subcommands().empty() ? "" : unknown_word(*command.get_subcommands().front());
}

}  // namespace maskattn::detail::cli

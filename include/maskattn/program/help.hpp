// The text of `--help`: an example first, and no line wider than the terminal.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/files/os.hpp"
#include "maskattn/program/suggestions.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn::detail::cli {

/// What follows the program's name, by the name of the subcommand.
inline std::vector<std::string> examples_of(const std::string& command) {
  const std::string train = "train --src train.en --tgt train.de --out model";
  const std::string generate = "generate model test.en -o output.de";
  const std::string bleu = "score bleu output.de --ref test.de";
  const std::map<std::string, std::vector<std::string>> examples{
      {"demo", {"demo"}},
      {"train", {train, "train --init google-t5/t5-small --task summarization --data pairs.tsv --out tuned"}},
      {"generate", {generate, "generate google-t5/t5-small letter.txt --task translation_en_to_de"}},
      {"embed", {"embed sentence-transformers/all-MiniLM-L6-v2 texts.txt -o vectors.npy"}},
      {"classify",
       {"classify dslim/bert-base-NER texts.txt --json",
        "classify cross-encoder/ms-marco-MiniLM-L6-v2 passages.txt --query ferries"}},
      {"score", {bleu, "score perplexity model test.txt"}},
      {"bleu", {bleu}},
      {"chrf", {"score chrf output.de --ref test.de"}},
      {"rouge", {"score rouge summaries.txt --ref references.txt --stem"}},
      {"brackets", {"score brackets parsed.trees --ref gold.trees"}},
      {"pairs", {"score pairs model --src test.en --tgt test.de"}},
      {"perplexity", {"score perplexity model test.txt"}},
      {"locality", {"score locality model --src test.en --tgt test.de"}},
      {"inspect", {"inspect model --src test.en --html attention.html"}},
      {"experiment", {"experiment san,ffn dman,san,ffn --data train.tsv --test-data test.tsv --seeds 3 --out runs"}},
      {"export", {"export tuned --out for-transformers"}}};
  return examples.contains(command) ? examples.at(command) : std::vector{train, generate, bleu};
}

class HelpFormatter : public CLI::FormatterBase {
 public:
  /// A command's footer, which lists its settings, is for `--help-all`.
  std::string make_help(const CLI::App* command, std::string name, CLI::AppFormatMode mode) const override {
    const CLI::App* root = command;
    while (root->get_parent() != nullptr) root = root->get_parent();
    std::string text = "Example:\n";
    for (const std::string& example : examples_of(command == root ? "" : command->get_name())) {
      text += wrapped("  ", root->get_name() + ' ' + example, 6, " \\");
    }
    text += '\n' + wrapped("", command->get_description(), 0) + wrapped("Usage: ", name + usage_of(*command), 4);

    if (!subcommands_of(*command).empty()) text += "\nSubcommands:\n";
    for (const CLI::App* each : subcommands_of(*command)) text += entry(each->get_name(), each->get_description());
    for (const std::string& group : command->get_groups()) {
      text += '\n' + group + ":\n";
      for (const bool positional : {true, false}) {
        for (const CLI::Option* option : command->get_options()) {
          if (option->get_group() == group && option->get_positional() == positional) text += entry_of(*option);
        }
      }
    }
    return mode == CLI::AppFormatMode::All ? text + '\n' + footer_of(*command) : text;
  }

 private:
  static std::size_t width() {
    const char* const asked = std::getenv("COLUMNS");
    const long columns = asked != nullptr ? std::strtol(asked, nullptr, 10) : 0;
    return std::clamp<long>(columns > 0 ? columns : terminal_columns(), 40, 120);
  }

  /// `text` after `start`, with further lines indented. `mark` ends each line that goes on.
  static std::string wrapped(std::string start, std::string_view text, std::size_t indent, std::string_view mark = "") {
    std::string lines;
    std::string line = std::move(start);
    for (bool is_first = true; const std::string_view word : split_words(text)) {
      if (line.size() + 1 + word.size() + mark.size() > width() && !is_blank(line)) {
        lines.append(trimmed_end(line)).append(mark) += '\n';
        line.assign(indent, ' ');
      } else if (!is_first) {
        line += ' ';
      }
      line += word;
      is_first = false;
    }
    return lines.append(trimmed_end(line)) + '\n';
  }

  /// Two columns. The second starts on the next line if the first is long.
  static std::string entry(const std::string& name, std::string_view meaning) {
    const std::size_t column = width() < 70 ? 6 : 28;
    if (name.size() + 4 > column) return wrapped("  ", name, 4) + wrapped(std::string(column, ' '), meaning, column);
    return wrapped("  " + name + std::string(column - name.size() - 2, ' '), meaning, column);
  }

  static std::string entry_of(const CLI::Option& option) {
    std::string name =
        option.get_positional() ? option.get_name(true) : replace_all(option.get_name(false, true), ",", ", ");
    name = replace_all(name, "{false}", "");
    std::string meaning = option.get_description();
    if (!option.get_positional() && option.get_items_expected_max() > 0) {
      const std::string type = option.get_type_name();  // such as "TEXT:{cpu,cuda}"
      const std::size_t choices = type.find('{');
      const std::string listed =
          choices == std::string::npos ? type : type.substr(choices + 1, type.find('}') - choices - 1);
      const std::string value = replace_all(listed.substr(0, listed.find(':')), ",", "|");
      const bool is_long = name.size() + value.size() > 24 && value.find('|') != std::string::npos;
      name += ' ' + (is_long ? "NAME" : value);
      if (is_long) meaning += " (" + replace_all(value, "|", ", ") + ')';
    }
    if (!option.get_default_str().empty()) meaning += " (default: " + option.get_default_str() + ')';
    return entry(name, meaning);
  }

  static std::string usage_of(const CLI::App& command) {
    std::string usage = subcommands_of(command).empty() ? "" : " SUBCOMMAND";
    for (const CLI::Option* option : command.get_options()) {
      if (option->get_positional()) {
        usage += option->get_required() ? ' ' + option->get_name(true) : " [" + option->get_name(true) + ']';
      } else if (option->get_required()) {
        usage += ' ' + option->get_name() + ' ' + option->get_type_name().substr(0, option->get_type_name().find(':'));
      }
    }
    return usage + " [OPTIONS]";
  }

  /// Its lines are headings, or are indented and hold a name and its meaning, which starts at column 31 or later.
  static std::string footer_of(const CLI::App& command) {
    std::string text;
    std::istringstream lines(command.get_footer());
    for (std::string line; std::getline(lines, line);) {
      const std::size_t meaning = std::min(line.find(' ', 30), line.size());
      // A long list of choices needs spaces, at which it can be wrapped.
      if (const std::size_t last = line.rfind(' '); last != std::string::npos && line.size() - last > 50) {
        line = line.substr(0, last) + replace_all(line.substr(last), "|", ", ");
      }
      text += line.starts_with("  ")
                  ? entry(std::string(trimmed_end(line.substr(2, meaning - 2))), line.substr(meaning))
                  : wrapped("", line, 0);
    }
    return text;
  }
};

}  // namespace maskattn::detail::cli

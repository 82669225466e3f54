// The flags that say how to read files: their encoding, what they hold, and a table's columns.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "maskattn/corpus/corpus_files.hpp"
#include "maskattn/models/objective.hpp"
#include "maskattn/program/usage.hpp"
#include "maskattn/text/settings.hpp"
#include "maskattn/tokenizers/subwords.hpp"

namespace maskattn::detail::cli {

/// A file of sentences: its lines, or one column of its rows.
class SentenceReader {
 public:
  SentenceReader(const std::string& path, const std::optional<TableOptions>& table, const ReadOptions& options) {
    if (table) {
      table_.emplace(path, *table, options);
      if (!table_->note().empty()) print_note(table_->note());
    } else {
      lines_.emplace(path, options);
    }
  }

  std::optional<std::string> next() {
    if (lines_) return lines_->next();
    const auto row = table_->next();
    return row ? std::optional(row->front()) : std::nullopt;
  }

  /// Like `next`, but a cell that is a JSON list gives all its texts.
  std::optional<std::vector<std::string>> next_list() {
    if (table_) {
      const auto row = table_->next_lists();
      return row ? std::optional(row->front()) : std::nullopt;
    }
    if (lines_->line_number() == 0) refuse_markup(*lines_);
    const auto line = lines_->next();
    return line ? std::optional(std::vector{*line}) : std::nullopt;
  }

  bool ready() { return lines_ ? lines_->ready() : table_->ready(); }
  std::int64_t line_number() const { return lines_ ? lines_->line_number() : table_->line_number(); }

 private:
  std::optional<LineReader> lines_;
  std::optional<TableReader> table_;
};

/// The files of one corpus, as the flags give them.
struct CorpusPaths {
  std::string source;
  std::string target;
  std::string table;

  bool empty() const { return source.empty() && target.empty() && table.empty(); }
};

class InputFlags {
 public:
  void add_encoding(CLI::App& command) {
    const auto known = [](const std::string& name) -> std::string {
      try {
        const Decoder decoder(name);
        return {};
      } catch (const Error& error) {
        return error.what();
      }
    };
    add(command, "--encoding", encoding_, "Of the files, such as latin-1 or windows-1252. Default: UTF-8")
        ->check(known);
  }

  void add_source_format(CLI::App& command) {
    add(command, "--src-format", source_format_, "Default: conllu for a .conllu file or a tree mask, and else text")
        ->check(CLI::IsMember({"text", "conllu"}));
  }

  void add_target_format(CLI::App& command) {
    add(command, "--tgt-format", target_format_, "Default: trees for a .trees, .mrg or .ptb file, and else text")
        ->check(CLI::IsMember({"text", "trees"}));
  }

  /// `source` and `target` are the flags for the two columns. A command without targets gives null.
  void add_table(CLI::App& command, const char* source, const char* target) {
    add(command, source, source_column_, "A column of a TSV, CSV or JSON file, by name or by number from 1");
    if (target != nullptr) add(command, target, target_column_, "The same for the other side");
    add(command, "--table-format", table_format_, "Default: as the file's name says, or else its first line")
        ->check(CLI::IsMember({"tsv", "csv", "jsonl"}));
    add(command, "--delimiter", delimiter_, "Of CSV: one character, or tab. Default: as its rows show")
        ->check([](const std::string& value) {
          const bool one = value.size() == 1 && value != "\"" && value != " " && is_ascii(value[0]);
          return one || value == "tab" || value == "\\t" ? "" : "must be one character, or tab";
        });
    command
        .add_flag_function(
            "--header,!--no-header", [this](std::int64_t sign) { header_ = sign > 0; },
            "Whether a table's first row names its columns. Default: if it has usual names")
        ->group(group);
  }

  ReadOptions options() const { return {.encoding = encoding_, .on_note = print_note}; }

  /// `expected` is what the model needs.
  TextFormats formats(const std::filesystem::path& source, const std::filesystem::path& target,
                      const TextFormats& expected) const {
    const std::string ending = extension_of(target);
    const bool trees = expected.tree_targets || ending == ".trees" || ending == ".mrg" || ending == ".ptb";
    if (expected.conllu_sources && (source_format_ == "text" || source.empty())) {
      throw UsageError("a stack with a tree mask needs sources, and they must be CoNLL-U");
    }
    return {source_format_.empty() ? expected.conllu_sources || extension_of(source) == ".conllu"
                                   : source_format_ == "conllu",
            target_format_.empty() ? trees : target_format_ == "trees", encoding_};
  }

  /// A file of one side is a table only if its column is given.
  std::optional<TableOptions> table_of(const std::string& path, TextSide side) const {
    const std::string& column = side == TextSide::source ? source_column_ : target_column_;
    if (!column.empty()) return layout({column});
    if (source_column_.empty() && target_column_.empty() && describes_table()) {
      throw UsageError("a flag describes a table, but none chooses its column");
    }
    warn_if_table(path);
    return std::nullopt;
  }

  /// Whether the flags name both a source and a target, as files or as columns.
  bool names_pairs(const CorpusPaths& paths) const {
    const bool two_files = !paths.source.empty() && !paths.target.empty() && paths.source != paths.target;
    return two_files || (!source_column_.empty() && !target_column_.empty());
  }

  /// `flag` begins the flags that gave the paths. `one_text` is for a language model.
  CorpusFiles corpus(CorpusPaths paths, const std::string& flag, bool one_text, const TextFormats& expected) const {
    if (one_text && (paths.source.empty() || paths.source == paths.target))
      paths.source = std::exchange(paths.target, {});
    const bool chosen = !source_column_.empty() || !target_column_.empty() || describes_table();
    const bool one_file = one_text ? paths.target.empty() && chosen : paths.source == paths.target;
    if (paths.table.empty() && one_file && (chosen || table_format_of(paths.source))) paths = {"", "", paths.source};

    CorpusFiles files{paths.source, paths.target, paths.table, layout({source_column_, target_column_})};
    if (one_text) files.layout.columns = {source_column_.empty() ? target_column_ : source_column_};
    files.formats = formats(paths.source, paths.target, expected);
    if (!paths.table.empty()) {
      if (paths.source.empty() && paths.target.empty()) return files;
      throw UsageError(flag + "data excludes " + flag + "src and " + flag + "tgt");
    }
    warn_if_table(paths.source);
    warn_if_table(paths.target);
    if (one_text) {
      if (!paths.source.empty() && paths.target.empty()) return files;
      throw UsageError("a language model learns from one text; give it as " + flag + "src");
    }
    if (paths.target.empty()) throw UsageError(flag + "tgt is required, or else " + flag + "data");
    if (paths.source.empty() && !files.formats.tree_targets) throw UsageError(flag + "src is required");
    return files;
  }

  /// Throws if a flag describes a table, and there is none.
  void check_used(bool has_table) const {
    if (has_table || (source_column_.empty() && target_column_.empty() && !describes_table())) return;
    throw UsageError("a flag describes a table, but there is none. Give it as --data");
  }

 private:
  static constexpr const char* group = "Reading files";

  static CLI::Option* add(CLI::App& command, const char* flag, std::string& value, const char* help) {
    return command.add_option(flag, value, help)->group(group);
  }

  static void warn_if_table(const std::string& path) {
    if (table_format_of(path)) print_note(path + ": is read as plain lines. If it is a table, choose a column");
  }

  bool describes_table() const { return !table_format_.empty() || !delimiter_.empty() || header_; }

  TableOptions layout(std::vector<std::string> columns) const {
    TableOptions table{.columns = std::move(columns), .header = header_};
    if (!table_format_.empty()) table.format = setting_from_json<TableFormat>(table_format_, {"table-format", ""}, "");
    if (!delimiter_.empty()) table.delimiter = delimiter_.size() == 1 ? delimiter_[0] : '\t';
    if (table.delimiter && table.format.value_or(TableFormat::csv) != TableFormat::csv) {
      throw UsageError("--delimiter is for CSV, not " + table_format_);
    }
    return table;
  }

  std::string encoding_;
  std::string source_format_;
  std::string target_format_;
  std::string source_column_;
  std::string target_column_;
  std::string table_format_;
  std::string delimiter_;
  std::optional<bool> header_;
};

}  // namespace maskattn::detail::cli

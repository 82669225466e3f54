// A corpus as files: two that match line by line, or one table. It can be read whole, or again and again in parts.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "maskattn/core/function_ref.hpp"
#include "maskattn/text/parallel_text.hpp"
#include "maskattn/text/table.hpp"

namespace maskattn {

/// Either `source` and `target`, as `read_parallel_text` takes them, or `table`. A language model's text is a source
/// alone, or a table with one entry in `layout.columns`.
struct CorpusFiles {
  std::filesystem::path source{};
  std::filesystem::path target{};
  std::filesystem::path table{};
  TableOptions layout{};
  TextFormats formats{};

  bool empty() const { return source.empty() && target.empty() && table.empty(); }
};

namespace detail {

using Warn = std::function<void(const std::string&)>;
using VisitPart = FunctionRef<void(const ParallelText&)>;

/// Whether a table's malformed rows end the reading. Leaving one out suits only text that nothing is aligned with.
enum class MalformedRows { refuse, leave_out };

/// Reads either kind of corpus, some pairs at a time.
class CorpusReader {
 public:
  /// `names` are the files as messages should have them.
  CorpusReader(const CorpusFiles& files, const CorpusFiles& names, const Warn& note, MalformedRows malformed)
      : note_(note), malformed_(malformed) {
    const auto options = [&](const std::filesystem::path& name) {
      return ReadOptions{files.formats.encoding, input_name(name), note};
    };
    if (files.table.empty()) {
      std::optional<TextFile> target;
      if (!files.target.empty()) target = TextFile{files.target, options(names.target)};
      files_.emplace(TextFile{files.source, options(names.source)}, target, files.formats);
      return;
    }
    require(files.source.empty() && files.target.empty(), "CorpusFiles: give a table, or a source and a target");
    require(!files.formats.conllu_sources && !files.formats.tree_targets, input_name(names.table),
            ": a table holds plain text, but this model needs trees");
    columns_ = columns_in(files.layout).size();
    require(columns_ == 1 || columns_ == 2, "CorpusFiles: a corpus has one column or two, not ", columns_);
    table_.emplace(files.table, files.layout, options(names.table));
    if (!table_->note().empty()) note(table_->note());
  }

  /// Up to `most` pairs. The result is empty only at the end of the corpus.
  ParallelText next(std::size_t most) {
    if (files_) return files_->next(most);
    ParallelText part{table_->name(), columns_ > 1 ? table_->name() : ""};
    while (part.sources.size() < most) {
      auto row = next_row();
      if (!row) break;
      part.sources.push_back(std::move(row->front()));
      if (columns_ > 1) part.targets.push_back(std::move(row->back()));
      part.lines.push_back(table_->line_number());
    }
    return part;
  }

 private:
  std::optional<Cells> next_row() {
    if (malformed_ == MalformedRows::refuse) return table_->next();
    auto row = table_->next([&](const std::string& fault) {
      if (left_out_++ == 0) first_fault_ = fault;
    });
    kept_ += row ? 1 : 0;
    if (!row && left_out_ > 0) report_left_out();
    return row;
  }

  void report_left_out() {
    const std::int64_t rows = kept_ + left_out_;
    const std::string count = concat(left_out_, " of ", rows, " rows ", left_out_ == 1 ? "is" : "are", " malformed");
    require(left_out_ <= std::max<std::int64_t>(10, rows / 100) && left_out_ < kept_, first_fault_, ". ", count,
            ": too many to leave out, which is done for up to 1% or 10 rows, if most are sound");
    note_(concat(table_->name(), ": ", count, " and left out. The first is ", first_fault_));
    left_out_ = 0;
  }

  Warn note_;
  MalformedRows malformed_;
  std::int64_t kept_ = 0;
  std::int64_t left_out_ = 0;
  std::string first_fault_;
  std::optional<ParallelReader> files_;
  std::optional<TableReader> table_;
  std::size_t columns_ = 0;
};

/// Whether the path is stdin, a pipe or a device, which can be read only once.
inline bool is_pipe(const std::filesystem::path& path) {
  std::error_code ignored;
  return path == "-" || std::filesystem::is_other(path, ignored);
}

/// Lets a corpus be read more than once, for training: a few malformed rows of a table are left out. A pipe is first
/// copied to a temporary file, which the destructor removes.
class RereadableCorpus {
 public:
  RereadableCorpus(CorpusFiles files, std::filesystem::path scratch)
      : names_(std::move(files)), files_(names_), scratch_(std::move(scratch)) {
    require(names_.source != "-" || names_.target != "-", "stdin cannot hold both the sources and the targets");
  }
  RereadableCorpus(const RereadableCorpus&) = delete;
  RereadableCorpus& operator=(const RereadableCorpus&) = delete;
  ~RereadableCorpus() {
    std::error_code ignored;
    for (const std::filesystem::path& copy : copies_) std::filesystem::remove(copy, ignored);
  }

  void copy_pipes() {
    for (std::filesystem::path* path : {&files_.source, &files_.target, &files_.table}) copy_if_pipe(*path);
  }

  /// Visits at least one part, which may be empty. `note` is called only during the first reading.
  void for_each_part(VisitPart visit, const Warn& note) {
    copy_pipes();
    CorpusReader reader(files_, names_, std::exchange(was_read_, true) ? Warn([](const std::string&) {}) : note,
                        MalformedRows::leave_out);
    constexpr std::size_t pairs = 4096;
    for (bool more = true; more;) {
      const ParallelText part = reader.next(pairs);
      visit(part);
      more = part.sources.size() == pairs;
    }
  }

 private:
  void copy_if_pipe(std::filesystem::path& path) {
    namespace fs = std::filesystem;
    if (!is_pipe(path)) return;
    InputFile pipe = open_input(path);
    if (!scratch_.empty()) create_folder(scratch_);
    path = copies_.emplace_back(temporary_beside((scratch_.empty() ? fs::temp_directory_path() : scratch_) / "pipe"));
    errno = 0;
    std::ofstream out(path, std::ios::binary);
    for (std::string bytes; out && pipe.read_some(bytes); bytes.clear()) out << bytes;
    out.close();
    if (!out) fail(path.string(), ": cannot write a copy of ", pipe.name(), ": ", last_os_error());
  }

  CorpusFiles names_;
  CorpusFiles files_;
  std::filesystem::path scratch_;
  std::vector<std::filesystem::path> copies_;
  bool was_read_ = false;
};

}  // namespace detail

/// Reads a whole corpus into memory. `note` is told how a table's columns and header were chosen.
inline ParallelText read_corpus(
    const CorpusFiles& files,
    const std::function<void(const std::string&)>& note = [](const std::string& /*note*/) {}) {
  return detail::CorpusReader(files, files, note, detail::MalformedRows::refuse).next(detail::whole_corpus);
}

}  // namespace maskattn

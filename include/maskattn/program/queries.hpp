// The input of `maskattn generate`: sentences as they arrive, each with its prefix and its required terms.
#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/corpus/text_codec.hpp"
#include "maskattn/program/input_flags.hpp"

namespace maskattn::detail::cli {

/// What holds for every sentence, and files with a line for each.
struct Demands {
  std::string prefix;
  std::string prefix_file;
  std::vector<std::string> terms;
  std::string terms_file;  ///< With a tab between two terms.
};

/// Those before any fault, which is reported when its turn comes.
inline std::int64_t count_lines(const std::string& path, const ReadOptions& options) {
  LineReader reader(path, options);
  try {
    while (reader.next()) continue;
  } catch (const Error&) {
    return reader.line_number();
  }
  return reader.line_number();
}

class QueryReader {
 public:
  QueryReader(const std::string& path, const InputFlags& flags, const TextFormats& expected, Demands demands)
      : name_(input_name(path)), demands_(std::move(demands)) {
    if (flags.formats(path, {}, expected).conllu_sources) {
      flags.check_used(false);
      trees_.emplace(path, flags.options());
    } else {
      lines_.emplace(path, flags.table_of(path, TextSide::source), flags.options());
    }
    if (!demands_.prefix_file.empty()) prefixes_.emplace(demands_.prefix_file, flags.options());
    if (!demands_.terms_file.empty()) terms_.emplace(demands_.terms_file, flags.options());
  }

  /// Waits for one sentence, and takes a bounded number of others that are there. So a file is batched, and a prompt
  /// is answered. Their ids count from 1. There are none at the end.
  std::vector<Query> next_batch(std::size_t most) {
    constexpr std::size_t most_bytes = std::size_t{8} << 20U;
    std::vector<Query> batch;
    lines_of_batch_.clear();
    for (std::size_t bytes = 0; batch.size() < most && bytes < most_bytes;) {
      std::optional<Query> query = next_sentence(batch.empty());
      if (!query) break;
      query->id = ++count_;
      add_demands(*query);
      bytes += query->text.size() + query->prefix.size() + query->tree.words.size() * sizeof(DependencyWord);
      lines_of_batch_.push_back(trees_ ? query->tree.line : lines_->line_number());
      batch.push_back(std::move(*query));
    }
    if (!batch.empty()) return batch;
    if (error_) std::rethrow_exception(error_);
    for (std::optional<LineReader>* file : {&prefixes_, &terms_}) check_ended(*file);
    return batch;
  }

  /// The line in the input of a query of the last batch.
  std::int64_t line(std::size_t i) const { return lines_of_batch_[i]; }

 private:
  /// An error is kept until the sentences before it have been answered.
  std::optional<Query> next_sentence(bool wait) {
    try {
      if (error_ || !(wait || (trees_ ? trees_->ready() : lines_->ready()))) return std::nullopt;
      if (trees_) {
        if (auto tree = trees_->next()) return Query{.tree = std::move(*tree)};
      } else if (auto line = lines_->next()) {
        return Query{std::move(*line)};
      }
    } catch (const Error&) {
      error_ = std::current_exception();
    }
    return std::nullopt;
  }

  void add_demands(Query& query) {
    query.prefix = prefixes_ ? line_of(*prefixes_) : demands_.prefix;
    query.terms = demands_.terms;
    if (!terms_) return;
    std::istringstream terms(line_of(*terms_));
    for (std::string term; std::getline(terms, term, '\t');) {
      if (!is_blank(term)) query.terms.push_back(term);
    }
  }

  std::string line_of(LineReader& file) const {
    std::optional<std::string> line = file.next();
    if (!line)
      fail(file.name(), ": ends after ", count_ - 1, " lines, but ", name_, " goes on; each sentence needs one");
    return std::move(*line);
  }

  void check_ended(std::optional<LineReader>& file) const {
    while (const auto line = file ? file->next() : std::nullopt) {
      require(is_blank(*line), file->name(), ": has more lines than the ", count_, " sentences of ", name_);
    }
  }

  std::string name_;
  Demands demands_;
  std::optional<SentenceReader> lines_;
  std::optional<ConlluReader> trees_;
  std::optional<LineReader> prefixes_;
  std::optional<LineReader> terms_;
  std::uint64_t count_ = 0;
  std::vector<std::int64_t> lines_of_batch_;
  std::exception_ptr error_;
};

}  // namespace maskattn::detail::cli

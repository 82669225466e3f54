// The input of `maskattn generate`: sentences as they arrive, each with its prefix and its required terms.
#pragma once

#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/io/text_codec.hpp"

namespace maskattn::detail::cli {

/// What holds for every sentence, and files with a line for each.
struct Demands {
  std::string prefix;
  std::string prefix_file;
  std::vector<std::string> terms;
  std::string terms_file;  ///< With a tab between two terms.
};

class QueryReader {
 public:
  QueryReader(const std::string& path, bool conllu, Demands demands) : demands_(std::move(demands)) {
    if (conllu) {
      trees_.emplace(path);
    } else {
      lines_.emplace(path);
    }
    if (!demands_.prefix_file.empty()) prefixes_.emplace(demands_.prefix_file);
    if (!demands_.terms_file.empty()) terms_.emplace(demands_.terms_file);
  }

  /// Waits for one sentence, and takes the others that are there. So a file is batched, and a prompt is answered.
  /// Their ids count from 1. There are none at the end.
  std::vector<Query> next_batch() {
    constexpr std::size_t most = 2048;
    std::vector<Query> batch;
    while (batch.empty() || (batch.size() < most && (trees_ ? trees_->ready() : lines_->ready()))) {
      std::optional<Query> query = next_sentence();
      if (!query) {
        for (std::optional<LineReader>* file : {&prefixes_, &terms_}) check_ended(*file);
        break;
      }
      query->id = ++count_;
      add_demands(*query);
      batch.push_back(std::move(*query));
    }
    return batch;
  }

  /// As "file:line".
  std::string place(const Query& query) const {
    return concat(name(), ':', trees_ ? static_cast<std::uint64_t>(query.tree.line) : query.id.value_or(0));
  }

 private:
  const std::string& name() const { return trees_ ? trees_->name() : lines_->name(); }

  std::optional<Query> next_sentence() {
    if (trees_) {
      if (auto tree = trees_->next()) return Query{.tree = std::move(*tree)};
    } else if (auto line = lines_->next()) {
      return Query{std::move(*line)};
    }
    return std::nullopt;
  }

  void add_demands(Query& query) {
    query.prefix = prefixes_ ? line_of(*prefixes_) : demands_.prefix;
    query.terms = demands_.terms;
    if (!terms_) return;
    std::istringstream line(line_of(*terms_));
    for (std::string term; std::getline(line, term, '\t');) {
      if (!is_blank(term)) query.terms.push_back(term);
    }
  }

  std::string line_of(LineReader& file) const {
    std::optional<std::string> line = file.next();
    if (!line)
      fail(file.name(), ": ends after ", count_ - 1, " lines, but ", name(), " goes on; each sentence needs one");
    return std::move(*line);
  }

  void check_ended(std::optional<LineReader>& file) const {
    while (const auto line = file ? file->next() : std::nullopt) {
      require(is_blank(*line), file->name(), ": has more lines than the ", count_, " sentences of ", name());
    }
  }

  Demands demands_;
  std::optional<LineReader> lines_;
  std::optional<ConlluReader> trees_;
  std::optional<LineReader> prefixes_;
  std::optional<LineReader> terms_;
  std::uint64_t count_ = 0;
};

}  // namespace maskattn::detail::cli

// Cuts a word into characters, and merges them by byte-pair encoding (Sennrich et al. 2016).
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "maskattn/tokenizers/tokenizer.hpp"

namespace maskattn::detail {

class Bpe {
 public:
  struct Options {
    std::optional<Token> unknown{};  ///< Without one, a character that has no piece is left out.
    bool fuses_unknown = false;      ///< A run of them is one token.
    bool takes_whole_words = false;  ///< A word that is a piece needs no merges.
  };

  Bpe(std::shared_ptr<const PieceIds> ids, const Options& options) : ids_(std::move(ids)), options_(options) {}

  /// Earlier merges have priority.
  void add_merge(const std::string& left, const std::string& right) {
    const auto id_of = [&](const std::string& piece) {
      const auto found = ids_->find(piece);
      require(found != ids_->end(), "a merge needs the piece ", piece, ", which the vocabulary lacks");
      return found->second;
    };
    merges_[key_of(id_of(left), id_of(right))] = {ranks_++, id_of(left + right)};
  }

  /// A heap of the pairs avoids quadratic time.
  void operator()(std::string_view word, TextSide /*side*/, Tokens& tokens) const {
    std::vector<Part> parts = parts_of(word);
    const auto count = static_cast<int>(parts.size());
    const auto merge_at = [&](int i) {
      if (i < 0 || parts[i].id == merged || parts[i].after == count) return merges_.end();
      return merges_.find(key_of(parts[i].id, parts[parts[i].after].id));
    };
    using Pair = std::pair<int, int>;  // its rank, and its left part
    std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs;
    const auto push_pair = [&](int i) {
      if (const auto found = merge_at(i); found != merges_.end()) pairs.emplace(found->second.rank, i);
    };
    for (int i = 0; i < count; ++i) push_pair(i);
    while (!pairs.empty()) {
      const auto [rank, i] = pairs.top();
      pairs.pop();
      const auto merge = merge_at(i);
      if (merge == merges_.end() || merge->second.rank != rank) continue;
      Part& right = parts[parts[i].after];
      right.id = merged;
      parts[i].id = merge->second.result;
      parts[i].after = right.after;
      if (right.after < count) parts[right.after].before = i;
      push_pair(parts[i].before);
      push_pair(i);
    }
    for (int i = 0; i < count; i = parts[i].after) tokens.push_back(parts[i].id);
  }

 private:
  static constexpr Token merged = -1;  ///< The id of a part that has joined the one before.

  struct Part {
    Token id;
    int before;
    int after;
  };

  struct Merge {
    int rank;
    Token result;
  };

  static std::uint64_t key_of(std::uint32_t left, std::uint32_t right) { return std::uint64_t{left} << 32U | right; }

  std::vector<Part> parts_of(std::string_view word) const {
    if (options_.takes_whole_words) {
      if (const auto found = ids_->find(std::string(word)); found != ids_->end()) return {{found->second, -1, 1}};
    }
    std::vector<Part> parts;
    parts.reserve(word.size());
    for (std::size_t at = 0; at < word.size();) {
      const std::size_t start = at;
      next_character(word, at);
      const auto found = ids_->find(std::string(word.substr(start, at - start)));
      const auto i = static_cast<int>(parts.size());
      const bool extends_run = options_.fuses_unknown && i > 0 && parts.back().id == options_.unknown;
      if (found != ids_->end()) {
        parts.push_back({found->second, i - 1, i + 1});
      } else if (options_.unknown && !extends_run) {
        parts.push_back({*options_.unknown, i - 1, i + 1});
      }
    }
    return parts;
  }

  std::shared_ptr<const PieceIds> ids_;
  Options options_;
  std::unordered_map<std::uint64_t, Merge> merges_;
  int ranks_ = 0;
};

}  // namespace maskattn::detail

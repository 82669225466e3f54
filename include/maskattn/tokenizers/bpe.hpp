// Cuts a word into characters, and merges them by byte-pair encoding (Sennrich et al. 2016).
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <queue>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/text/unicode.hpp"
#include "maskattn/tokenizers/piece_ids.hpp"
#include "maskattn/tokenizers/subwords.hpp"

namespace maskattn::detail {

class Bpe {
 public:
  struct Options {
    BytePieces bytes{};              ///< For a character that has no piece.
    std::optional<Token> unknown{};  ///< For one whose bytes have none either. Without this, it is left out.
    bool fuses_unknown = false;      ///< A run of them is one token.
    bool takes_whole_words = false;  ///< A word that is a piece needs no merges.
  };

  /// For at most so many `merges`.
  Bpe(std::shared_ptr<const PieceIds> ids, std::size_t merges, const Options& options)
      : ids_(std::move(ids)),
        options_(options),
        ranks_(merges),
        merges_to_itself_(std::make_shared<std::vector<std::atomic<bool>>>(ids_->size())) {
    merges_.reserve(merges);
  }

  /// Earlier merges have priority.
  void add_merge(std::string_view left, std::string_view right) {
    const auto id_of = [&](std::string_view piece) {
      const std::optional<Token> id = ids_->find(piece);
      if (!id) fail("a merge needs the piece ", piece, ", which the vocabulary lacks");
      return *id;
    };
    const Merge merge{id_of(left), id_of(right), id_of(std::string(left).append(right))};
    ranks_.place_of(key_of(merge.left, merge.right), joins(merge.left, merge.right)) = static_cast<int>(merges_.size());
    merges_.push_back(merge);
  }

  /// Most words are one piece. The merges need not arrive at that piece, but once they have, that is remembered.
  void operator()(std::string_view word, TextSide /*side*/, OnPiece found) const {
    const Token whole = ids_->find(word).value_or(no_token);
    std::atomic<bool>* const known =
        whole != no_token && whole < std::ssize(*merges_to_itself_) ? &(*merges_to_itself_)[whole] : nullptr;
    if ((whole != no_token && options_.takes_whole_words) || (known != nullptr && known->load())) {
      return found(whole, 0, word.size());
    }
    std::vector<Part> parts = parts_of(word);
    merge(parts);
    for (int i = 0; i < std::ssize(parts); i = parts[i].after) found(parts[i].id, parts[i].start, parts[i].end);
    const bool is_one = !parts.empty() && parts.front().start == 0 && parts.front().end == word.size();
    if (known != nullptr && is_one && parts.front().id == whole) known->store(true);
  }

 private:
  struct Part {
    Token id;  ///< `no_token` once it has joined the one before.
    int before;
    int after;
    std::size_t start;
    std::size_t end;
  };

  struct Merge {
    Token left;
    Token right;
    Token result;
  };

  /// Tests the merge of a rank.
  struct Joins {
    const std::vector<Merge>* merges;
    Token left;
    Token right;

    bool operator()(int rank) const { return (*merges)[rank].left == left && (*merges)[rank].right == right; }
  };

  Joins joins(Token left, Token right) const { return {&merges_, left, right}; }
  static std::uint64_t key_of(std::uint32_t left, std::uint32_t right) { return std::uint64_t{left} << 24U ^ right; }

  std::vector<Part> parts_of(std::string_view word) const {
    std::vector<Part> parts;
    parts.reserve(word.size());
    const auto append = [&](Token id, std::size_t start, std::size_t end) {
      const auto i = static_cast<int>(parts.size());
      parts.push_back({id, i - 1, i + 1, start, end});
    };
    for (std::size_t at = 0; at < word.size();) {
      const std::size_t start = at;
      next_character(word, at);
      const std::string_view character = word.substr(start, at - start);
      if (const std::optional<Token> id = ids_->find(character)) {
        append(*id, start, at);
      } else if (options_.bytes.spell(character)) {
        for (const char byte : character) append(options_.bytes[byte], start, at);
      } else if (options_.fuses_unknown && !parts.empty() && parts.back().id == options_.unknown) {
        parts.back().end = at;
      } else if (options_.unknown) {
        append(*options_.unknown, start, at);
      }
    }
    return parts;
  }

  /// A heap of the pairs avoids quadratic time.
  void merge(std::vector<Part>& parts) const {
    const auto count = static_cast<int>(parts.size());
    const auto rank_at = [&](int i) {
      if (i < 0 || parts[i].id == no_token || parts[i].after == count) return HashIndex::none;
      const Token right = parts[parts[i].after].id;
      return ranks_.find(key_of(parts[i].id, right), joins(parts[i].id, right));
    };
    using Pair = std::pair<int, int>;  // its rank, and its left part
    std::vector<Pair> room;
    room.reserve(2 * parts.size());
    std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs({}, std::move(room));
    const auto push_pair = [&](int i) {
      if (const int rank = rank_at(i); rank != HashIndex::none) pairs.emplace(rank, i);
    };
    for (int i = 0; i < count; ++i) push_pair(i);
    while (!pairs.empty()) {
      const auto [rank, i] = pairs.top();
      pairs.pop();
      Part& left = parts[i];
      if (left.after == count || !joins(left.id, parts[left.after].id)(rank)) continue;  // An earlier merge took one.
      Part& right = parts[left.after];
      right.id = no_token;
      left = {merges_[rank].result, left.before, right.after, left.start, right.end};
      if (right.after < count) parts[right.after].before = i;
      push_pair(left.before);
      push_pair(i);
    }
  }

  std::shared_ptr<const PieceIds> ids_;
  Options options_;
  std::vector<Merge> merges_;  ///< By rank.
  HashIndex ranks_;
  std::shared_ptr<std::vector<std::atomic<bool>>> merges_to_itself_;  ///< By id.
};

}  // namespace maskattn::detail

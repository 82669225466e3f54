// Cuts a word into BERT's pieces (Devlin et al. 2019), each the longest that matches.
#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/tokenizers/piece_ids.hpp"
#include "maskattn/tokenizers/stretch.hpp"
#include "maskattn/tokenizers/subwords.hpp"
#include "maskattn/tokenizers/trie.hpp"

namespace maskattn::detail {

class WordPiece {
 public:
  /// `prefix` marks the pieces that continue a word. A word of more than `longest` characters is unknown.
  WordPiece(std::shared_ptr<const PieceIds> ids, std::string_view prefix, Token unknown, Index longest)
      : ids_(std::move(ids)), unknown_(unknown), longest_(longest) {
    std::vector<Trie::Entry> starting;
    std::vector<Trie::Entry> continuing;
    ids_->for_each([&](std::string_view piece, Token id) {
      starting.emplace_back(piece, id);
      if (piece.starts_with(prefix)) continuing.emplace_back(piece.substr(prefix.size()), id);
    });
    starting_ = Trie(std::move(starting));
    continuing_ = Trie(std::move(continuing));
  }

  /// If any part of the word has no piece, the whole word is one unknown token.
  void operator()(std::string_view word, TextSide /*side*/, OnPiece found) const {
    if (std::ssize(word) > longest_ && count_characters(word) > longest_) {
      return found(unknown_, 0, word.size());
    }
    if (const auto whole = ids_->find(word)) return found(*whole, 0, word.size());
    if (!cut(word, [](Token /*id*/, std::size_t /*start*/, std::size_t /*end*/) {})) {
      return found(unknown_, 0, word.size());
    }
    cut(word, found);
  }

 private:
  /// Returns whether the pieces reach the end.
  bool cut(std::string_view word, OnPiece found) const {
    for (std::size_t start = 0; start < word.size();) {
      std::size_t end = start;
      Token longest = 0;
      (start == 0 ? starting_ : continuing_).for_each_prefix(word.substr(start), [&](std::size_t size, Token id) {
        end = start + size;
        longest = id;
      });
      if (end == start) return false;
      found(longest, std::exchange(start, end), end);
    }
    return true;
  }

  std::shared_ptr<const PieceIds> ids_;
  Trie starting_;
  Trie continuing_;
  Token unknown_;
  Index longest_;
};

}  // namespace maskattn::detail

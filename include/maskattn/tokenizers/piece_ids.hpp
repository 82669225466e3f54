// A pretrained vocabulary's pieces and their ids, packed into one string.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/core/function_ref.hpp"
#include "maskattn/core/tokens.hpp"
#include "maskattn/tokenizers/hash_index.hpp"

namespace maskattn::detail {

/// Takes a piece of a word: its id, and the offsets of its first byte and of its end.
using OnPiece = FunctionRef<void(Token, std::size_t, std::size_t)>;

/// In place of an id, for text that no piece spells where there is no unknown token either.
inline constexpr Token no_token = -1;

class PieceIds {
 public:
  /// For at most this many pieces.
  explicit PieceIds(std::size_t count) : index_(count) { entries_.reserve(count); }

  /// Of a piece's ids, the last counts.
  void add(std::string_view piece, Token id) {
    require(bytes_.size() + piece.size() < std::numeric_limits<std::uint32_t>::max(), "the pieces are too long");
    int& place = index_.place_of(hash_of(piece), [&](int i) { return piece_of(entries_[i]) == piece; });
    if (place == HashIndex::none) {
      place = static_cast<int>(entries_.size());
      entries_.push_back({static_cast<std::uint32_t>(bytes_.size()), static_cast<std::uint32_t>(piece.size()), id});
      bytes_ += piece;
    }
    entries_[place].id = id;
  }

  std::optional<Token> find(std::string_view piece) const {
    const int place = index_.find(hash_of(piece), [&](int i) { return piece_of(entries_[i]) == piece; });
    return place == HashIndex::none ? std::nullopt : std::optional(entries_[place].id);
  }

  bool contains(std::string_view piece) const { return find(piece).has_value(); }
  std::size_t size() const { return entries_.size(); }

  /// Calls `visit(piece, id)`.
  void for_each(const auto& visit) const {
    for (const Entry& entry : entries_) visit(piece_of(entry), entry.id);
  }

 private:
  struct Entry {
    std::uint32_t start;
    std::uint32_t size;
    Token id;
  };

  static std::uint64_t hash_of(std::string_view piece) { return std::hash<std::string_view>{}(piece); }
  std::string_view piece_of(const Entry& entry) const { return {&bytes_[entry.start], entry.size}; }

  std::string bytes_;
  std::vector<Entry> entries_;
  HashIndex index_;
};

/// The pieces <0x00> to <0xFF>, by which a model with `byte_fallback` spells what has no other piece.
class BytePieces {
 public:
  /// None of them.
  BytePieces() { ids_.fill(no_token); }

  explicit BytePieces(const PieceIds& pieces) {
    constexpr std::string_view digits = "0123456789ABCDEF";
    for (std::size_t byte = 0; byte < ids_.size(); ++byte) {
      const std::string piece{'<', '0', 'x', digits[byte / 16], digits[byte % 16], '>'};
      ids_[byte] = pieces.find(piece).value_or(no_token);
    }
  }

  Token operator[](char byte) const { return ids_[static_cast<unsigned char>(byte)]; }

  bool spell(std::string_view text) const {
    return std::ranges::none_of(text, [&](char byte) { return (*this)[byte] == no_token; });
  }

 private:
  std::array<Token, 256> ids_{};
};

}  // namespace maskattn::detail

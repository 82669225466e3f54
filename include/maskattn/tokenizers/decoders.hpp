// The steps that turn pieces back into text. Each rewrites a list of them, and what is left is joined.
#pragma once

#include <charconv>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/tokenizers/byte_level.hpp"
#include "maskattn/tokenizers/normalizers.hpp"

namespace maskattn::detail {

using PieceDecoder = std::function<void(std::vector<std::string>&)>;

inline PieceDecoder on_each_piece(TextStep change) {
  return [change = std::move(change)](std::vector<std::string>& pieces) {
    for (std::string& piece : pieces) piece = normalized({&change, 1}, piece);
  };
}

inline void fuse_pieces(std::vector<std::string>& pieces) {
  std::string whole;
  for (const std::string& piece : pieces) whole += piece;
  pieces = {std::move(whole)};
}

inline void put_spaces_between(std::vector<std::string>& pieces) {
  for (std::size_t i = 1; i < pieces.size(); ++i) pieces[i].insert(0, " ");
}

/// Undoes `marking_spaces`.
inline PieceDecoder restoring_spaces(std::string mark, PrependScheme scheme) {
  return [mark = std::move(mark), scheme](std::vector<std::string>& pieces) {
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      pieces[i] = replace_all(pieces[i], mark, i == 0 && scheme != PrependScheme::never ? "" : " ");
    }
  };
}

/// Pieces may end within a character, which then shows as U+FFFD.
inline void from_byte_level(std::vector<std::string>& pieces) {
  for (std::string& piece : pieces) piece = from_byte_letters(piece);
  fuse_pieces(pieces);
  pieces.front() = replace_invalid_utf8(pieces.front());
}

/// The byte that a piece such as <0x0A> stands for.
inline std::optional<char> byte_of_piece(std::string_view piece) {
  if (piece.size() != 6 || !piece.starts_with("<0x") || !piece.ends_with('>')) return std::nullopt;
  unsigned char byte = 0;
  if (std::from_chars(&piece[3], &piece[5], byte, 16).ptr != &piece[5]) return std::nullopt;
  return static_cast<char>(byte);
}

/// Joins each run of such pieces. If a run is not UTF-8, each of its bytes shows as U+FFFD.
inline void from_byte_pieces(std::vector<std::string>& pieces) {
  std::vector<std::string> result;
  std::string run;
  const auto end_run = [&] {
    if (valid_utf8_size(run) < run.size()) {
      result.insert(result.end(), run.size(), std::string(replacement_mark));
    } else if (!run.empty()) {
      result.push_back(run);
    }
    run.clear();
  };
  for (std::string& piece : pieces) {
    if (const std::optional<char> byte = byte_of_piece(piece)) {
      run += *byte;
    } else {
      end_run();
      result.push_back(std::move(piece));
    }
  }
  end_run();
  pieces = std::move(result);
}

/// Takes up to so many of `content` from the start and from the end of each piece.
inline PieceDecoder stripping_pieces(std::string content, std::size_t from_start, std::size_t from_end) {
  require(!content.empty(), "the content of the decoder Strip is empty");
  return [content = std::move(content), from_start, from_end](std::vector<std::string>& pieces) {
    for (std::string& piece : pieces) {
      std::string_view rest = piece;
      for (std::size_t i = 0; i < from_start && rest.starts_with(content); ++i) rest.remove_prefix(content.size());
      for (std::size_t i = 0; i < from_end && rest.ends_with(content); ++i) rest.remove_suffix(content.size());
      piece = std::string(rest);
    }
  };
}

/// Removes the space before punctuation and English contractions.
inline std::string with_gaps_closed(std::string text) {
  for (const std::string_view gap : {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
    if (text.find(gap) != std::string::npos) text = replace_all(text, gap, without_padding(gap));
  }
  return text;
}

inline void clean_up_spaces(std::vector<std::string>& pieces) {
  fuse_pieces(pieces);
  pieces.front() = with_gaps_closed(std::move(pieces.front()));
}

/// A piece that starts with `prefix` continues a word, and any other follows a space.
inline PieceDecoder joining_word_pieces(std::string prefix, bool cleans_up) {
  return [prefix = std::move(prefix), cleans_up](std::vector<std::string>& pieces) {
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      std::string& piece = pieces[i];
      if (i > 0) piece = piece.starts_with(prefix) ? piece.substr(prefix.size()) : ' ' + piece;
      if (cleans_up) piece = replace_all(with_gaps_closed(std::move(piece)), " do not", " don't");
    }
  };
}

}  // namespace maskattn::detail

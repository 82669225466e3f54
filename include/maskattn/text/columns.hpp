// Which columns of a table hold the sentences, and whether its first row names them.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/layers/names.hpp"
#include "maskattn/text/delimited.hpp"

namespace maskattn::detail {

/// `list` has a space before and after each word.
inline bool is_among(std::string_view word, std::string_view list) {
  return list.find(concat(' ', word, ' ')) != std::string_view::npos;
}

inline constexpr std::string_view source_names = " src source input article document prompt question ";
inline constexpr std::string_view target_names =
    " tgt trg target output translation reference summary highlights headline completion answer ";
/// Either of two such columns could be the source.
inline constexpr std::string_view neutral_names = " text title content body abstract description ";

/// In a table of texts and labels, from the likeliest name to the least.
inline constexpr std::string_view text_names = "text sentence tokens review content";
inline constexpr std::string_view label_names = "label labels class category tags";

inline bool is_label_name(const std::string& cell) { return is_among(lower_case(cell), concat(' ', label_names, ' ')); }

/// Such as "source", "en-GB", "tgt_text" or "German sentence".
inline bool is_usual_name(const std::string& cell) {
  constexpr std::string_view others =
      " sentence label ref hyp id index ar cs de en es fi fr it ja ko nl pl pt ro ru sv tr uk zh deu eng fra spa "
      "arabic chinese czech dutch english french german italian japanese korean polish portuguese russian spanish "
      "deutsch englisch ";
  if (cell.size() > 40 || cell.find_first_of(",?!\n") != std::string::npos || cell.ends_with('.')) return false;
  std::string letters = lower_case(cell);
  std::ranges::replace_if(
      letters, [](char c) { return is_ascii(c) && (c < 'a' || c > 'z'); }, ' ');
  const auto words = detail::split_words(letters);
  const auto known = std::ranges::count_if(words, [&](std::string_view word) {
    return is_among(word, concat(source_names, target_names, neutral_names, others));
  });
  return known > 0 && (known == std::ssize(words) || cell.find(' ') == std::string::npos);
}

inline bool looks_like_header(const Cells& row) {
  const auto is_sentence = [](const std::string& cell) {
    return cell.find(' ') != std::string::npos && std::string_view(".?!").find(cell.back()) != std::string_view::npos;
  };
  return std::ranges::count_if(row, is_usual_name) >= std::min<std::ptrdiff_t>(2, std::ssize(row)) &&
         std::ranges::none_of(row, is_sentence);
}

/// Whether the cells could be names, though not the usual ones.
inline bool could_be_header(const Cells& row) {
  return std::ranges::all_of(row, [](const std::string& cell) {
    return cell.size() <= 40 && cell.find_first_of(".?!") == std::string::npos && std::ranges::count(cell, ' ') < 2;
  });
}

/// The number of title lines above the header, as a spreadsheet may have: a few lines of one cell each. The header is
/// recognised by usual column names, or by one of those in `wanted`.
inline std::size_t title_lines(const std::vector<std::string>& lines, const Cells& wanted) {
  const auto is_wanted = [&](const std::string& cell) {
    return !cell.empty() && !whole_number(cell) && std::ranges::count(wanted, cell) > 0;
  };
  for (const char delimiter : usual_delimiters) {
    for (std::size_t i = 0; i < lines.size() && !lines[i].starts_with("sep="); ++i) {
      QuotedRow row(delimiter);
      if (row.add(lines[i]) != QuotedRow::State::complete) break;
      std::erase(row.cells, "");
      const bool names = std::ranges::any_of(row.cells, is_wanted) || looks_like_header(row.cells);
      if (row.cells.size() > 1 && names) return i;
      if (row.cells.size() > 1) break;
    }
  }
  return 0;
}

/// Finds columns by their names, which are all empty in a table without a header.
class ColumnChoice {
 public:
  /// `where` begins any error.
  ColumnChoice(Cells names, std::string where) : names_(std::move(names)), where_(std::move(where)) {}

  /// The places of the `wanted` columns. An empty one is found by its usual name, or as the only one left.
  /// Two that are left go by their order, unless their names leave it in doubt, or they are `keys` in alphabetical
  /// order, as many programs write them.
  std::vector<std::size_t> places(const Cells& wanted, bool keys) const {
    std::vector<std::size_t> found(wanted.size(), none);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (!wanted[i].empty()) found[i] = find(wanted[i]);
    }
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const auto left = others(found, [&](const std::string& name) {
        const std::string_view list = i > 0 ? target_names : wanted.size() == 1 ? " text " : source_names;
        return is_among(name.substr(0, name.find_first_of("_ ")), list);
      });
      if (found[i] == none && left.size() == 1) found[i] = left.front();
    }
    const auto left = others(found, [&](const std::string& name) {
      return !has_names() || (!name.empty() && !is_among(name, " id idx index "));
    });
    require(names_.size() > 1 || wanted.size() == 1, where_, ": has ", listed(),
            ", where a source and a target are needed. If its cells end at another character, pass --delimiter");
    const auto lacking = std::ranges::count(found, none);
    require(lacking == 0 || lacking == std::ssize(left), where_, ": has ", listed(), ", where ",
            wanted.size() == 1 ? "one is" : "a source and a target are", " needed. Choose by name or number, with ",
            wanted.size() == 1 ? "--column" : "--src-column and --tgt-column");
    const auto neutral = others(found, [](const std::string& name) { return is_among(name, neutral_names); });
    const bool sorted = keys && std::ranges::is_sorted(left, {}, [&](std::size_t place) { return names_[place]; });
    require(lacking < 2 || (neutral.empty() && !sorted), where_, ": has ", listed(),
            ". Which is the source? Choose it with --src-column");
    for (auto next = left.begin(); std::size_t & place : found) place = place == none ? *next++ : place;
    return found;
  }

  /// Chooses by their usual names whichever of a text and a label has not been chosen.
  Cells with_text_and_label(Cells wanted) const {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      for (const std::string_view usual : split_words(i == 0 ? text_names : label_names)) {
        const bool is_there = others({}, [&](const std::string& name) { return name == usual; }).size() == 1;
        if (wanted[i].empty() && is_there && lower_case(wanted[wanted.size() - 1 - i]) != usual) wanted[i] = usual;
      }
    }
    return wanted;
  }

  /// Its name in quotes, or else its number.
  std::string label(std::size_t place) const {
    return names_[place].empty() ? concat(place + 1)
                                 : concat('"', replace_invalid_utf8(names_[place].substr(0, 40)), '"');
  }

 private:
  static constexpr std::size_t none = std::string::npos;

  bool has_names() const { return !std::ranges::all_of(names_, &std::string::empty); }

  /// The places that are not `taken`, and whose names in lower case pass the test.
  std::vector<std::size_t> others(const std::vector<std::size_t>& taken, const auto& test) const {
    std::vector<std::size_t> all;
    for (std::size_t place = 0; place < names_.size(); ++place) {
      if (std::ranges::count(taken, place) == 0 && test(lower_case(names_[place]))) all.push_back(place);
    }
    return all;
  }

  /// By number, or by name in any case. The last part of a name such as "translation.en" will do.
  std::size_t find(const std::string& column) const {
    if (const auto number = whole_number(column); number >= 1 && number <= std::ssize(names_)) return *number - 1;
    const std::string wanted = lower_case(to_nfc(replace_invalid_utf8(column)));
    auto found = others({}, [&](const std::string& name) { return name == wanted; });
    if (found.empty()) found = others({}, [&](const std::string& name) { return name.ends_with('.' + wanted); });
    require(found.size() == 1, where_, found.empty() ? ": has no column " : ": has more than one column ", '"', column,
            "\". It has ", listed(), "; their numbers start at 1");
    return found.front();
  }

  std::string listed() const {
    std::string text = concat(names_.size(), names_.size() == 1 ? " column" : " columns");
    if (!has_names()) return text;
    for (std::size_t place = 0; place < std::min<std::size_t>(names_.size(), 12); ++place) {
      text += (place == 0 ? " (" : ", ") + label(place);
    }
    return text + (names_.size() > 12 ? " and more)" : ")");
  }

  Cells names_;
  std::string where_;
};

}  // namespace maskattn::detail

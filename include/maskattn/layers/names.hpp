// A stack as text, such as "dman,san,ffn" or "gaussian@3/san,ffn".
#pragma once

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/core/shape.hpp"

namespace maskattn::detail {

using Names = std::vector<std::string>;

/// "DMAN, san" gives {"dman", "san"}.
inline Names split_names(std::string_view list) {
  Names names(1);
  for (const unsigned char c : list) {
    if (c == ',') {
      names.emplace_back();
    } else if (c != ' ') {
      names.back() += static_cast<char>(std::tolower(c));
    }
  }
  return names;
}

inline std::string join_names(const Names& names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ",") + name;
  return list;
}

/// Nothing unless the text is one to nine digits.
inline std::optional<Index> whole_number(const std::string& text) {
  if (text.empty() || text.size() > 9 || text.find_first_not_of("0123456789") != std::string::npos) return std::nullopt;
  return std::stol(text);
}

/// "sman:N" and 4 give "sman:4". Other names stay.
inline std::string with_number(const std::string& name, Index number) {
  return name.ends_with(":N") ? name.substr(0, name.size() - 1) + std::to_string(number) : name;
}

/// A name that starts with "+" is that of a `Grafted` sublayer.
inline bool is_grafted(const std::string& name) { return name.starts_with('+'); }
inline std::string ungrafted(const std::string& name) { return name.substr(is_grafted(name) ? 1 : 0); }

/// "lower@count/upper": one sublayer in the first `count` blocks, and another above. With "%" for "@", the first is in
/// every count-th block instead, from block 0 on. `upper` may have either form again.
struct DepthChoice {
  std::string lower;
  Index count;
  std::string upper;
  bool periodic = false;

  static constexpr const char* marks = "@%";

  /// Nothing for a plain name.
  static std::optional<DepthChoice> parse(const std::string& name) {
    const std::size_t at = name.find_first_of(marks);
    if (at == std::string::npos) return std::nullopt;
    const bool periodic = name[at] == '%';
    const std::size_t slash = name.find('/', at);
    const std::optional<Index> count = whole_number(name.substr(at + 1, slash - at - 1));
    require(count && slash != std::string::npos && (!periodic || *count > 0), "stack: '", name, "' is not of the form ",
            periodic ? "FIRST%N/OTHERS with N above 0, as in san%3/sman:64" : "LOWER@N/UPPER, as in gaussian@3/san");
    return DepthChoice{name.substr(0, at), *count, name.substr(slash + 1), periodic};
  }

  static constexpr bool takes_lower(Index depth, Index count, bool periodic) {
    return periodic ? depth % count == 0 : depth < count;
  }

  const std::string& at(Index depth) const { return takes_lower(depth, count, periodic) ? lower : upper; }
  std::string text() const { return concat(lower, periodic ? '%' : '@', count, '/', upper); }
};

/// A name with ccan spelled out, at any depth.
inline std::string in_full(const std::string& name) {
  if (is_grafted(name)) return '+' + in_full(ungrafted(name));
  const auto choice = DepthChoice::parse(name);
  if (choice)
    return DepthChoice{in_full(choice->lower), choice->count, in_full(choice->upper), choice->periodic}.text();
  return name == "ccan" ? "cross:ccan" : name;
}

/// `split_names`, with ccan and c1 to c5 spelled out. Those are the stackings that Fan et al. (2021) compare.
inline Names split_stack(std::string_view list) {
  constexpr std::array stackings{"ffn,san,ffn", "san,san,ffn", "dman,dman,ffn", "san,dman,ffn", "dman,san,ffn"};
  constexpr std::size_t longest = 1024;  // which also bounds the depth of the recursion over names
  require(list.size() <= longest, "stack: a list of ", list.size(), " characters is above the limit of ", longest);
  Names names = split_names(list);
  for (std::string& name : names) {
    if (name.size() == 2 && name >= "c1" && name <= "c5") name = stackings[name[1] - '1'];
    name = in_full(name);
  }
  return split_names(join_names(names));
}

/// Whether a name is `family` or `family:variant`, at any depth.
inline bool mentions(const std::string& name, const std::string& family) {
  if (is_grafted(name)) return mentions(ungrafted(name), family);
  const auto choice = DepthChoice::parse(name);
  if (choice) return mentions(choice->lower, family) || mentions(choice->upper, family);
  return name == family || name.starts_with(family + ':');
}

inline bool mentions(const Names& names, const std::string& family) {
  return std::ranges::any_of(names, [&](const std::string& name) { return mentions(name, family); });
}

/// `Role::cross` begins a sublayer's name with "cross", whatever its mask.
inline bool has_cross(const Names& names) { return mentions(names, "cross"); }

/// A decoder's list. Unless it says otherwise, cross-attention goes before its last sublayer.
inline Names with_cross(Names names) {
  if (!has_cross(names)) names.insert(names.end() - 1, "cross");
  return names;
}

/// The decoder's stack "=ccan" follows the encoder's, as an empty one does, but with that cross-attention. It is
/// spelled out once the sublayers are known.
inline std::optional<std::string> pending_cross(const std::string& decoder_stack) {
  return decoder_stack.starts_with('=') ? std::optional(decoder_stack.substr(1)) : std::nullopt;
}

/// The list as text, with `cross` wherever it has cross-attention of any kind.
inline std::string replace_cross(Names names, const std::string& cross) {
  std::ranges::replace_if(
      names, [](const std::string& name) { return mentions(name, "cross"); }, cross);
  return join_names(names);
}

}  // namespace maskattn::detail

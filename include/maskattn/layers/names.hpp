// A stack as text, such as "dman,san,ffn".
#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>
#include <vector>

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

inline bool has_cross(const Names& names) {
  return std::ranges::any_of(names,
                             [](const std::string& name) { return name == "cross" || name.starts_with("cross:"); });
}

/// A decoder's list. Unless it says otherwise, cross-attention goes before its last sublayer.
inline Names with_cross(Names names) {
  if (!has_cross(names)) names.insert(names.end() - 1, "cross");
  return names;
}

}  // namespace maskattn::detail

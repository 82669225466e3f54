// What lets a struct of options be listed, checked, parsed and saved from one table of its members.
#pragma once

#include <concepts>
#include <limits>
#include <string_view>
#include <type_traits>

#include "maskattn/core/error.hpp"

namespace maskattn {

/// Describes one member. A struct offers `static void describe(auto& self, auto&& visit)`, which calls
/// `visit(self.member, Setting{...})` for each. An enumeration offers `names(E)`, its names in order.
struct Setting {
  std::string_view name;
  std::string_view help;
  double least = 0;  ///< The range of a number, both ends included.
  double most = 1e9;
};

namespace detail {

/// The upper end of a range that excludes 1.
inline constexpr double below_one = 0.999999;

template <class Options>
void check_ranges(const Options& options) {
  Options::describe(options, []<class T>(const T& value, const Setting& setting) {
    if constexpr (std::is_arithmetic_v<T> && !std::same_as<T, bool>) {
      const auto number = static_cast<double>(value);
      require(number >= setting.least && number <= setting.most, "setting ", setting.name, " is ", value,
              ", but must be from ", setting.least, " to ", setting.most);
    }
  });
}

}  // namespace detail
}  // namespace maskattn

// What lets a struct of options be listed, checked, parsed and saved from one table of its members.
#pragma once

#include <concepts>
#include <limits>
#include <map>
#include <string>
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

/// A truth value, a number, or the name of an enumerator.
struct SettingValue {
  enum class Type { flag, number, name };

  Type type = Type::number;
  double number = 0;
  std::string name{};

  SettingValue() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  SettingValue(T value) : type(std::same_as<T, bool> ? Type::flag : Type::number), number(static_cast<double>(value)) {}
  SettingValue(const char* text) : type(Type::name), name(text) {}

  friend bool operator==(const SettingValue&, const SettingValue&) = default;
};

/// The settings that sublayers declare for themselves. A key is the sublayer's name, a dot and the setting's name.
using SublayerSettings = std::map<std::string, SettingValue>;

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

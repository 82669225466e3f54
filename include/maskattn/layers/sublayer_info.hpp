// What a sublayer says of itself: its name, what it needs of a model, and its own settings.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "maskattn/core/settings.hpp"
#include "maskattn/layers/names.hpp"

namespace maskattn {

/// A mask or a sublayer declares these as `static constexpr SublayerNeeds needs{...}`.
struct SublayerNeeds {
  bool tree = false;                    ///< It reads `Flow::distances`, so its sources must be CoNLL-U.
  bool whole_sentence = false;          ///< It reads later rows or their number, so it cannot be causal.
  std::string_view in_decoder = "san";  ///< With either, what takes its place in a decoder that follows the encoder.
};

namespace detail {

/// One member of a sublayer's `Settings`.
struct DeclaredSetting {
  std::string key;
  Setting about;
  SettingValue by_default{};
  bool whole = false;
  Names choices{};  ///< Of an enumeration.

  /// Its value in `given`, checked, or else the default.
  SettingValue value_in(const SublayerSettings& given) const {
    const auto found = given.find(key);
    if (found == given.end()) return by_default;
    const SettingValue& value = found->second;
    const bool same_type = value.type == by_default.type;
    if (by_default.type == SettingValue::Type::flag) {
      require(same_type, "setting ", key, " must be true or false");
    } else if (by_default.type == SettingValue::Type::name) {
      require(same_type && std::ranges::count(choices, value.name) > 0, "setting ", key, " must be one of ",
              join_names(choices));
    } else {
      require(same_type, "setting ", key, " must be a number");
      require(value.number >= about.least && value.number <= about.most &&
                  (!whole || value.number == std::floor(value.number)),
              "setting ", key, " is ", value.number, ", but must be ", whole ? "a whole number " : "", "from ",
              about.least, " to ", about.most);
    }
    return value;
  }
};

/// `owner` is the sublayer's name, and `value` the member's default.
template <class T>
DeclaredSetting declare_setting(const std::string& owner, const T& value, const Setting& about) {
  static_assert(std::is_arithmetic_v<T> || std::is_enum_v<T>,
                "a sublayer's setting is a number, a bool, or an enumeration with names()");
  const std::string family = owner.ends_with(":N") ? owner.substr(0, owner.size() - 2) : owner;
  DeclaredSetting declared{concat(split_names(family).front(), '.', about.name), about};
  if constexpr (std::is_enum_v<T>) {
    for (const std::string_view name : names(value)) declared.choices.emplace_back(name);
    declared.by_default = declared.choices.at(static_cast<std::size_t>(value)).c_str();
  } else {
    declared.by_default = value;
    declared.whole = std::integral<T>;
  }
  return declared;
}

template <class Settings>
Settings read_own_settings(const std::string& owner, const SublayerSettings& given) {
  Settings settings{};
  Settings::describe(settings, [&]<class T>(T& member, const Setting& about) {
    const DeclaredSetting declared = declare_setting(owner, member, about);
    const SettingValue value = declared.value_in(given);
    if constexpr (std::is_enum_v<T>) {
      member = static_cast<T>(std::ranges::find(declared.choices, value.name) - declared.choices.begin());
    } else {
      member = static_cast<T>(value.number);
    }
  });
  return settings;
}

struct SublayerInfo {
  std::string name{};
  SublayerNeeds needs{};
  std::vector<DeclaredSetting> settings{};

  /// Takes on the needs and the settings of another, which shares its stack or its place in one.
  void include(const SublayerInfo& other) {
    if (!needs.tree && !needs.whole_sentence) needs.in_decoder = other.needs.in_decoder;
    needs.tree = needs.tree || other.needs.tree;
    needs.whole_sentence = needs.whole_sentence || other.needs.whole_sentence;
    settings.insert(settings.end(), other.settings.begin(), other.settings.end());
  }
};

template <class T>
concept HasSettings = requires { typename T::Settings; };

/// What a mask or a layer of this name declares.
template <class T>
SublayerInfo declared_by(const std::string& name) {
  SublayerInfo info{name};
  if constexpr (requires { T::needs; }) info.needs = T::needs;
  if constexpr (HasSettings<T>) {
    const typename T::Settings defaults{};
    T::Settings::describe(defaults, [&](const auto& value, const Setting& about) {
      info.settings.push_back(declare_setting(name, value, about));
    });
  }
  return info;
}

}  // namespace detail
}  // namespace maskattn

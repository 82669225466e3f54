// Structs of options to and from JSON and `key=value` text, by their `describe` tables.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <iomanip>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "maskattn/core/settings.hpp"
#include "maskattn/text/json.hpp"
#include "maskattn/text/suggestion.hpp"

namespace maskattn {
namespace detail {

template <class T>
std::string choices() {
  std::string all;
  for (const std::string_view name : names(T{})) all += concat(all.empty() ? "" : "|", name);
  return all;
}

/// A setting may be a list of numbers, or of such lists. Its range is then that of each number.
template <class T>
concept ListSetting = std::same_as<T, std::vector<typename T::value_type>>;

template <class T>
Json setting_to_json(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return names(value).at(static_cast<std::size_t>(value));
  } else {
    return value;
  }
}

template <class T>
T setting_from_json(const Json& value, const Setting& setting, std::string_view where) {
  const auto expect = [&](bool fits, std::string_view wanted) {
    if (!fits) fail(where, ": setting ", setting.name, " is ", shown(value), ", but must be ", wanted);
  };
  if constexpr (std::is_enum_v<T>) {
    const auto all = names(T{});
    const auto found = value.is_string() ? std::ranges::find(all, value.get<std::string>()) : all.end();
    expect(found != all.end(), choices<T>());
    return static_cast<T>(found - all.begin());
  } else if constexpr (std::same_as<T, bool>) {
    expect(value.is_boolean(), "true or false");
    return value.get<bool>();
  } else if constexpr (std::is_arithmetic_v<T>) {
    expect(value.is_number(), "a number");
    const auto number = value.get<double>();
    expect(number >= setting.least && number <= setting.most, concat("from ", setting.least, " to ", setting.most));
    expect(std::floating_point<T> || number == std::floor(number), "a whole number");
    return static_cast<T>(number);
  } else if constexpr (ListSetting<T>) {
    using Entry = typename T::value_type;
    expect(value.is_array(), ListSetting<Entry> ? "a list of lists, such as [[7],[8,9]]" : "a list, such as [7,8]");
    T list;
    for (const Json& entry : value) {
      const std::string name = concat(setting.name, '[', list.size(), ']');
      list.push_back(setting_from_json<Entry>(entry, {name, setting.help, setting.least, setting.most}, where));
    }
    return list;
  } else {
    expect(value.is_string(), "a string");
    return value.get<std::string>();
  }
}

inline Json setting_to_json(const SettingValue& value) {
  if (value.type == SettingValue::Type::flag) return value.number != 0;
  if (value.type == SettingValue::Type::name) return value.name;
  const bool whole = value.number == std::floor(value.number) && std::abs(value.number) < 9e15;
  return whole ? Json(std::llround(value.number)) : Json(value.number);
}

/// Only the settings of sublayers have a dot. They are checked once the sublayers are known.
inline bool is_sublayer_setting(std::string_view key) { return key.find('.') != std::string_view::npos; }

inline void read_sublayer_settings(SublayerSettings& settings, const Json& json, std::string_view where) {
  for (const auto& item : json.items()) {
    if (!is_sublayer_setting(item.key())) continue;
    const Json& value = item.value();
    if (value.is_boolean()) {
      settings[item.key()] = value.get<bool>();
    } else if (value.is_number()) {
      settings[item.key()] = value.get<double>();
    } else {
      settings[item.key()] = setting_from_json<std::string>(value, {item.key(), ""}, where).c_str();
    }
  }
}

/// A line of `list_settings`.
inline std::string describe_setting(std::string_view name, const Json& value, std::string_view help,
                                    const std::string& choices) {
  const std::string pair = concat(name, '=', value.is_string() ? value.get<std::string>() : value.dump());
  return concat("  ", std::left, std::setw(28), pair, ' ', help, choices.empty() ? "" : " (" + choices + ')', '\n');
}

}  // namespace detail

/// Every setting by name.
template <class Options>
Json settings_to_json(const Options& options) {
  Json json = Json::object();
  Options::describe(options, [&]<class T>(const T& value, const Setting& setting) {
    if constexpr (std::same_as<T, SublayerSettings>) {
      for (const auto& own : value) json[own.first] = detail::setting_to_json(own.second);
    } else {
      json[std::string(setting.name)] = detail::setting_to_json(value);
    }
  });
  return json;
}

/// Takes the keys that are settings of `Options`, and passes over the rest. `where` begins any error.
template <class Options>
void read_known_settings(Options& options, const Json& json, std::string_view where) {
  Options::describe(options, [&]<class T>(T& member, const Setting& setting) {
    if constexpr (std::same_as<T, SublayerSettings>) {
      detail::read_sublayer_settings(member, json, where);
    } else if (const auto found = json.find(std::string(setting.name)); found != json.end()) {
      member = detail::setting_from_json<T>(*found, setting, where);
    }
  });
}

/// The same, but a key that is no setting is an error.
template <class Options>
void read_settings(Options& options, const Json& json, std::string_view where) {
  read_known_settings(options, json, where);
  const Json known = settings_to_json(options);
  for (const auto& item : json.items()) {
    if (known.contains(item.key())) continue;
    std::vector<std::string> keys;
    for (const auto& each : known.items()) keys.push_back(each.key());
    detail::fail(where, ": there is no setting ", detail::shown(item.key()),
                 detail::did_you_mean(detail::nearest_name(item.key(), keys)));
  }
}

/// Applies text such as "dim=256" or "norm=post".
template <class Options>
void set_setting(Options& options, std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  detail::require(equals != std::string_view::npos, "'", assignment, "' is not of the form key=value");
  const std::string key(assignment.substr(0, equals));
  std::string text(assignment.substr(equals + 1));

  Json value = text;
  if (!settings_to_json(options).value(key, Json()).is_string()) {
    if (text.starts_with('.')) text.insert(0, 1, '0');
    if (const Json parsed = Json::parse(text, nullptr, false); !parsed.is_discarded()) value = parsed;
  }
  read_settings(options, Json::object({{key, value}}), assignment);
}

/// One line for each setting, with its present value and its meaning.
template <class Options>
std::string list_settings(const Options& options) {
  std::string text;
  Options::describe(options, [&]<class T>(const T& value, const Setting& setting) {
    if constexpr (!std::same_as<T, SublayerSettings>) {
      std::string choices;
      if constexpr (std::is_enum_v<T>) choices = detail::choices<T>();
      text += detail::describe_setting(setting.name, detail::setting_to_json(value), setting.help, choices);
    }
  });
  return text;
}

}  // namespace maskattn

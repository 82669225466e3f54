// JSON from a user's files, within limits that keep reading it quick.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/files/files.hpp"
#include "maskattn/text/lines.hpp"

namespace maskattn {

/// Keeps its keys in order, so that a saved config reads like the table that it came from.
using Json = nlohmann::ordered_json;

namespace detail {

/// For a message, in which broken UTF-8 must not raise an error of its own.
inline std::string shown(const Json& value) {
  if (value.is_structured()) return concat("a JSON ", value.type_name());
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

enum class RepeatedKeys { take_last, refuse };

/// `where` begins any error, and `advice` ends one about syntax. Comments are allowed.
inline Json parse_json(std::string_view text, std::string_view where, std::string_view advice = {},
                       RepeatedKeys repeats = RepeatedKeys::take_last) {
  constexpr int deepest = 64;
  constexpr int most_keys = 32768;  // the library's time grows with the square of the keys, and of the objects
  int keys = 0;
  std::vector<std::set<std::string>> seen;  // the keys of each object that is open
  const auto limit = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    require(depth <= deepest, where, ": is nested too deeply: more than ", deepest, " levels");
    keys += event == Json::parse_event_t::key || event == Json::parse_event_t::object_start ? 1 : 0;
    require(keys <= most_keys, where, ": has more than ", most_keys, " keys and objects");
    if (repeats == RepeatedKeys::take_last) return true;
    if (event == Json::parse_event_t::object_start) seen.emplace_back();
    if (event == Json::parse_event_t::object_end) seen.pop_back();
    if (event == Json::parse_event_t::key && !seen.back().insert(parsed.get<std::string>()).second) {
      fail(where, ": has the key ", shown(parsed), " twice");
    }
    return true;
  };
  try {
    return Json::parse(text, limit, true, true);
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();  // "[json.exception.id] parse error at line 3, column 1: ..."
    fail(where, ": not valid JSON: ", replace_invalid_utf8(cause.substr(cause.find(' ') + 1, 200)), advice);
  }
}

/// A file of settings, by the rules of `LineReader`.
inline Json read_json(const std::filesystem::path& path, const ReadOptions& options = {},
                      RepeatedKeys repeats = RepeatedKeys::take_last) {
  LineReader lines(path, options);
  std::string text;
  while (const auto line = lines.next()) {
    text.append(lines.line_number() > 1 ? "\n" : "").append(*line);
    require(text.size() <= max_line_bytes, lines.name(), ": is larger than ", max_line_bytes >> 20U,
            " MiB, so it is no file of settings");
  }
  refuse_lfs_pointer(text, path);
  return parse_json(text, lines.name(), {}, repeats);
}

inline Json read_json_object(const std::filesystem::path& path, const ReadOptions& options = {},
                             RepeatedKeys repeats = RepeatedKeys::take_last) {
  Json json = read_json(path, options, repeats);
  require(json.is_object(), options.name.empty() ? input_name(path) : options.name,
          ": must hold one JSON object, as in {\"dim\": 256}");
  return json;
}

}  // namespace detail
}  // namespace maskattn

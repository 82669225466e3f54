// Finds a model by its path, or by its Hugging Face name in the cache that their tools fill. It downloads nothing.
#pragma once

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>

#include "maskattn/files/files.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn::detail {

inline std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

inline constexpr const char* adapter_config_file = "adapter_config.json";

/// Replaces $NAME and ${NAME} by the variable's value. As in Python, one that is not set stays as it is written.
inline std::string with_variables(const std::string& text) {
  const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::string result;
  auto rest = text.begin();
  for (auto dollar = std::find(rest, text.end(), '$'); dollar != text.end();
       dollar = std::find(rest, text.end(), '$')) {
    result.append(rest, dollar);
    const bool braced = dollar + 1 != text.end() && dollar[1] == '{';
    const auto first = dollar + (braced ? 2 : 1);
    const auto last = std::find_if_not(first, text.end(), in_name);
    const bool closed = braced && last != text.end() && *last == '}';
    rest = last + (closed ? 1 : 0);
    const char* value = braced == closed ? std::getenv(std::string(first, last).c_str()) : nullptr;
    result += value != nullptr ? value : std::string(dollar, rest);
  }
  return result.append(rest, text.end());
}

/// The cache folder, from the same environment variables, in the same order, as huggingface_hub.
inline std::filesystem::path hub_cache() {
  const std::string home = environment(environment("HOME").empty() ? "USERPROFILE" : "HOME");
  for (const auto& [variable, below] : {std::pair{"HF_HUB_CACHE", ""},
                                        {"HUGGINGFACE_HUB_CACHE", ""},
                                        {"HF_HOME", "/hub"},
                                        {"XDG_CACHE_HOME", "/huggingface/hub"}}) {
    if (environment(variable).empty()) continue;
    const std::string path = environment(variable) + below;
    return with_variables(path == "~" || path.starts_with("~/") ? home + path.substr(1) : path);
  }
  return home + "/.cache/huggingface/hub";
}

/// "owner/name" or "name", each of letters, digits and "-_.", and not starting with one of those three.
inline bool is_hub_name(const std::string& name) {
  const auto alphanumeric = [](unsigned char c) { return std::isalnum(c) != 0; };
  const auto allowed = [&](char c) { return alphanumeric(c) || c == '-' || c == '_' || c == '.'; };
  const auto is_part = [&](const std::string& part) {
    return !part.empty() && alphanumeric(part.front()) && std::ranges::all_of(part, allowed);
  };
  const std::size_t slash = name.find('/');
  return is_part(name.substr(0, slash)) && is_part(name.substr(slash + 1));
}

/// An existing folder has priority. A hub name may end in "@revision": a branch, a tag or a full commit hash.
inline std::filesystem::path find_model(const std::filesystem::path& given) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const std::string text = given.generic_string();
  const std::size_t at = text.find('@');
  const std::string name = text.substr(0, at);
  if (fs::exists(given, ignored) || !is_hub_name(name)) return given;

  const fs::path cached = hub_cache() / ("models--" + replace_all(name, "/", "--"));
  const std::string revision = at == std::string::npos ? "main" : text.substr(at + 1);
  const fs::path reference = cached / "refs" / revision;
  const std::string commit = fs::is_regular_file(reference, ignored) ? read_file(reference) : revision;
  fs::path snapshot = cached / "snapshots" / trimmed_end(commit);
  if (file_exists(snapshot / "config.json") || file_exists(snapshot / adapter_config_file)) return snapshot;
  require(name.find('/') != std::string::npos || fs::exists(cached, ignored), text,
          ": no such folder. A model is a folder, or a hub name with its owner, such as google-t5/t5-small");
  fail(text, ": no such folder, and no model of this name in the Hugging Face cache, ", hub_cache().string(),
       ". If it is a model of their hub, fetch it with: hf download ", name,
       revision == "main" ? "" : " --revision " + revision);
}

}  // namespace maskattn::detail

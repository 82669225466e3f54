// A pretrained tokenizer's first steps, each of which turns a text into another.
#pragma once

#include <unicode/normalizer2.h>
#include <unicode/uchar.h>

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/tokenizers/patterns.hpp"

namespace maskattn::detail {

using Normalizer = std::function<std::string(std::string_view)>;

inline std::string normalized(const std::vector<Normalizer>& steps, std::string_view text) {
  std::string result(text);
  for (const Normalizer& step : steps) result = step(result);
  return result;
}

inline Normalizer replacing(Pattern pattern, std::string content) {
  return [pattern = std::move(pattern), content = std::move(content)](std::string_view text) {
    std::string result;
    std::size_t done = 0;
    pattern(text, [&](std::size_t start, std::size_t end) {
      result.append(text.substr(done, start - done)).append(content);
      done = end;
    });
    result.append(text.substr(done));
    return result;
  };
}

inline Normalizer stripping(bool left, bool right) {
  return [left, right](std::string_view text) {
    if (left) text = trimmed_start(text);
    return std::string(right ? trimmed_end(text) : text);
  };
}

inline Normalizer prepending(std::string prefix) {
  return
      [prefix = std::move(prefix)](std::string_view text) { return (text.empty() ? "" : prefix) + std::string(text); };
}

/// Each character by itself, so a final sigma is like any other.
inline std::string lower_case_characters(std::string_view text) {
  constexpr char32_t dotted_capital_i = 0x130;  // the only one that becomes two
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    const char32_t character = next_character(text, at);
    append_utf8(result, u_tolower(static_cast<UChar32>(character)));
    if (character == dotted_capital_i) append_utf8(result, 0x307);
  }
  return result;
}

/// `form` is NFC, NFD, NFKC or NFKD.
inline Normalizer to_normal_form(std::string_view form) {
  UErrorCode loading = U_ZERO_ERROR;
  const icu::Normalizer2* rules =
      icu::Normalizer2::getInstance(nullptr, form.starts_with("NFK") ? "nfkc" : "nfc",
                                    form.ends_with('C') ? UNORM2_COMPOSE : UNORM2_DECOMPOSE, loading);
  require_success(loading, "load a normal form");
  return [rules](std::string_view text) {
    UErrorCode status = U_ZERO_ERROR;
    std::string result;
    icu::StringByteSink<std::string> sink(&result);
    rules->normalizeUTF8(0, icu::StringPiece(text.data(), static_cast<int>(text.size())), sink, nullptr, status);
    require_success(status, "normalise a text");
    return result;
  };
}

}  // namespace maskattn::detail

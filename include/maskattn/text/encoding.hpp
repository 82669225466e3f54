// Converts text of any encoding to UTF-8, with ICU.
#pragma once

#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <array>
#include <string>

#include "maskattn/text/normal_forms.hpp"

namespace maskattn::detail {

/// Turns a file's bytes into UTF-8 as they arrive. A byte-order mark outranks the encoding that was named.
class Decoder {
 public:
  /// `encoding` is any name that ICU knows, or empty for UTF-8.
  explicit Decoder(const std::string& encoding) { use(encoding.empty() ? "UTF-8" : encoding); }

  /// Moves `bytes` to the end of `text`. What cannot be decoded becomes invalid UTF-8.
  void decode(std::string& bytes, std::string& text, bool ended) {
    if (at_start_ && !ended && bytes.size() < 4 && !bytes.ends_with('\n')) return;  // it may be part of a mark
    UErrorCode status = U_ZERO_ERROR;
    if (std::exchange(at_start_, false)) {
      const char* marked = ucnv_detectUnicodeSignature(bytes.data(), std::ssize(bytes), nullptr, &status);
      if (marked != nullptr) use(marked);
      // ICU would take these for big-endian, which they seldom are.
      if (!bytes.empty() && (is(UCNV_UTF16) || is(UCNV_UTF32))) use(is(UCNV_UTF16) ? "UTF-16LE" : "UTF-32LE");
    }
    text += is(UCNV_UTF8) ? bytes : converted(bytes, ended);
    bytes.clear();
  }

  const std::string& name() const { return name_; }
  bool is(UConverterType type) const { return ucnv_getType(converter_.getAlias()) == type; }

 private:
  void use(const std::string& name) {
    UErrorCode status = U_ZERO_ERROR;
    converter_.adoptInstead(ucnv_open(name.c_str(), &status));
    ucnv_setToUCallBack(converter_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
    require(U_SUCCESS(status), "there is no encoding '", name,
            "'. Try latin-1, windows-1252 or utf-16le; uconv -l lists all");
    name_ = name;
  }

  std::string converted(const std::string& bytes, bool ended) {
    icu::UnicodeString units;
    UErrorCode status = U_BUFFER_OVERFLOW_ERROR;
    for (const char* from = bytes.data(); status == U_BUFFER_OVERFLOW_ERROR;) {
      std::array<char16_t, 4096> buffer{};
      char16_t* to = buffer.data();
      status = U_ZERO_ERROR;
      ucnv_toUnicode(converter_.getAlias(), &to, to + buffer.size(), &from, bytes.data() + bytes.size(), nullptr, ended,
                     &status);
      units.append(buffer.data(), static_cast<int>(to - buffer.data()));
    }
    std::string text;
    return units.toUTF8String(text) + (U_FAILURE(status) ? "\xFF" : "");
  }

  icu::LocalUConverterPointer converter_;
  std::string name_;
  bool at_start_ = true;
};

}  // namespace maskattn::detail

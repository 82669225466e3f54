// What calls into ICU share: its status as an error, and UTF-8 as its kind of text.
#pragma once

#include <unicode/utext.h>
#include <string_view>

#include "maskattn/core/error.hpp"

namespace maskattn::detail {

/// Throws if an ICU call has failed. `action` says what it was for.
inline void require_success(UErrorCode status, std::string_view action) {
  if (U_FAILURE(status) != 0) fail("ICU could not ", action, ": ", u_errorName(status));
}

/// Borrows the text. ICU's positions in it are then byte offsets.
inline icu::LocalUTextPointer as_icu_text(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it
  icu::LocalUTextPointer opened(utext_openUTF8(nullptr, text.data(), std::ssize(text), &status));
  require_success(status, "read a text");
  return opened;
}

}  // namespace maskattn::detail

// Regular expressions on UTF-8, by ICU.
#pragma once

#include <unicode/regex.h>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "maskattn/text/icu.hpp"

namespace maskattn::detail {

/// Copies share the compiled pattern, which threads may share too.
class Regex {
 public:
  /// Byte offsets into the text.
  struct Match {
    std::size_t start;
    std::size_t end;
    int group;  ///< The first that took part, or 0 for none.
  };

  /// `flags` are ICU's. Throws if the expression is not valid.
  explicit Regex(const std::string& expression, std::uint32_t flags = 0) : action_("match the pattern " + expression) {
    UErrorCode status = U_ZERO_ERROR;
    pattern_.reset(icu::RegexPattern::compile(icu::UnicodeString::fromUTF8(expression), flags, status));
    require_success(status, "compile the pattern " + expression);
  }

  /// As Python's `fullmatch`. Throws if it backtracks without end.
  bool matches_whole(std::string_view text) const {
    constexpr int most_steps = 100;  // of ICU's, each about a millisecond
    UErrorCode status = U_ZERO_ERROR;
    const auto matcher = matcher_for(text);
    matcher->setTimeLimit(most_steps, status);
    const bool found = matcher->matches(status) != 0;
    require_success(status, action_);
    return found;
  }

  /// Calls `visit(Match)` in order, without overlaps.
  void for_each_match(std::string_view text, const auto& visit) const {
    UErrorCode status = U_ZERO_ERROR;
    const auto matcher = matcher_for(text);
    matcher->setStackLimit(0, status);  // A match may be as long as the text.
    while (matcher->find(status) != 0) {
      Match match{static_cast<std::size_t>(matcher->start64(status)), static_cast<std::size_t>(matcher->end64(status)),
                  0};
      for (int group = matcher->groupCount(); group > 0; --group) {
        if (matcher->start64(group, status) >= 0) match.group = group;
      }
      visit(match);
    }
    require_success(status, action_);
  }

 private:
  std::unique_ptr<icu::RegexMatcher> matcher_for(std::string_view text) const {
    UErrorCode status = U_ZERO_ERROR;
    std::unique_ptr<icu::RegexMatcher> matcher(pattern_->matcher(status));
    require_success(status, action_);
    matcher->reset(as_icu_text(text).getAlias());
    return matcher;
  }

  std::string action_;  ///< For errors.
  std::shared_ptr<const icu::RegexPattern> pattern_;
};

}  // namespace maskattn::detail

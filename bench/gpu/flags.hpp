// Flags of the form `--name value`. A GPU machine may have no library but the toolkit's, so this does without CLI11.
#pragma once

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <map>
#include <maskattn/cuda.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "../case.hpp"

namespace bench {

struct UsageError : std::runtime_error {
  template <class... Parts>
  explicit UsageError(const Parts&... parts) : std::runtime_error(maskattn::detail::concat(parts...)) {}
};

using Words = std::span<const std::string>;

class Flags {
 public:
  /// Only the flags that have a default exist.
  Flags(Words words, std::map<std::string, std::string> defaults) : values_(std::move(defaults)) {
    for (; !words.empty(); words = words.subspan(2)) {
      if (!values_.contains(words[0])) throw UsageError("there is no flag ", words[0]);
      if (words.size() < 2) throw UsageError(words[0], " needs a value");
      values_[words[0]] = words[1];
    }
  }

  template <class Choices = std::initializer_list<std::string_view>>
  std::string choice(const std::string& flag, const Choices& choices) const {
    const std::string& value = values_.at(flag);
    if (std::ranges::find(choices, value) != std::end(choices)) return value;
    std::string all;
    for (const auto& each : choices) all += maskattn::detail::concat(all.empty() ? "" : "|", each);
    throw UsageError(flag, " is ", value, ", but must be ", all);
  }

  Index number(const std::string& flag, Index least, Index most) const {
    const std::string& text = values_.at(flag);
    Index value = least - 1;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, value).ptr == end && value >= least && value <= most) return value;
    throw UsageError(flag, " is ", text, ", but must be a whole number from ", least, " to ", most);
  }

  Size shape() const {
    try {
      return Size::parse(values_.at("--shape"));
    } catch (const maskattn::Error& error) {
      throw UsageError(error.what());
    }
  }

  std::string precision_name() const { return choice("--precision", {"fp32", "tf32", "bf16"}); }

  maskattn::Precision precision() const {
    using maskattn::Precision;
    const std::string name = precision_name();
    if (name == "bf16") return Precision::bf16;
    return name == "tf32" ? Precision::tf32 : Precision::fp32;
  }

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace bench

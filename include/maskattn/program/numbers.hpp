// The demo's corpus: numbers below a million in words. German says the ones before the tens, and English after.
#pragma once

#include <array>
#include <string>

namespace maskattn::detail::cli {

inline std::string german(int n) {
  static const std::array<std::string, 20> ones{
      "",     "ein", "zwei",  "drei",     "vier",     "fünf",     "sechs",    "sieben",   "acht",     "neun",
      "zehn", "elf", "zwölf", "dreizehn", "vierzehn", "fünfzehn", "sechzehn", "siebzehn", "achtzehn", "neunzehn"};
  static const std::array<std::string, 10> tens{"",        "",        "zwanzig", "dreißig", "vierzig",
                                                "fünfzig", "sechzig", "siebzig", "achtzig", "neunzig"};
  const auto stem = [](int count) {
    return german(count).substr(0, german(count).size() - (count % 100 == 1 ? 1 : 0));
  };
  if (n >= 1000) return stem(n / 1000) + "tausend" + german(n % 1000);
  if (n >= 100) return stem(n / 100) + "hundert" + german(n % 100);
  if (n >= 20) return ones.at(n % 10) + (n % 10 > 0 ? "und" : "") + tens.at(n / 10);
  return n == 1 ? "eins" : ones.at(n);
}

inline std::string english(int n) {
  static const std::array<std::string, 20> ones{
      "",    "one",    "two",    "three",    "four",     "five",    "six",     "seven",     "eight",    "nine",
      "ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"};
  static const std::array<std::string, 10> tens{"",      "",      "twenty",  "thirty", "forty",
                                                "fifty", "sixty", "seventy", "eighty", "ninety"};
  const auto then = [](int rest) { return rest > 0 ? english(rest).insert(0, 1, ' ') : std::string(); };
  if (n >= 1000) return english(n / 1000) + " thousand" + then(n % 1000);
  if (n >= 100) return english(n / 100) + " hundred" + then(n % 100);
  if (n >= 20) return tens.at(n / 10) + then(n % 10);
  return ones.at(n);
}

}  // namespace maskattn::detail::cli

// The English stemmer of Porter (1980), with the changes that NLTK makes to it and that ROUGE scores depend on.
#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace maskattn {
namespace detail::porter {

/// A "c" for each consonant and a "v" for each vowel. The letter y is a vowel after a consonant.
inline std::string pattern(std::string_view word) {
  std::string kinds;
  for (const char c : word) {
    const bool vowel = c == 'a' || c == 'e' || c == 'i' || c == 'o' || c == 'u' || (c == 'y' && kinds.ends_with('c'));
    kinds += vowel ? 'v' : 'c';
  }
  return kinds;
}

/// Porter's m, roughly the number of syllables: how often a consonant follows a vowel.
inline int measure(std::string_view stem) {
  const std::string kinds = pattern(stem);
  int m = 0;
  for (std::size_t i = 1; i < kinds.size(); ++i) m += kinds[i - 1] == 'v' && kinds[i] == 'c' ? 1 : 0;
  return m;
}

/// One syllable with a short vowel, as in "hop" or "us", to which a final e makes a difference.
inline bool is_short(std::string_view stem) {
  const std::string kinds = pattern(stem);
  return kinds == "vc" || (measure(stem) == 1 && kinds.ends_with("cvc") && stem.back() != 'w' && stem.back() != 'x' &&
                           stem.back() != 'y');
}

inline std::string_view drop(std::string_view word, std::size_t letters) {
  return word.substr(0, word.size() - letters);
}

struct Rule {
  std::string_view suffix;
  std::string_view replacement{};
  std::size_t context = 0;  ///< The suffix's first letters that count as part of the stem.
};

/// Applies the first rule whose suffix fits, if the stem has at least this measure. No later rule is tried.
inline void replace_suffix(std::string& word, int least_measure, std::initializer_list<Rule> rules) {
  for (const Rule& rule : rules) {
    if (!word.ends_with(rule.suffix)) continue;
    const std::string_view stem = drop(word, rule.suffix.size() - rule.context);
    if (measure(stem) >= least_measure) word.replace(stem.size(), std::string::npos, rule.replacement);
    return;
  }
}

/// Step 1a.
inline void remove_plural(std::string& word) {
  replace_suffix(word, 0, {{"sses", "ss"}, {"ies", word.size() == 4 ? "ie" : "i"}, {"ss", "ss"}, {"s"}});
}

/// Step 1b: "-ed" and "-ing" go, and what is left is spelled as the bare verb is.
inline void remove_tense(std::string& word) {
  if (word.ends_with("ied")) return replace_suffix(word, 0, {{"ied", word.size() == 4 ? "ie" : "i"}});
  if (word.ends_with("eed")) return replace_suffix(word, 1, {{"eed", "ee"}});
  if (!word.ends_with("ed") && !word.ends_with("ing")) return;
  const std::string kinds = pattern(drop(word, word.ends_with("ed") ? 2 : 3));
  if (kinds.find('v') == std::string::npos) return;
  word.resize(kinds.size());
  const char last = word.back();
  if (kinds.ends_with('c') && drop(word, 1).ends_with(last)) {
    if (last != 'l' && last != 's' && last != 'z') word.pop_back();
  } else if (word.ends_with("at") || word.ends_with("bl") || word.ends_with("iz") || is_short(word)) {
    word += 'e';
  }
}

/// Step 1c.
inline void respell_y(std::string& word) {
  if (word.size() > 2 && word.ends_with('y') && pattern(word).ends_with("cv")) word.back() = 'i';
}

/// Steps 2, 3 and 4, each of which takes off one layer of suffixes.
inline void remove_derivations(std::string& word) {
  replace_suffix(word, 1, {{"alli", "al"}});
  replace_suffix(word, 1,
                 {{"anci", "ance"},  {"enci", "ence"},   {"bli", "ble"},     {"eli", "e"},       {"entli", "ent"},
                  {"fulli", "ful"},  {"ousli", "ous"},   {"logi", "og", 1},  {"aliti", "al"},    {"biliti", "ble"},
                  {"iviti", "ive"},  {"ational", "ate"}, {"tional", "tion"}, {"alism", "al"},    {"ization", "ize"},
                  {"ation", "ate"},  {"ator", "ate"},    {"izer", "ize"},    {"fulness", "ful"}, {"iveness", "ive"},
                  {"ousness", "ous"}});
  replace_suffix(word, 1,
                 {{"alize", "al"}, {"ative"}, {"ful"}, {"ical", "ic"}, {"icate", "ic"}, {"iciti", "ic"}, {"ness"}});
  replace_suffix(word, 2, {{"able"}, {"ible"}, {"al"},  {"ance"}, {"ence"},        {"ant"},        {"ement"},
                           {"ment"}, {"ent"},  {"ate"}, {"er"},   {"ic"},          {"ism"},        {"iti"},
                           {"ive"},  {"ize"},  {"ou"},  {"ous"},  {"sion", "", 1}, {"tion", "", 1}});
}

/// Step 5.
inline void trim_ending(std::string& word) {
  if (word.ends_with('e') && !is_short(drop(word, 1))) replace_suffix(word, 1, {{"e"}});
  replace_suffix(word, 2, {{"ll", "", 1}});
}

inline constexpr auto exceptions =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"canning", "canning"},
                                                                  {"cannings", "canning"},
                                                                  {"dying", "die"},
                                                                  {"exceed", "exceed"},
                                                                  {"howe", "howe"},
                                                                  {"inning", "inning"},
                                                                  {"innings", "inning"},
                                                                  {"lying", "lie"},
                                                                  {"news", "news"},
                                                                  {"outing", "outing"},
                                                                  {"outings", "outing"},
                                                                  {"proceed", "proceed"},
                                                                  {"skies", "sky"},
                                                                  {"sky", "sky"},
                                                                  {"succeed", "succeed"},
                                                                  {"tying", "tie"}});

}  // namespace detail::porter

/// The stem of a lower-case ASCII word: "hunting" and "hunts" give "hunt".
inline std::string porter_stem(std::string word) {
  namespace porter = detail::porter;
  if (word.size() <= 2) return word;
  for (const auto& [form, stem] : porter::exceptions) {
    if (word == form) return std::string(stem);
  }
  porter::remove_plural(word);
  porter::remove_tense(word);
  porter::respell_y(word);
  porter::remove_derivations(word);
  porter::trim_ending(word);
  return word;
}

}  // namespace maskattn

// Words and end tokens, given as text, as the token ids that `SearchOptions` takes.
#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/decode/options.hpp"
#include "maskattn/text/unicode.hpp"
#include "maskattn/text/word_edges.hpp"
#include "maskattn/tokenizers/vocabulary.hpp"

namespace maskattn {
namespace detail {

/// A vocabulary's tokens by their text, in which a space is a plain one.
class PieceIndex {
 public:
  explicit PieceIndex(const Vocabulary& vocabulary) {
    for (Token id = 0; id < vocabulary.size(); ++id) {
      const std::string text = replace_all(vocabulary.spelling(id), space_mark, " ");
      if (text.empty() || ends_in_punctuation(text)) breaks_.push_back(id);
      ids_[text].push_back(id);
      longest_ = std::max(longest_, text.size());
    }
  }

  std::span<const Token> ids(std::string_view text) const {
    const auto found = ids_.find(text);
    return found == ids_.end() ? std::span<const Token>() : found->second;
  }

  /// The tokens that a word may follow without a space, such as a quotation mark or a special token.
  const Tokens& breaks() const { return breaks_; }

  /// The runs of tokens that spell a text: the `most` shortest ones, as a long text has exponentially many.
  std::vector<Tokens> spellings(std::string_view text, std::size_t most) const {
    std::vector<std::vector<Tokens>> of_start(text.size() + 1);  // by the start's size
    of_start[0].emplace_back();
    for (std::size_t end = 1; end <= text.size(); ++end) {
      std::vector<Tokens>& runs = of_start[end];
      for (std::size_t cut = end - std::min(end, longest_); cut < end; ++cut) {
        for (const Token id : ids(text.substr(cut, end - cut))) {
          for (const Tokens& before : of_start[cut]) runs.emplace_back(before).push_back(id);
        }
      }
      std::ranges::stable_sort(runs, {}, [](const Tokens& run) { return run.size(); });
      runs.resize(std::min(runs.size(), most));
      if (end >= longest_) of_start[end - longest_].clear();  // No later piece reaches back so far.
    }
    return of_start.back();
  }

 private:
  std::map<std::string, Tokens, std::less<>> ids_;
  std::size_t longest_ = 0;
  Tokens breaks_;
};

/// The runs of tokens by which an output could come to hold the word.
inline std::vector<Tokens> runs_of_word(const std::string& word, const Vocabulary& vocabulary,
                                        const PieceIndex& pieces) {
  constexpr std::size_t most = 1000;
  std::vector<Tokens> runs = pieces.spellings(' ' + word, most);
  // The vocabulary's own spelling may be in bytes, or of a normalised word.
  const auto add_own = [&](const Tokens& own) {
    if (!own.empty() && std::ranges::count(own, vocabulary.unknown()) == 0) runs.push_back(own);
  };
  add_own(vocabulary.encode_word(word, TextSide::target));

  const std::vector<Tokens> bare = pieces.spellings(word, most);
  if (!starts_after_a_break(word)) {
    runs.insert(runs.end(), bare.begin(), bare.end());
    add_own(vocabulary.encode_target(word));
  } else if (!bare.empty()) {
    // Banned anywhere, the bare tokens of "at" would spoil "c" + "at".
    for (const Token before : pieces.breaks()) {
      Tokens& run = runs.emplace_back(bare.front());
      run.insert(run.begin(), before);
    }
  }
  return runs;
}

}  // namespace detail

/// Adds words or phrases to `search.banned`, with their case as it is given. A model that is denied the usual tokens
/// of a word tends to take others with the same letters, so those are banned too.
inline void ban_words(SearchOptions& search, const Vocabulary& vocabulary, const std::vector<std::string>& words) {
  if (words.empty()) return;
  const detail::PieceIndex pieces(vocabulary);
  for (const std::string& word : words) {
    detail::require(detail::valid_utf8_size(word) == word.size(), "a banned word is not UTF-8");
    detail::require(!is_blank(word), "a banned word is blank");
    const std::string trimmed(detail::trimmed_start(detail::trimmed_end(word)));
    const std::vector<Tokens> runs = detail::runs_of_word(trimmed, vocabulary, pieces);
    search.banned.insert(search.banned.end(), runs.begin(), runs.end());
  }
}

/// Adds to `search.end_tokens` the tokens whose text is one of these, with or without a space before it.
inline void add_end_tokens(SearchOptions& search, const Vocabulary& vocabulary, const std::vector<std::string>& texts) {
  if (texts.empty()) return;
  const detail::PieceIndex pieces(vocabulary);
  for (const std::string& text : texts) {
    detail::require(detail::valid_utf8_size(text) == text.size(), "an end token is not UTF-8");
    detail::require(!text.empty(), "an end token is empty");
    Tokens ids = vocabulary.encode_target(text);  // which alone knows a pretrained model's special tokens
    if (ids.size() != 1 || ids.front() == vocabulary.unknown()) ids.clear();
    for (const std::string& form : {text, ' ' + text}) std::ranges::copy(pieces.ids(form), std::back_inserter(ids));
    detail::require(!ids.empty(), "the end token \"", text, "\" is not one token of the model's vocabulary");
    for (const Token id : ids) {
      if (std::ranges::count(search.end_tokens, id) == 0) search.end_tokens.push_back(id);
    }
  }
}

}  // namespace maskattn

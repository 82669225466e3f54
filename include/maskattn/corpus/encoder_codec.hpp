// Texts and pairs of texts as an encoder reads them: with its prompt and its special tokens, in windows that fit.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/corpus/query.hpp"
#include "maskattn/corpus/windows.hpp"
#include "maskattn/models/encoder_text.hpp"
#include "maskattn/text/normal_forms.hpp"
#include "maskattn/tokenizers/vocabulary.hpp"

namespace maskattn::detail {

class EncoderCodec {
 public:
  struct Windows {
    std::vector<EncoderText> texts{};
    std::vector<Index> sizes{};  ///< How many tokens of the user's text each has.
    Index dropped = 0;           ///< Cut as the options ask.
  };

  /// For a tagger.
  struct TokenWindows {
    Encoding pieces{};
    std::vector<OverlappingWindow> places{};
    std::vector<EncoderText> texts{};
    Index dropped = 0;
  };

  EncoderCodec(Vocabulary vocabulary, TextOptions options, const ModelConfig& config)
      : vocabulary_(std::move(vocabulary)),
        options_(std::move(options)),
        window_(options_.window > 0 ? options_.window : config.longest_text()),
        has_types_(config.token_types > 1),
        prompt_size_(std::ssize(ids(options_.source_prefix))) {
    options_.check(config);
    const Tokens around = framed(Tokens{marker}).tokens;
    opening_size_ = std::ranges::find(around, marker) - around.begin();
    room_ = window_ - (std::ssize(around) - 1) - prompt_size_;
    pair_room_ = window_ - std::ssize(framed({}, {}).tokens) - prompt_size_;
    require(room_ > 0, "a window of ", window_, " tokens has no room for a text beside the special tokens",
            prompt_size_ > 0 ? " and the prompt" : "");
  }

  /// How many special tokens stand before a text.
  Index opening_size() const { return opening_size_; }

  Windows windows(const std::string& text) const {
    const Prompted all = prompted(text);
    const Index kept = kept_of(all.size(), room_);
    Windows made{.dropped = all.size() - kept};
    for (const TokenRun run : even_windows(kept, room_)) add(made, framed(all.with_prompt(run)), all, run.size());
    return made;
  }

  Windows windows(const std::string& first_text, const std::string& second_text) const {
    require(pair_room_ > 1, "a window of ", window_, " tokens has no room for a pair of texts");
    const Prompted first = prompted(first_text);
    const Tokens second = ids(second_text);
    const Index a = within_limit(first.size());
    const Index b = within_limit(std::ssize(second));
    const auto runs =
        options_.truncate ? std::vector{truncated_pair(a, b, pair_room_)} : pair_windows(a, b, pair_room_);
    Windows made{.dropped = first.size() + std::ssize(second) - runs.back().first.end - runs.back().second.end};
    for (const auto& [of_first, of_second] : runs) {
      add(made, framed(first.with_prompt(of_first), slice(second, of_second)), first,
          of_first.size() + of_second.size());
    }
    return made;
  }

  TokenWindows token_windows(const std::string& text) const {
    require(vocabulary_.family().has_value(), "a tagger needs the tokenizer of a pretrained encoder");
    require(prompt_size_ == 0 && !options_.lower_case, "a tagger takes neither source_prefix nor lower_case");
    TokenWindows made{vocabulary_.tokenizer().pieces(text)};
    const Index kept = kept_of(std::ssize(made.pieces.ids), room_);
    made.dropped = std::ssize(made.pieces.ids) - kept;
    if (kept > 0) made.places = overlapping_windows(kept, room_);
    for (const OverlappingWindow& place : made.places) made.texts.push_back(framed(slice(made.pieces.ids, place.read)));
    return made;
  }

 private:
  static constexpr Token marker = -1;

  /// A prompt and a text, which are tokenised as one.
  struct Prompted {
    Tokens ids;
    Index prompt_size;

    Index size() const { return std::ssize(ids) - prompt_size; }

    Tokens with_prompt(TokenRun run) const {
      Tokens both = slice(ids, {0, prompt_size});
      both.insert(both.end(), ids.begin() + prompt_size + run.begin, ids.begin() + prompt_size + run.end);
      return both;
    }
  };

  static Tokens slice(const Tokens& all, TokenRun run) { return {all.begin() + run.begin, all.begin() + run.end}; }

  Tokens ids(const std::string& text) const {
    return text.empty() ? Tokens() : vocabulary_.encode(options_.lower_case ? unicode_lower_case(text) : text);
  }

  Prompted prompted(const std::string& text) const {
    Tokens all = ids(options_.source_prefix + text);
    const Index prompt_size = std::min(prompt_size_, std::ssize(all));
    return {std::move(all), prompt_size};
  }

  Index within_limit(Index size) const {
    return options_.max_source_length > 0 ? std::min(size, options_.max_source_length) : size;
  }
  Index kept_of(Index size, Index room) const { return within_limit(options_.truncate ? std::min(size, room) : size); }

  void add(Windows& windows, EncoderText text, const Prompted& source, Index size) const {
    if (!options_.pool_prefix && prompt_size_ > 0) {
      text.unpooled = std::min(opening_size_ + source.prompt_size, std::ssize(text.tokens) - 1);
    }
    windows.texts.push_back(std::move(text));
    windows.sizes.push_back(size);
  }

  // A vocabulary that was learned here has the start token before the texts, and the end token after each.

  EncoderText framed(Tokens text) const {
    if (vocabulary_.family()) return typed(vocabulary_.tokenizer().frame({.ids = std::move(text)}));
    text.insert(text.begin(), token::start);
    text.push_back(token::end);
    return {std::move(text)};
  }

  EncoderText framed(Tokens first, Tokens second) const {
    if (vocabulary_.family()) {
      return typed(vocabulary_.tokenizer().frame({.ids = std::move(first)}, {.ids = std::move(second)}));
    }
    first.push_back(token::end);
    first.insert(first.end(), second.begin(), second.end());
    return framed(std::move(first));
  }

  EncoderText typed(Encoding encoding) const {
    return {std::move(encoding.ids), has_types_ ? std::move(encoding.type_ids) : Tokens()};
  }

  Vocabulary vocabulary_;
  TextOptions options_;
  Index window_;
  bool has_types_;
  Index prompt_size_;
  Index opening_size_ = 0;
  Index room_ = 0;  ///< For the tokens of a text.
  Index pair_room_ = 0;
};

}  // namespace maskattn::detail

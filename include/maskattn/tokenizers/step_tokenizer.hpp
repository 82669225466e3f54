// A pretrained model's tokenizer, as the steps of Hugging Face's tokenizer.json.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/tokenizers/added_tokens.hpp"
#include "maskattn/tokenizers/decoders.hpp"
#include "maskattn/tokenizers/offset_trimming.hpp"
#include "maskattn/tokenizers/piece_ids.hpp"
#include "maskattn/tokenizers/tokenizer.hpp"

namespace maskattn::detail {

/// Reports the pieces of a word that is not empty.
using WordModel = std::function<void(std::string_view, TextSide, OnPiece)>;

/// In the order that they run.
struct TokenizerSteps {
  std::vector<AddedToken> added{};
  std::vector<TextStep> normalizers{};
  std::vector<TextStep> pre_tokenizers{};
  WordModel model{};
  std::optional<OffsetTrimming> trimming{};
  std::vector<PieceDecoder> decoders{};
  bool decodes_added_as_normalized = false;
};

class StepTokenizer final : public TokenizerModel {
 public:
  enum class Kind : char { ordinary, added, special };

  /// Tokens from `given.size` on have no embedding in the model, and are left out.
  StepTokenizer(Facts given, std::shared_ptr<const PieceIds> known, TokenizerSteps steps)
      : TokenizerModel(std::move(given)),
        ids_(std::move(known)),
        steps_(std::move(steps)),
        pieces_(facts.size),
        kinds_(facts.size) {
    ids_->for_each([&](std::string_view spelling, Token token) {
      if (token < facts.size) pieces_[token] = std::max(pieces_[token], spelling);
    });
    std::erase_if(steps_.added, [&](const AddedToken& token) { return token.id >= facts.size; });
    std::vector<AddedToken> raw;
    std::vector<AddedToken> normal;
    for (AddedToken& token : steps_.added) {
      added_ids_[token.text] = token.id;
      AddedToken& sought = (token.normalized ? normal : raw).emplace_back(token);
      if (token.normalized) sought.text = normalized(steps_.normalizers, token.text);
      if (steps_.decodes_added_as_normalized) token.text = sought.text;
      pieces_[token.id] = token.text;
      kinds_[token.id] = token.special ? Kind::special : Kind::added;
    }
    in_raw_text_ = AddedTokenFinder(std::move(raw));
    in_normal_text_ = AddedTokenFinder(std::move(normal));
  }

  StepTokenizer(const StepTokenizer&) = delete;  // as `pieces_` are views
  StepTokenizer& operator=(const StepTokenizer&) = delete;

  Tokens ids(std::string_view text, TextSide side) const override {
    Tokens tokens;
    start_stretch(text, false, [&](const Stretch& whole) {
      for_each_word(whole, {}, [&](const Stretch& word, std::optional<Token> added) {
        cut(word, added, side, [&](Token token, std::size_t, std::size_t) { tokens.push_back(for_model(token)); });
      });
    });
    return tokens;
  }

  Encoding pieces(std::string_view text, std::vector<TextRange> plain) const override {
    Encoding result;
    int words = 0;
    const auto add_word = [&](const Stretch& word, std::optional<Token> added) {
      cut(word, added, TextSide::source, [&](Token token, std::size_t start, std::size_t end) {
        TextRange range = word.origin(start, end);
        if (steps_.trimming) {
          range = (*steps_.trimming)(range, word.text.substr(start, end - start), text, result.ids.empty());
        }
        result.ids.push_back(for_model(token));
        result.offsets.push_back(range);
        result.words.push_back(words);
      });
      ++words;
    };
    put_in_order(plain, text.size());
    start_stretch(text, true, [&](const Stretch& whole) { for_each_word(whole, plain, add_word); });
    result.type_ids.resize(result.ids.size());
    return result;
  }

  std::string decode(std::span<const Token> tokens, const DecodeOptions& options) const override {
    return text_of(tokens, [&](Token token) {
      return options.special || kinds_[token] != Kind::special ? pieces_[token] : std::string_view();
    });
  }

  /// Runs the decoders on the `spelling` of each token, unless that is empty.
  std::string text_of(std::span<const Token> tokens, FunctionRef<std::string_view(Token)> spelling) const {
    std::vector<std::string> parts;
    parts.reserve(tokens.size());
    for (const Token token : tokens) {
      if (const std::string_view part = spelling(token); !part.empty()) parts.emplace_back(part);
    }
    for (const PieceDecoder& step : steps_.decoders) step(parts);
    fuse_pieces(parts);
    return std::move(parts.front());
  }

  std::optional<Token> id(std::string_view spelling) const override {
    if (const auto added = added_ids_.find(spelling); added != added_ids_.end()) return added->second;
    const std::optional<Token> found = ids_->find(spelling);
    return found < facts.size ? found : std::nullopt;
  }

  std::string_view piece(Token token) const override { return pieces_[token]; }
  Kind kind(Token token) const { return kinds_[token]; }

 private:
  /// An added token is a word by itself, and comes with its id.
  using OnWord = FunctionRef<void(const Stretch&, std::optional<Token>)>;

  /// Leaves them apart from each other, and none empty.
  static void put_in_order(std::vector<TextRange>& ranges, std::size_t size) {
    std::ranges::sort(ranges, {}, &TextRange::begin);
    std::size_t covered = 0;
    for (TextRange& range : ranges) {
      require(range.begin <= range.end && range.end <= size, "pieces: the plain range from ", range.begin, " to ",
              range.end, " does not lie in the text of ", size, " bytes");
      range.begin = std::max(range.begin, covered);
      if (range.begin < range.end) covered = range.end;
    }
    std::erase_if(ranges, [](const TextRange& range) { return range.begin >= range.end; });
  }

  void for_each_word(const Stretch& whole, std::span<const TextRange> plain, OnWord found) const {
    const auto on_added = [&](Token token, const Stretch& word) { found(word, token); };
    const auto on_word = [&](const Stretch& word) { found(word, std::nullopt); };
    const auto pre_tokenize = [&](const Stretch& rest) { run_steps(steps_.pre_tokenizers, rest, on_word); };
    const auto on_normal = [&](const Stretch& normal) { in_normal_text_.split(normal, plain, on_added, pre_tokenize); };
    in_raw_text_.split(whole, plain, on_added,
                       [&](const Stretch& raw) { run_steps(steps_.normalizers, raw, on_normal); });
  }

  void cut(const Stretch& word, std::optional<Token> added, TextSide side, OnPiece found) const {
    if (added) return found(*added, 0, word.text.size());
    if (!word.text.empty()) steps_.model(word.text, side, found);
  }

  Token for_model(Token token) const {
    if (token != no_token && token < facts.size) return token;
    require(facts.unknown != no_token,
            "encode: a part of the text has no piece that the model knows, and the tokenizer has no unknown token");
    return facts.unknown;
  }

  std::shared_ptr<const PieceIds> ids_;
  TokenizerSteps steps_;
  std::vector<std::string_view> pieces_;  ///< By id. Empty for spare rows.
  std::vector<Kind> kinds_;
  std::map<std::string, Token, std::less<>> added_ids_;
  AddedTokenFinder in_raw_text_;
  AddedTokenFinder in_normal_text_;
};

}  // namespace maskattn::detail

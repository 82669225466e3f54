// Between what people write and what a model reads: sentences, dependency trees and bracketed trees as token ids.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/corpus/growing_text.hpp"
#include "maskattn/corpus/prompt_codec.hpp"
#include "maskattn/corpus/query.hpp"
#include "maskattn/corpus/tree_codec.hpp"
#include "maskattn/decode/options.hpp"
#include "maskattn/models/objective.hpp"
#include "maskattn/models/text_blocks.hpp"
#include "maskattn/tokenizers/vocabulary.hpp"

namespace maskattn::detail {

inline std::vector<Query> queries_of(const ParallelText& text) {
  std::vector<Query> queries(text.sources.size());
  for (std::size_t i = 0; i < queries.size(); ++i) queries[i].text = text.sources[i];
  for (std::size_t i = 0; i < text.source_trees.size(); ++i) queries.at(i).tree = text.source_trees[i];
  return queries;
}

/// The distances in a tree take memory for each two of its words.
inline constexpr std::size_t max_tree_words = 8192;

class TextCodec {
 public:
  struct Source {
    Tokens tokens{};
    SourceTree tree{};
    Index dropped = 0;
  };

  TextCodec(const Vocabulary& vocabulary, const TextOptions& options, const ModelConfig& config, Objective objective,
            bool needs_trees)
      : vocabulary_(vocabulary), options_(options), objective_(objective), config_(config), needs_trees_(needs_trees) {
    options.check(config);
    if (is_for_trees(vocabulary)) trees_.emplace(vocabulary);
    require(!trees_ || objective == Objective::autoregressive, "a parser needs an autoregressive model, not ",
            in_words(objective));
    if (objective == Objective::lm && vocabulary.family()) prompts_.emplace(vocabulary, options);
    if (options.chat) require_chat();
  }

  const Vocabulary& vocabulary() const { return vocabulary_; }
  const TextOptions& options() const { return options_; }
  const ModelConfig& config() const { return config_; }
  Objective objective() const { return objective_; }
  bool is_spelled(const Tokens& tokens) const { return std::ranges::count(tokens, vocabulary_.unknown()) == 0; }
  bool needs_trees() const { return needs_trees_; }
  bool parses() const { return trees_.has_value(); }
  bool is_pretrained_language_model() const { return prompts_.has_value(); }
  Index max_positions() const { return config_.max_positions; }
  Index context() const { return options_.context > 0 ? options_.context : std::min<Index>(128, max_positions()); }

  void require_chat() const {
    require(prompts_.has_value(), "chat: only a pretrained language model has a chat template");
  }

  /// The most tokens that fit beside the model's own markers. In a language model the target takes its share.
  Index longest_source(Index target = 0) const {
    if (objective_ == Objective::lm) return max_positions() - 1 - target;
    return max_positions() - (objective_ == Objective::cmlm ? 2 : 1);
  }

  /// Cut as the options ask. It may still be longer than the model can take.
  Source source(const std::string& text, const DependencyTree& tree) const {
    require(!needs_trees_ || !tree.words.empty() || is_blank(text),
            "this model has a tree mask, so its sources must be CoNLL-U, not plain text");
    Source made{tree.words.empty() && !is_blank(text) ? first_tokens(text) : Tokens()};
    require(!needs_trees_ || tree.words.size() <= max_tree_words, "the sentence on line ", tree.line, " has ",
            tree.words.size(), " words, but a tree mask takes at most ", max_tree_words);
    if (needs_trees_) made.tree = SourceTree{tree.parents(), {}, options_.tree_neighbours};
    for (Index i = 0; i < std::ssize(tree.words); ++i) {
      const std::string& form = tree.words[i].form;
      const Tokens pieces = i == 0 ? first_tokens(form) : vocabulary_.encode_word(as_seen(form), TextSide::source);
      made.tokens.insert(made.tokens.end(), pieces.begin(), pieces.end());
      if (needs_trees_) made.tree.words.insert(made.tree.words.end(), pieces.size(), i);
    }
    return cut_as_asked(std::move(made));
  }

  /// A query's source, and its prefix as a target.
  std::pair<Source, Tokens> pair(const Query& query) const {
    if (!query.messages.empty()) require_chat();
    if (!prompts_) return {source(query.text, query.tree), target(query.prefix)};
    require(query.tree.words.empty(), "a pretrained language model reads plain text, not CoNLL-U");
    Example both = prompts_->encode(query);
    return {cut_as_asked({std::move(both.source)}), std::move(both.target)};
  }

  /// A line of a language model's text.
  Tokens line(const std::string& text) const {
    return is_blank(text) ? Tokens() : vocabulary_.encode(without_stray_end(text));
  }

  Tokens target(const std::string& text) const {
    return is_blank(text) ? Tokens() : opened(vocabulary_.encode_target(without_stray_end(text)));
  }

  /// Nothing if the tree has a label that the vocabulary lacks.
  std::optional<Tokens> target(const Tree& tree) const { return tokens_of_tree(tree, vocabulary_, options_); }

  /// A query as the model gets it.
  struct Prepared {
    Request request{};
    Index dropped = 0;
    std::string error{};  ///< Why the model cannot read all of it. The request is then empty, unless it is a parser's.
  };

  Prepared request(const Query& query, Index max_length) const {
    const bool continues = objective_ == Objective::lm;
    const Index room = continues && !prompts_ ? max_positions() - 2 : longest_source();
    const auto too_long = [&](std::size_t size, const char* unit) {
      return concat("it has ", size, unit, ", but the model takes ", room, " tokens");
    };
    constexpr Index longest_token = 256;  // in bytes. So a huge line is refused without being tokenised
    const bool may_cut = options_.truncate || options_.max_source_length > 0 || parses();
    if (!may_cut && std::ssize(query.text) > longest_token * room)
      return {.error = too_long(query.text.size(), " bytes")};
    auto [from, prefix] = pair(query);
    if (options_.truncate && continues) cut(from, max_positions() * 3 / 4);
    std::string error = std::ssize(from.tokens) > room ? too_long(from.tokens.size(), " tokens") : "";
    if (!error.empty() && !parses()) return {.error = std::move(error)};
    const Index dropped = from.dropped;
    cut(from, room);  // A parser's tree still has all the words.
    Request made{
        .source = std::move(from.tokens), .prefix = std::move(prefix), .tree = std::move(from.tree), .id = query.id};
    // Of a prefix that fills the output the model reads what fits, and `text` restores the rest.
    const Index available = max_positions() - 1 - (continues ? std::ssize(made.source) : 0);
    made.prefix.resize(std::min(std::ssize(made.prefix), available));
    for (const std::string& term : query.terms) {
      if (Tokens tokens = encode_term(term); is_spelled(tokens)) made.terms.push_back(std::move(tokens));
    }
    if (trees_) {
      require(query.prefix.empty() && query.terms.empty(),
              "this model is a parser, so it takes no prefix and no terms");
      trees_->constrain(made, std::ssize(words(query)), max_length, max_positions());
    }
    return {std::move(made), dropped, std::move(error)};
  }

  /// What a language model's output starts with. These words come back as they were given, even if the vocabulary
  /// cannot spell them.
  std::string given_text(const Query& query) const {
    if (prompts_) return (options_.echo && !prompts_->is_chat(query) ? query.text : "") + prompts_->answer_text(query);
    std::string given;
    if (options_.echo) given = trimmed_end(query.tree.words.empty() ? query.text : join_words(words(query)));
    if (!is_blank(query.prefix)) given.append(given.empty() ? "" : " ").append(trimmed_end(query.prefix));
    return given;
  }

  /// For the tokens that follow those words. It borrows the codec.
  GrowingText new_text(const Query& query, const Request& request) const {
    Tokens before = prompts_ && prompts_->is_chat(query) ? Tokens() : request.source;
    before.insert(before.end(), request.prefix.begin(), request.prefix.end());
    return {[this](std::span<const Token> tokens) { return decode(tokens); }, std::move(before)};
  }

  Translation translation(const Query& query, const Request& request, Hypothesis hypothesis) const {
    Translation made{text(query, request, hypothesis.tokens)};
    for (const std::string& term : query.terms) {
      const Tokens tokens = encode_term(term);
      const bool held = is_spelled(tokens)
                            ? made.text.find(trimmed_start(vocabulary_.decode(tokens))) != std::string::npos
                            : made.text.find(term) != std::string::npos;
      if (!held) made.missing_terms.push_back(term);
    }
    if (vocabulary_.family() && options_.carry && !prompts_)
      made.text = std::string(trimmed_start(trimmed_end(made.text)));
    made.read_unknown = !trees_ && !is_spelled(request.source);
    made.wrote_unknown = !is_spelled(hypothesis.tokens);
    made.hypothesis = std::move(hypothesis);
    return made;
  }

 private:
  /// A parser has seen round brackets only as its trees write them, and one space between words.
  std::string as_seen(const std::string& text) const {
    return parses() ? join_words(split_words(replace_all(replace_all(text, "(", "-LRB-"), ")", "-RRB-"))) : text;
  }

  /// Spaces at a line's end are no text to learn, but a lossless vocabulary would spell them. A pretrained tokenizer
  /// has its own rules.
  std::string_view without_stray_end(std::string_view line) const {
    return vocabulary_.family() ? line : line.substr(0, line.find_last_not_of(" \t") + 1);
  }

  /// With U+FFFD for a pretrained model's unknown token, unless the text is to be as transformers gives it. Only a
  /// pretrained language model's has line breaks.
  std::string decode(std::span<const Token> tokens) const {
    if (prompts_) return vocabulary_.tokenizer().decode(tokens);
    return vocabulary_.decode(tokens, options_.carry ? UnknownToken::marked : UnknownToken::omitted);
  }

  /// The start of a source, with all that goes before it.
  Tokens first_tokens(const std::string& text) const {
    return opened(vocabulary_.encode(without_stray_end(as_seen(options_.prefixed(text)))));
  }

  Tokens opened(Tokens tokens) const {
    tokens.insert(tokens.begin(), vocabulary_.opening().begin(), vocabulary_.opening().end());
    return tokens;
  }

  /// As within a sentence, where byte-level pieces hold the space before a word.
  Tokens encode_term(const std::string& term) const {
    return vocabulary_.encode_word(trimmed_end(trimmed_start(term)), TextSide::target);
  }

  Source cut_as_asked(Source source) const {
    if (options_.max_source_length > 0) cut(source, options_.max_source_length);
    if (options_.truncate) cut(source, longest_source());
    return source;
  }

  /// A prompt keeps its first marker and its end, and any other source its start.
  void cut(Source& source, Index length) const {
    const Index surplus = std::max<Index>(0, std::ssize(source.tokens) - length);
    if (surplus == 0) return;
    const auto first = source.tokens.begin() +
                       (objective_ == Objective::lm ? std::min(length, std::ssize(vocabulary_.opening())) : length);
    source.tokens.erase(first, first + surplus);
    if (!source.tree.words.empty()) source.tree.words.resize(source.tokens.size());
    source.dropped += surplus;
  }

  static std::vector<std::string> words(const Query& query) {
    if (!query.tree.words.empty()) return forms_of(query.tree);
    const auto views = split_words(query.text);
    return {views.begin(), views.end()};
  }

  /// The words that were given come back as they were, even if the vocabulary cannot spell them.
  std::string text(const Query& query, const Request& request, const Tokens& output) const {
    if (trees_) return concat(trees_->tree(output, words(query)));
    if (objective_ == Objective::lm) return continued(query, request, output);
    if (output.empty()) return {};
    const std::string head(is_blank(query.prefix) ? "" : trimmed_end(query.prefix));
    const std::string whole = decode(output);
    const std::string start = decode(std::span(output).first(request.prefix.size()));
    // A pretrained tokenizer may close a gap within the head once it sees what follows.
    return whole.starts_with(start) ? head + whole.substr(start.size()) : whole;
  }

  std::string continued(const Query& query, const Request& request, const Tokens& output) const {
    std::string all = given_text(query);
    GrowingText added = new_text(query, request);
    for (std::size_t i = request.prefix.size(); i < output.size(); ++i) all += added.add(output[i]);
    return all + added.rest();
  }

  Vocabulary vocabulary_;
  TextOptions options_;
  Objective objective_;
  ModelConfig config_;
  bool needs_trees_;
  std::optional<TreeCodec> trees_;
  std::optional<PromptCodec> prompts_;
};

}  // namespace maskattn::detail

// What a model is asked in words, what it answers, and the settings for its text.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/decode/request.hpp"
#include "maskattn/layers/config.hpp"
#include "maskattn/text/conllu.hpp"

namespace maskattn {

/// Whether a model translates sentence by sentence.
enum class Split {
  automatic,  ///< Training decides from its pairs. Of pretrained models, Marian does, and T5 when told to translate.
  sentences,
  never,
};

constexpr auto names(Split /*tag*/) { return std::to_array<std::string_view>({"auto", "sentences", "never"}); }

/// `describe` says what each member means.
struct TextOptions {
  Index max_source_length = 0;
  Index context = 0;
  bool tags = true;
  bool tree_neighbours = false;
  std::string source_prefix{};
  Split split = Split::automatic;
  bool carry = true;
  bool truncate = false;
  bool echo = true;
  bool chat = false;
  std::string system{};

  // For an encoder.
  Index window = 0;
  bool lower_case = false;
  bool pool_prefix = true;

  static void describe(auto& self, auto&& visit) {
    visit(self.max_source_length,
          Setting{"max_source_length", "longer sources are cut to this many tokens; 0 is no limit"});
    visit(self.context, Setting{"context", "tokens in a block of a language model's text; 0 is 128 or max_positions"});
    visit(self.tags, Setting{"tags", "a parser learns each word's tag, rather than XX"});
    visit(self.tree_neighbours,
          Setting{"tree_neighbours", "tree masks measure from the nearest of a word and its two neighbours"});
    visit(self.source_prefix, Setting{"source_prefix", "goes before every source, such as T5's \"summarize:\""});
    visit(self.split, Setting{"split", "translate each sentence of a line by itself"});
    visit(self.carry, Setting{"carry", "keep tags, placeholders, addresses and characters that the model would lose"});
    visit(self.truncate, Setting{"truncate", "cut a source that is too long for the model, rather than refuse it"});
    visit(self.echo, Setting{"echo", "a language model's output starts with its prompt, except in a chat"});
    visit(self.chat, Setting{"chat", "each source is a user's message to a pretrained language model"});
    visit(self.system, Setting{"system", "a chat's system message; empty is the model's own"});
    visit(self.window, Setting{"window", "tokens that an encoder reads at once; 0 is all that it can"});
    visit(self.lower_case, Setting{"lower_case", "an encoder's texts are put in lower case first"});
    visit(self.pool_prefix, Setting{"pool_prefix", "an encoder pools the tokens of source_prefix too"});
  }

  /// A source, after `source_prefix`.
  std::string prefixed(const std::string& source) const {
    return source_prefix + (source_prefix.empty() || source_prefix.ends_with(' ') ? "" : " ") + source;
  }

  void check(const ModelConfig& model) const {
    detail::check_ranges(*this);
    detail::require(context <= model.max_positions || !model.has_position_table(), "setting context is ", context,
                    ", which is above the model's max_positions, ", model.max_positions);
    detail::require(window <= model.longest_text() || !model.has_position_table(), "setting window is ", window,
                    ", but the model has positions for ", model.longest_text(), " tokens");
  }
};

/// One turn of a conversation.
struct Message {
  std::string role;  ///< "system", "user" or "assistant".
  std::string content;
};

/// Gets an output piece by piece, in whole characters. The pieces add up to its text. False ends the output there.
using OnText = std::function<bool(std::string_view piece)>;

/// One line to translate, summarise, parse or continue.
struct Query {
  std::string text{};
  std::string prefix{};               ///< The output starts with it.
  std::vector<std::string> terms{};   ///< The output holds each of them, or is flagged.
  DependencyTree tree{};              ///< If it has words, they take the place of the text.
  std::optional<std::uint64_t> id{};  ///< What its samples depend on. By default, its place among the queries.
  std::vector<Message> messages{};    ///< If there are any, a language model answers them, in place of the text.
  /// Gets the first output: token by token from a language model's greedy search or one sample, and otherwise at its
  /// end. Those of different queries may be called at the same time.
  OnText on_text{};
};

struct Translation {
  std::string text{};  ///< A parser's is a tree. A language model's starts with the prompt, as `echo` says.
  Hypothesis
      hypothesis{};  ///< Of several sentences: all their tokens, the sum of their log-probabilities, their mean score.
  Index dropped_tokens = 0;  ///< Cut as the settings ask: from the end of a source, or from the start of a prompt.
  std::vector<std::string> missing_terms{};
  std::string
      error{};  ///< Unless it is empty, why the line could not be handled whole. `text` is then partial or empty.
  bool loops = false;          ///< The model repeated itself up to its length limit.
  bool in_parts = false;       ///< A sentence was translated in parts, as it was too long, or the model dropped a span.
  bool untranslated = false;   ///< A sentence was copied, as the model cannot read it or wrote nothing.
  bool read_unknown = false;   ///< The model was given its unknown token, for characters that its vocabulary lacks.
  bool wrote_unknown = false;  ///< It wrote that token, for a character that it cannot spell.
};

}  // namespace maskattn

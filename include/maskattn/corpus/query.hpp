// What a model is asked in words, what it answers, and the settings for its text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "maskattn/decode/request.hpp"
#include "maskattn/layers/config.hpp"
#include "maskattn/text/conllu.hpp"

namespace maskattn {

/// `describe` says what each member means.
struct TextOptions {
  Index max_source_length = 0;
  Index context = 0;
  bool tags = true;
  bool tree_neighbours = false;
  std::string source_prefix{};

  static void describe(auto& self, auto&& visit) {
    visit(self.max_source_length,
          Setting{"max_source_length", "longer sources are cut to this many tokens, with a warning; 0 is no limit"});
    visit(self.context, Setting{"context", "tokens in a block of a language model's text; 0 is 128 or max_positions"});
    visit(self.tags, Setting{"tags", "a parser learns each word's tag, rather than XX"});
    visit(self.tree_neighbours,
          Setting{"tree_neighbours", "tree masks measure from the nearest of a word and its two neighbours"});
    visit(self.source_prefix, Setting{"source_prefix", "goes before every source, such as T5's \"summarize:\""});
  }

  void check(const ModelConfig& model) const {
    detail::check_ranges(*this);
    detail::require(context <= model.max_positions || model.positions == Positions::none, "setting context is ",
                    context, ", which is above the model's max_positions, ", model.max_positions);
  }
};

/// One sentence to translate, summarise, parse or continue.
struct Query {
  std::string text{};
  std::string prefix{};               ///< The output starts with it.
  std::vector<std::string> terms{};   ///< The output holds each of them, or is flagged.
  DependencyTree tree{};              ///< If it has words, they take the place of the text.
  std::optional<std::uint64_t> id{};  ///< What its samples depend on. By default, its place among the queries.
};

struct Translation {
  std::string text{};  ///< A parser's is a tree. A language model's starts with the query's text.
  Hypothesis hypothesis{};
  Index dropped_tokens = 0;  ///< Cut from the end of a long source, or from the start of a long prompt.
  std::vector<std::string> missing_terms{};
};

}  // namespace maskattn

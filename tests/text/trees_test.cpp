#include "maskattn/text/trees.hpp"

#include <doctest/doctest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/text/tree_sequence.hpp"
#include "support/files.hpp"

using namespace maskattn;
using doctest::Contains;

namespace {

using Words = std::vector<std::string>;

constexpr std::string_view birds = "(S (NP (NNS Birds)) (VP (VBP sing)) (. .))";

std::string written(const Tree& tree) { return detail::concat(tree); }

Treebank trees_of(std::string_view bytes) {
  const support::TempDir dir;
  support::write_file(dir / "in.trees", bytes);
  return read_trees(dir / "in.trees");
}

std::string nested(std::size_t depth) {
  std::string text;
  for (std::size_t i = 0; i < depth; ++i) text += "(A ";
  return text + "owl" + std::string(depth, ')');
}

/// Its labels and words include all that the notation cannot hold as it is.
Tree random_tree(std::mt19937& random, int depth) {
  constexpr std::array texts{"NP", "S-1", "-LRB-", "(", ")", ":-)", "f(x)", "New York", "a\nb", "\u00A0", "🦉", ""};
  Tree tree{.label = texts[random() % texts.size()]};
  const auto children = depth == 0 ? 0 : random() % 4;
  if (children == 0) tree.word = texts[random() % (texts.size() - 1)];
  while (tree.children.size() < children) tree.children.push_back(random_tree(random, depth - 1));
  return tree;
}

}  // namespace

TEST_CASE("a tree is read into labels and words, and written on one line") {
  const Tree tree = parse_tree("( NP(DT an)\r\n\t(NN  owl ) )");
  CHECK(tree == Tree{.label = "NP", .children = {{"DT", "an"}, {"NN", "owl"}}});
  CHECK(words_of(tree) == Words{"an", "owl"});
  CHECK(written(tree) == "(NP (DT an) (NN owl))");
  CHECK(written(parse_tree("((NP (NN owl)))")) == "( (NP (NN owl)))");
  CHECK_THROWS_WITH_AS(parse_tree("(A a) (B b)"), "parse_tree: the text holds 2 trees, not one", Error);
}

TEST_CASE("a blank line is the empty tree") {
  CHECK(parse_tree(" \n") == Tree{});
  CHECK(written(Tree{}).empty());
  CHECK(words_of(Tree{}).empty());
  CHECK(linearize(Tree{}).empty());
  CHECK(delinearize({}, {}) == Tree{});
}

TEST_CASE("what would break the notation is escaped") {
  const Tree tree{.label = "S", .children = {{"(", "("}, {"SYM", ":-)"}, {"", "New York"}}};
  CHECK(written(tree) == "(S (-LRB- -LRB-) (SYM :--RRB-) (XX New_York))");
  CHECK(linearize(tree, {.tags = true}) == Words{"(S", "-LRB-", "SYM", "XX", ")S"});
}

TEST_CASE("a treebank may spread its trees over lines in any way") {
  const Treebank bank = trees_of("\uFEFF(A a)\r\n\n\u200B\n( (S\n    (NP (NN owl) )\n\n  ))\n(B b) (C c)");
  CHECK(bank.name.ends_with("in.trees"));
  CHECK(bank.trees == std::vector<Tree>{{"A", "a"}, parse_tree("((S (NP (NN owl))))"), {"B", "b"}, {"C", "c"}});
  CHECK(bank.lines == std::vector<std::int64_t>{1, 4, 8, 8});
  CHECK(trees_of("").trees.empty());
}

TEST_CASE("a malformed tree is refused with its line") {
  const auto refuses = [](const std::string& text, const char* message) {
    CHECK_THROWS_WITH_AS(trees_of("(A a)\n" + text), Contains(message), Error);
  };
  refuses("(S (A a)\n(S (B b))\n", "in.trees:2: the tree that starts here lacks 1 closing bracket");
  refuses("(S (A a)))", "in.trees:2: a closing bracket has nothing to close");
  refuses("( (S (A a))\n( (S (B b)))", ":3: a bracket inside a tree has no label. The tree has been open since line 2");
  refuses("Birds sing .", ":2: \"Birds\" is outside any bracket");
  refuses("(NP an owl)", ":2: the word \"owl\" needs a tag");
  refuses("(NP (DT an) owl)", ":2: the word \"owl\" needs a tag");
  refuses("(NP an (NN owl))", ":2: a bracket opens after the word \"an\"");
  refuses("(S (NP) (A a))", ":2: \"(NP)\" is empty");
  refuses("()", ":2: \"()\" is empty");
}

TEST_CASE("trees may nest to the limit and no further") {
  const Tree deepest = parse_tree(nested(max_tree_depth));
  CHECK(written(delinearize(linearize(simplified(deepest), {.tags = true}), {"owl"})) == nested(max_tree_depth));
  CHECK_THROWS_WITH_AS(parse_tree(nested(max_tree_depth + 1)), Contains("more than 1000 deep"), Error);
  const Tree deeper{.label = "A", .children = {deepest}};
  CHECK_THROWS_WITH_AS(delinearize(linearize(deeper), {"owl"}), Contains("more than 1000 deep"), Error);
}

TEST_CASE("simplifying drops traces and function tags") {
  const Tree tree = parse_tree("( (S-1 (NP-SBJ (NP (-NONE- *))) (VP=2 (-LRB- -LRB-) (VB re-do) (-NONE- *T*-1))))");
  CHECK(written(simplified(tree)) == "( (S (VP (-LRB- -LRB-) (VB re-do))))");
  CHECK(simplified(parse_tree("(S (NP (-NONE- *)))")) == Tree{});
}

TEST_CASE("a tree becomes a sequence of brackets and comes back") {
  const Tree tree = parse_tree(birds);
  CHECK(linearize(tree) == split_words("(S (NP XX )NP (VP XX )VP XX )S"));
  CHECK(linearize(tree, {.tags = true}) == split_words("(S (NP NNS )NP (VP VBP )VP . )S"));
  CHECK(linearize(parse_tree("( (NN owl))")) == Words{"(ROOT", "XX", ")ROOT"});
  CHECK(written(delinearize(linearize(tree), {"Owls", "hunt", "!"})) == "(S (NP (XX Owls)) (VP (XX hunt)) (XX !))");
}

TEST_CASE("symbols that are no tree over the words are refused") {
  const auto refuses = [](const char* symbols, const char* message) {
    CHECK_THROWS_WITH_AS(delinearize(split_words(symbols), {"a", "b"}), Contains(message), Error);
  };
  refuses("", "covers 0 of 2 words");
  refuses("(S XX )S", "covers 1 of 2 words");
  refuses("(S XX XX XX )S", "symbol 3, \"XX\", is a leaf too many");
  refuses("(S XX XX", "(S is never closed");
  refuses("(S XX XX )NP", "does not close (S");
  refuses(")S", "has nothing to close");
  refuses("(S XX )S XX", "comes after the end");
  refuses("(S (NP )NP XX XX )S", "a constituent of no words");
  refuses("( XX XX )", "has no label");
  CHECK_THROWS_WITH_AS(delinearize({"XX"}, {""}), Contains("an empty word"), Error);
}

TEST_CASE("words are split at any white space") {
  CHECK(split_words(" an\towl\u00A0(sic) ") == Words{"an", "owl", "(sic)"});
  CHECK(split_words(" ").empty());
}

TEST_CASE("any tree reads back over as many words, from text and from symbols") {
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    const Tree tree = random_tree(random, 4);
    CAPTURE(tree);
    const Tree read = parse_tree(written(tree));
    CHECK(words_of(read).size() == words_of(tree).size());
    CHECK(parse_tree(written(read)) == read);
    CHECK(simplified(simplified(read)) == simplified(read));

    const Words symbols = linearize(tree, {.tags = true});
    const Tree rebuilt = delinearize(symbols, words_of(tree));
    CHECK(words_of(rebuilt) == words_of(tree));
    CHECK(linearize(rebuilt, {.tags = true}) == symbols);
    CHECK(linearize(read, {.tags = true}) == symbols);
  }
}

TEST_CASE("the GUM trees survive both round trips and hold their sentences' words") {
  const auto folder = support::corpus_folder("gum-trees");
  if (!folder) return;
  for (const std::string part : {"train", "dev", "test"}) {
    const Treebank bank = read_trees(*folder / (part + ".trees"));
    const Words lines = read_lines(*folder / (part + ".trees"));
    const Words sentences = read_lines(*folder / (part + ".words"));
    REQUIRE(bank.trees.size() > 1000);
    REQUIRE(bank.trees.size() == sentences.size());
    for (std::size_t i = 0; i < sentences.size(); ++i) {
      const Tree& tree = bank.trees[i];
      const Words words = split_words(sentences[i]);
      REQUIRE(written(tree) == lines[i]);
      REQUIRE(words_of(simplified(tree)) == words);
      REQUIRE(delinearize(linearize(tree, {.tags = true}), words) == tree);
    }
  }
}

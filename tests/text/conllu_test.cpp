#include "maskattn/text/conllu.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <filesystem>
#include <numeric>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "support/files.hpp"
#include "support/piped_stdin.hpp"

using namespace maskattn;
using doctest::Contains;

namespace {

using Parents = std::vector<Index>;

std::vector<DependencyTree> sentences_in(std::string_view bytes) {
  const support::TempDir dir;
  support::write_file(dir / "in.conllu", bytes);
  return read_conllu(dir / "in.conllu");
}

std::string row(const auto& id, const auto& head, std::string_view form = "owl") {
  return detail::concat(id, '\t', form, "\t_\t_\t_\t_\t", head, "\tdep\t_\t_\n");
}

std::string sentence(const Parents& parents) {
  std::string text;
  for (std::size_t i = 0; i < parents.size(); ++i) text += row(i + 1, parents[i] + 1);
  return text + '\n';
}

/// The definition, in quadratic time.
bool is_tree(const Parents& parents) {
  const auto reaches_root = [&](Index word) {
    for (std::size_t step = 0; step < parents.size() && word >= 0; ++step) word = parents[word];
    return word < 0;
  };
  return std::ranges::count(parents, -1) == 1 && std::ranges::all_of(parents, reaches_root);
}

}  // namespace

TEST_CASE("a CoNLL-U sentence gives its words and comments, without ranges and empty nodes") {
  const auto trees = sentences_in("# text = Owls don't\n" + row("0.1", '_') +
                                  "1\tBarn owls\tbarn owl\tNOUN\tNNS\tNumber=Plur\t2\tnsubj\t2:nsubj\t_\n" +
                                  row("2-3", '_') + row(2, 0, "#") + row(3, 2, "_") + row("3.10", '_') + '\n');
  REQUIRE(trees.size() == 1);
  CHECK(trees[0].parents() == Parents{1, -1, 1});
  CHECK(trees[0].words[0] == DependencyWord{"Barn owls", "barn owl", "NOUN", "NNS", "Number=Plur", "nsubj", 1});
  CHECK(trees[0].words[1].form == "#");
  CHECK(trees[0].words[2].form == "_");
  CHECK(trees[0].comments == std::vector<std::string>{"# text = Owls don't"});
  CHECK(trees[0].line == 3);
}

TEST_CASE("untidy CoNLL-U is read where nothing is lost") {
  const std::string first = row(1, 0);
  const std::string second = row(1, 2) + row(2, 0);
  const std::string tidy = first + '\n' + second + '\n';
  for (const std::string& text :
       {first + '\n' + second.substr(0, second.size() - 1), "\n\n" + first + "\n\n\n" + second + "\n\n",
        first + " \t\u00A0\n" + second, "\uFEFF" + detail::replace_all(tidy, "\n", "\r\n"),
        detail::replace_all(tidy, "\n", "\t\n"), detail::replace_all(tidy, "\t", " \t "),
        "# newdoc\n\n" + tidy + "# end\n"}) {
    CAPTURE(text);
    const auto trees = sentences_in(text);
    REQUIRE(trees.size() == 2);
    CHECK(trees[0].words == sentences_in(first)[0].words);
    CHECK(trees[1].parents() == Parents{1, -1});
  }
  CHECK(sentences_in("").empty());
}

TEST_CASE("malformed CoNLL-U is refused with its line") {
  const auto refuses = [](const std::string& text, const char* message) {
    CHECK_THROWS_WITH_AS(sentences_in(sentence({-1}) + text), Contains(message), Error);
  };
  refuses(sentence({2, -1, 3, 2}), "in.conllu:5: the heads form a cycle: word 3");
  refuses(row(1, 0) + row("2-3", '_') + row(2, 2) + row(3, 1), ":5: the heads form a cycle: word 2");
  refuses(sentence({-1, 2}), ":4: the HEAD is 3, but the sentence ends at word 2, on line 4");
  refuses(sentence({-1, 0, -1}), ":5: a second root: word 1");
  refuses(sentence({1, 0}), ":3: the sentence that starts here has no root");
  refuses(row(1, '_'), ":3: the HEAD is \"_\", not a word's ID or 0. Run a dependency parser");
  for (const char* head : {"", "-1", "1.0", "0x", "99999999999999999999"}) refuses(row(1, head), ":3: the HEAD is \"");
  for (const char* id : {"", "0", "2", "1-", ".1", "2-Jan"}) refuses(row(id, 0), "\" where 1 comes next");
  refuses(row(1, 0) + row(3, 1), ":4: the ID is \"3\" where 2 comes next");
  refuses(row(1, 0) + "# text = owl\n" + row(1, 0), ":5: the ID is \"1\" where 2 comes next. Sentences need a blank");
  refuses(row(1, 0, ""), ":3: the FORM is empty");
  refuses("1\towl\t0\troot", ":3: 4 fields, where CoNLL-U has 10");
  refuses(row(1, 0, "barn\towl"), ":3: 11 fields");
  refuses("1 owl  _ _ _ _ 0 root _ _", ":3: spaces between the fields");
  refuses("3 owls sat on the wall of the old barn .", "If this is plain text");
  refuses(row(1, 0, "gr\xFCn"), ":3: not UTF-8");
}

TEST_CASE("random heads are read back if they form a tree, and refused if not") {
  std::mt19937 random(1);
  int trees = 0;
  for (int i = 0; i < 500; ++i) {
    Parents parents(1 + random() % 7);
    for (Index& parent : parents) parent = static_cast<Index>(random() % (parents.size() + 1)) - 1;
    const std::string text = sentence(parents);
    CAPTURE(text);
    if (is_tree(parents)) {
      CHECK(sentences_in(text).at(0).parents() == parents);
      ++trees;
    } else {
      CHECK_THROWS_AS(sentences_in(text), Error);
    }
  }
  CHECK(trees > 50);
}

TEST_CASE("a sentence may be one very long chain") {
  Parents chain(100'000);
  std::iota(chain.begin(), chain.end(), -1);
  CHECK(sentences_in(sentence(chain)).at(0).parents() == chain);
}

TEST_CASE("a sentence on an open stdin is given once its blank line has come") {
  support::PipedStdin input;
  ConlluReader reader("-");
  CHECK(reader.name() == "stdin");
  input.send("\n# first\n" + row(1, 0));
  CHECK_FALSE(reader.ready());
  input.send("\n");
  CHECK(reader.next()->line == 3);
  input.send(sentence({1, -1}) + '\n' + row(1, 0));
  CHECK(reader.ready());
  CHECK(reader.ready());
  CHECK(reader.next()->parents() == Parents{1, -1});
  CHECK_FALSE(reader.ready());
  input.finish();
  CHECK(reader.next()->line == 9);
  CHECK_FALSE(reader.ready());
  CHECK_FALSE(reader.next());
}

TEST_CASE("a bad sentence is never ready, and its error waits for next") {
  for (const std::string& bad : {sentence({0}), row(2, 0), row(1, 0, "\xFC")}) {
    const support::PipedStdin input;
    ConlluReader reader("-");
    input.send(sentence({-1}) + bad + '\n' + sentence({-1}));
    CHECK(reader.ready());
    CHECK(reader.next());
    for (int attempt = 0; attempt < 2; ++attempt) {
      CHECK_FALSE(reader.ready());
      CHECK_THROWS_WITH_AS(reader.next(), Contains("stdin:3: "), Error);
    }
  }
}

TEST_CASE("every valid case of the UD validator is read") {
  const auto folder = support::corpus_folder("formats/conllu-valid");
  if (!folder) return;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(*folder)) {
    CAPTURE(path);
    const auto sentences = std::ranges::count(read_lines(path), "");
    CHECK(std::ssize(read_conllu(path)) == sentences);
  }
}

TEST_CASE("the English Web Treebank is read whole") {
  const auto folder = support::corpus_folder("ud");
  if (!folder) return;
  const auto sentences_and_words = [&](const char* name) {
    std::array<std::size_t, 2> counts{};
    for (const DependencyTree& tree : read_conllu(*folder / name)) {
      counts = {counts[0] + 1, counts[1] + tree.words.size()};
      for (const DependencyWord& word : tree.words) REQUIRE((word.parent < 0) == (word.relation == "root"));
    }
    return counts;
  };
  CHECK(sentences_and_words("en_ewt-ud-dev.conllu") == std::array<std::size_t, 2>{2001, 25147});
  CHECK(sentences_and_words("en_ewt-ud-test.conllu") == std::array<std::size_t, 2>{2077, 25094});
}

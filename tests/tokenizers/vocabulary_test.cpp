#include "maskattn/tokenizers/vocabulary.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "support/files.hpp"

using namespace maskattn;
using doctest::Contains;

namespace {

ParallelText tiny_corpus() {
  return {.sources = {"owls hunt mice", "rain fell today", "the green kite"},
          .targets = {"Eulen jagen Mäuse", "heute fiel Regen", "der grüne Drachen"}};
}

/// A model with SentencePiece's own defaults, which normalise text.
std::string foreign_model(std::unordered_map<std::string, std::string> flags,
                          const ParallelText& text = tiny_corpus()) {
  flags.insert({{"model_type", "bpe"}, {"vocab_size", "300"}, {"hard_vocab_limit", "false"}, {"minloglevel", "2"}});
  detail::VocabularySample sample(text);
  std::string model;
  REQUIRE(sentencepiece::SentencePieceTrainer::Train(flags, &sample, &model).ok());
  return model;
}

Vocabulary load_bytes(const std::string& bytes) {
  const support::TempDir dir;
  support::write_file(dir / "v.model", bytes);
  return Vocabulary::load(dir / "v.model");
}

}  // namespace

TEST_CASE("a tiny corpus trains with the vocabulary that it allows") {
  const ParallelText text = tiny_corpus();
  for (const char* algorithm : {"bpe", "unigram"}) {
    const Vocabulary vocabulary = Vocabulary::train(text, {.algorithm = algorithm});
    CHECK(vocabulary.size() < 8000);
    for (const auto& side : {text.sources, text.targets}) {
      for (const std::string& line : side) CHECK(vocabulary.decode(vocabulary.encode(line)) == line);
    }
    CHECK(Vocabulary::train(text, {.algorithm = algorithm}).bytes() == vocabulary.bytes());
    const Vocabulary smallest = Vocabulary::train({.sources = {"a"}, .targets = {""}}, {.algorithm = algorithm});
    CHECK(smallest.decode(smallest.encode("a")) == "a");
  }
  CHECK(Vocabulary::train(text, {.size = 40}).size() == 40);
}

TEST_CASE("a stored vocabulary that normalises text goes on doing so") {
  const Vocabulary vocabulary = load_bytes(foreign_model({}));
  CHECK(vocabulary.encode("gru\u0308ne") == vocabulary.encode("gr\u00FCne"));
  CHECK(vocabulary.decode(vocabulary.encode(" owls\t\u00A0hunt\nmice ")) == "owls hunt mice");
  CHECK(vocabulary.encode(" ").empty());
  CHECK(vocabulary.encode("ж").back() == token::unknown);
  CHECK(vocabulary.encode_word("hunt", detail::TextSide::source) == vocabulary.encode("hunt"));
  CHECK(vocabulary.spells(" owls\thunt", detail::TextSide::source));
  CHECK(!vocabulary.spells("ж", detail::TextSide::source));
  CHECK_THROWS_WITH_AS(vocabulary.with_characters({U'ж'}), Contains("only a pretrained model's"), Error);
}

TEST_CASE("a stored vocabulary takes a long line in chunks, and adds no space between them") {
  const Vocabulary vocabulary = load_bytes(foreign_model({}));
  std::string words = "owls";
  Tokens ids = vocabulary.encode(words);
  for (int i = 0; i < 5000; ++i) {
    words += "  hunt";
    for (const Token id : vocabulary.encode("hunt")) ids.push_back(id);
  }
  CHECK((vocabulary.encode(words) == ids));
  const std::string unbroken = detail::replace_all(words, " ", "ü");
  CHECK((vocabulary.decode(vocabulary.encode(unbroken)) == unbroken));
  CHECK(vocabulary.encode(detail::replace_all(std::string(30'000, '.'), ".", "猫")) == vocabulary.encode("猫"));
}

TEST_CASE("a vocabulary reserves three ids, and checks those that it decodes") {
  const Vocabulary vocabulary = Vocabulary::train(tiny_corpus());
  CHECK(vocabulary.decode(Tokens{token::start, token::end}).empty());
  CHECK_THROWS_WITH_AS(vocabulary.decode(Tokens{-1}), Contains("token id -1 is outside"), Error);
  CHECK_THROWS_WITH_AS(vocabulary.decode(Tokens{vocabulary.size()}), Contains("is outside the vocabulary"), Error);
}

TEST_CASE("a vocabulary covers the characters of lines that SentencePiece would skip") {
  ParallelText text = tiny_corpus();
  std::string unbroken = "x";
  for (int i = 0; i < 3000; ++i) unbroken += "猫";
  text.sources = {unbroken + "犬", "ж \u2585", "<unk> </s> <s>"};
  const Vocabulary vocabulary = Vocabulary::train(text);
  for (const char* line : {"犬", "ж", "<", "/", "k"}) CHECK(vocabulary.encode(line).size() <= 2);  // with a space
}

TEST_CASE("the sample of a large corpus is fixed and spread out and keeps rare characters") {
  ParallelText text{.sources = std::vector<std::string>(1000, "source"),
                    .targets = std::vector<std::string>(1000, "target")};
  text.targets[777] = "ж";
  const auto draw = [&] {
    std::vector<std::string> lines;
    for (detail::VocabularySample sample(text, 1400); !sample.done(); sample.Next()) lines.push_back(sample.value());
    return lines;
  };
  const auto lines = draw();
  CHECK(lines == draw());
  CHECK(lines.size() < 260);
  CHECK(std::ranges::count(lines, "source") > 70);
  CHECK(std::ranges::count(lines, "target") > 70);
  CHECK(std::ranges::count(lines, "ж") == 1);
}

TEST_CASE("a vocabulary that cannot be trained says why") {
  const ParallelText letters{.sources = {"a b c"}, .targets = {"d e f"}};
  for (const char* algorithm : {"bpe", "unigram"}) {
    CHECK_THROWS_WITH_AS(
        Vocabulary::train(letters, {.size = 6, .algorithm = algorithm}),
        "vocabulary: a size of 6 is too small; the reserved tokens and the means to spell any character need 7", Error);
    CHECK(Vocabulary::train(letters, {.size = 7, .algorithm = algorithm}).size() == 7);
    CHECK_THROWS_WITH_AS(
        Vocabulary::train({.sources = {"\x01"}, .targets = {"\u200E\uFFFD"}}, {.algorithm = algorithm}),
        Contains("no text"), Error);
  }
  CHECK_THROWS_WITH_AS(Vocabulary::train(letters, {.size = 0}), Contains("leaves no room"), Error);
  CHECK_THROWS_WITH_AS(Vocabulary::train(letters, {.algorithm = "words"}), Contains("use bpe or unigram"), Error);
  CHECK_THROWS_WITH_AS(Vocabulary::train({}), "vocabulary: no text to learn from", Error);
  CHECK_THROWS_WITH_AS(Vocabulary::train({"en", "de", {" "}, {""}}), Contains("in en and de"), Error);
}

TEST_CASE("a saved vocabulary loads and two swapped entries change its fingerprint") {
  const Vocabulary vocabulary = Vocabulary::train(tiny_corpus());
  const Vocabulary loaded = load_bytes(vocabulary.bytes());
  CHECK(loaded.encode("owls fell") == vocabulary.encode("owls fell"));
  CHECK(loaded.fingerprint() == vocabulary.fingerprint());

  std::string bytes = vocabulary.bytes();
  const auto piece = [&](char letter) -> char& { return bytes.at(bytes.find({'\n', 1, letter, '\x15'}) + 2); };
  std::swap(piece('w'), piece('k'));
  const Vocabulary swapped = load_bytes(bytes);
  CHECK(swapped.size() == vocabulary.size());
  CHECK(swapped.fingerprint() != vocabulary.fingerprint());
}

TEST_CASE("the fingerprint that stored models hold does not change") {
  // FNV-1a of <unk>, <s>, </s>, a and U+2581, each followed by a NUL.
  const std::string model = foreign_model({{"vocab_size", "5"}}, {.sources = {"aa"}, .targets = {"aa"}});
  CHECK(load_bytes(model).fingerprint() == "6f94a0e217942ff8");
}

TEST_CASE("a foreign or damaged vocabulary is checked") {
  const std::string bytes = Vocabulary::train(tiny_corpus()).bytes();
  for (const std::string& bad : {std::string(), std::string("owl\t3\n"), bytes.substr(0, bytes.size() / 2)}) {
    CHECK_THROWS_WITH_AS(load_bytes(bad), Contains("v.model: not a SentencePiece model"), Error);
  }
  CHECK_THROWS_WITH_AS(load_bytes(foreign_model({{"unk_id", "2"}, {"eos_id", "0"}})), Contains("ids are 2, 1 and 0"),
                       Error);
  const Token first_byte = 3;
  CHECK(load_bytes(foreign_model({{"byte_fallback", "true"}})).decode(Tokens{first_byte + '\n', first_byte + '\r'}) ==
        "  ");
}

TEST_CASE("a Multi30k vocabulary gives the test set back") {
  const auto folder = support::corpus_folder("multi30k/tok");
  if (!folder) return;
  const Vocabulary vocabulary = Vocabulary::train(read_parallel_text(*folder / "train.en", *folder / "train.de"));
  CHECK(vocabulary.size() == 8000);
  const auto lines = read_lines(*folder / "test_2016_flickr.de");
  const auto survives = [&](const std::string& line) { return vocabulary.decode(vocabulary.encode(line)) == line; };
  CHECK(std::ranges::count_if(lines, survives) == 1000);
}

TEST_CASE("symbols have ids that no text encodes to, whatever their characters") {
  const std::vector<std::string> symbols{"(NP", ",", "\"", "s", "owl"};
  const Vocabulary vocabulary = Vocabulary::train({.sources = {"an owl, \"s\" (NP"}}, {.symbols = symbols});
  const Tokens text = vocabulary.encode("an owl, \"s\" (NP <symbol>owl");
  CHECK(vocabulary.symbols().size() == symbols.size());
  for (const std::string& symbol : symbols) {
    const Token id = vocabulary.symbols().at(symbol);
    CHECK(vocabulary.symbol(id) == symbol);
    CHECK(std::ranges::count(text, id) == 0);
  }
  CHECK_THROWS_WITH_AS(vocabulary.symbol(token::end), Contains("is not a symbol"), Error);
}

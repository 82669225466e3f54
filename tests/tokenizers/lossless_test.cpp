#include <doctest/doctest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "maskattn/tokenizers/subword_dropout.hpp"
#include "support/files.hpp"

using namespace maskattn;

namespace {

/// All that normalising, or SentencePiece's own marks, would change.
const std::vector<std::string> fragile_parts{
    " ",      "  ",  "\t",   "\u00A0", "\u3000", "\u200C", "\u200D", "\uFEFF", "\uFFFD",  "\u2581", "\u2585",
    "\u2047", "<s>", "</s>", "<unk>",  "<0x41>", "<0xA>",  "<0b1>",  "25 m²",  "1½",      "10⁶",    "e\u0301",
    "é",      "，",  "ﬁ",    "owl",    " hunts", "\x01",   "\x7F",   {'\0'},   "<symbol>"};

/// With `novel`, a quarter of the parts are any character at all but a line end.
std::string fragile_line(const Rng& rng, bool novel) {
  std::string line;
  for (std::uint64_t i = 1; i <= rng.bits(0) % 12; ++i) {
    const auto any = static_cast<char32_t>(rng.fold("any").bits(i) % (i % 2 == 0 ? 0x110000 : 0x800));
    const bool is_allowed = any != '\n' && any != '\r' && (any < 0xD800 || any > 0xDFFF);
    if (novel && is_allowed && rng.fold("novel").bits(i) % 4 == 0) {
      detail::append_utf8(line, any);
    } else {
      line += fragile_parts[rng.bits(i) % fragile_parts.size()];
    }
  }
  return line;
}

ParallelText fragile_corpus() {
  ParallelText text;
  for (int i = 0; i < 200; ++i) text.sources.push_back(fragile_line(Rng(1).fold(i), false));
  return text;
}

/// With enough words for 2,000 entries.
ParallelText wordy_corpus() {
  ParallelText text = fragile_corpus();
  for (std::uint64_t i = 0; i < 3000; ++i) {
    std::string& word = text.targets.emplace_back();
    for (std::uint64_t k = 0; k < 5; ++k) word += static_cast<char>('a' + Rng(3).fold(i % 1500).bits(k) % 26);
  }
  return text;
}

}  // namespace

TEST_CASE("a new vocabulary of any size gives any line back, with or without subword dropout") {
  for (const char* algorithm : {"bpe", "unigram"}) {
    for (const int size : {8, 45, 150, 2000}) {
      const Vocabulary trained = Vocabulary::train(wordy_corpus(), {size, algorithm, {"(NP"}});
      const support::TempDir dir;
      support::write_file(dir / "v.model", trained.bytes());
      const Vocabulary words = Vocabulary::load(dir / "v.model");
      CHECK(words.size() <= size);
      const SubwordDropout dropout(words, 0.5, {10'000, 10'000});
      for (int i = 0; i < 300; ++i) {
        const std::string line = fragile_line(Rng(2).fold(i), true);
        INFO(algorithm, " of ", size, ": ", line);
        Example example{words.encode(line)};
        REQUIRE(words.decode(example.source) == line);
        REQUIRE(std::ranges::none_of(example.source, [](Token id) { return id <= 3; }));  // reserved, or the symbol
        dropout(example, Rng(i));
        REQUIRE(words.decode(example.source) == line);
      }
    }
  }
}

TEST_CASE("a character that has no piece is spelled in bytes, hex digits or bits, as the size allows") {
  const auto spelled = [](int size) {
    const Vocabulary words = Vocabulary::train(wordy_corpus(), {.size = size});
    std::string pieces;
    for (const Token id : words.encode("ö")) pieces += words.spelling(id);
    return pieces;
  };
  CHECK(spelled(1027) == "▁<0xC3><0xB6>");
  CHECK(spelled(1026) == "▁<0xC><0x3><0xB><0x6>");
  CHECK(spelled(66).starts_with("▁<0b1><0b1><0b0><0b0><0b0><0b0><0b1><0b1><0b1><0b0>"));
}

TEST_CASE("the size that a small corpus gives, as a saved config.json holds it, gives the same vocabulary again") {
  for (const ParallelText& text : {ParallelText{.sources = {"a b"}}, fragile_corpus(), wordy_corpus()}) {
    const Vocabulary first = Vocabulary::train(text, {.size = 20'000});
    CHECK((Vocabulary::train(text, {.size = first.size()}).bytes() == first.bytes()));
  }
}

TEST_CASE("a model that writes no UTF-8 gets U+FFFD") {
  for (const int size : {40, 150, 2000}) {
    const Vocabulary words = Vocabulary::train(wordy_corpus(), {.size = size});
    Tokens ids = words.encode("aö");
    ids.pop_back();
    for (const Token id : words.encode("b")) ids.push_back(id);
    CHECK(words.decode(ids) == (size == 2000 ? "a\uFFFD b" : "a\uFFFD\uFFFD b"));
    CHECK(words.decode(Tokens{token::unknown}) == "\uFFFD");
    CHECK(words.decode(words.encode("a\xFF\nb")) == "a\uFFFD b");
  }
}

TEST_CASE("a word is encoded as it is within a sentence") {
  const Vocabulary words = Vocabulary::train(fragile_corpus());
  Tokens ids = words.encode("owl");
  for (const Token id : words.encode_word("hunts", detail::TextSide::target)) ids.push_back(id);
  CHECK(ids == words.encode("owl hunts"));
}

TEST_CASE("with more characters than entries, the common ones get pieces, and longer pieces still have room") {
  ParallelText text{.sources =
                        std::vector<std::string>(3000, detail::replace_all(std::string(110, '.'), ".", "你好 "))};
  std::string rare;
  for (char32_t c = 0x5000; c < 0x5000 + 300; ++c) detail::append_utf8(rare, c);
  text.targets = {rare};
  const Vocabulary words = Vocabulary::train(text, {.size = 200});
  CHECK(words.size() <= 200);
  CHECK(words.encode("你好").size() == 1);
  CHECK(words.decode(words.encode(rare)) == rare);
  CHECK(Vocabulary::train({.sources = {rare}}, {.size = 200, .algorithm = "unigram"}).spells(rare, {}));
}

TEST_CASE("a line that is longer than SentencePiece's chunks comes back") {
  const Vocabulary words = Vocabulary::train(fragile_corpus());
  for (const char* part : {" owl", " ", "é", "ж"}) {
    const std::string line = detail::replace_all(std::string(20'000, '.'), ".", part);
    CHECK((words.decode(words.encode(line)) == line));
  }
}

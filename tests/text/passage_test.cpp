// Sentences, spans, and how a line is divided and joined again.
#include <doctest/doctest.h>

#include <maskattn/core/random.hpp>
#include <maskattn/text/passage.hpp>
#include <maskattn/text/suggestion.hpp>
#include <string>
#include <vector>

namespace passages {

using namespace maskattn::detail;

std::vector<Span> spans_in(std::string_view line) {
  const auto is_unreadable = [](char32_t c) {
    return is_emoji(c) || c == U'ó' || c == U'¥' || c == U'²' || c == U'渡';
  };
  return merged(with_unreadable(line, find_markup(line), is_unreadable));
}

std::string with_bars(const auto& parts) {
  std::string text;
  for (const auto& part : parts) text.append(text.empty() ? "" : "|").append(part.text);
  return text;
}

std::string sentences_in(std::string_view line) { return with_bars(Outline({line, spans_in(line)}).sentences()); }

TEST_CASE("sentences end where a reader would end them") {
  for (const std::string_view marked : {
           "Hello.|Is it open?|Done!",
           "Mr. Smith met Dr. J. Doe at 5 p.m.|They left, e.g. by car.",
           "It costs 3.5 vs. 4.|No. 5 is mine.|So do I.|It's Tom's.|Yes.",
           R"("Who's that?" he asked.|"Nobody."|She left... and came back.)",
           "Am 3. Mai kam er bzw. sie z. B. an.|Es regnete.",
           "hello.|my order came.|thank you.|bye",
           "a dog runs .|it rains .",
           "It failed.|{name} has left.",
           "See https://example.org/a?B=7.|Open report.txt.|Thanks.",
           "यह घर है।|वह नदी है।",
       }) {
    CHECK(sentences_in(replace_all(marked, "|", " ")) == marked);
  }
  CHECK(sentences_in("船出发了。请看https://a.cn/x?y=1了解。好！") == "船出发了。|请看https://a.cn/x?y=1了解。|好！");
}

TEST_CASE("indentation, bullets, cells and the markup at a sentence's ends belong to no sentence") {
  CHECK(sentences_in("  - <p>Hi there</p><p>Go <a href=\"x. Y\">now</a>. 😀</p>") ==
        "Hi there|Go <a href=\"x. Y\">now</a>.");
  CHECK(sentences_in("> 12. First cell\tSecond cell ") == "First cell|Second cell");
  CHECK(sentences_in("It is big.[1] It is old.[2][3]") == "It is big.|It is old.");
  CHECK(sentences_in("<br/> 👨‍👩‍👧").empty());
}

TEST_CASE("tags, placeholders, addresses and paths are found, and prose is left alone") {
  for (const std::string span : {"{name}",
                                 "{0}",
                                 "{0, number}",
                                 "{{ a.b }}",
                                 "${HOME}",
                                 "$USER",
                                 "%s",
                                 "%1$d",
                                 "%(name)s",
                                 "%.2f",
                                 "%PATH%",
                                 "<b>",
                                 "</b>",
                                 "<img src=\"a b\"/>",
                                 "<!-- a note -->",
                                 "&amp;",
                                 "`ls -l`",
                                 "@anna",
                                 "a.b@example.org",
                                 "https://example.org/~demo/page?id=7",
                                 "www.example.org/a",
                                 "example.com/page?Id=7",
                                 "{user name}",
                                 "{n, plural, one {# cat} other {{n} cats}}",
                                 "<input disabled>",
                                 "<code>print it</code>",
                                 "[12]",
                                 "\033[31m",
                                 "example.org",
                                 "/etc/hosts",
                                 "~/notes",
                                 "src/main.cpp",
                                 R"(C:\Program Files\App\x.exe)",
                                 R"(\\server\share\a)",
                                 "Łódź",
                                 "¥300",
                                 "10²",
                                 "👍🏽"}) {
    CHECK(with_bars(spans_in("Take " + span + ", or leave it")) == span);
    CHECK(with_bars(spans_in("(Take " + span + ").")) == span);
  }
  CHECK(with_bars(spans_in("Read [the **manual** now](a/b.md).")) == "[|**|**|](a/b.md)");
  CHECK(with_bars(spans_in("轮渡出发")) == "渡");
  CHECK(spans_in("50% of 20%ig and/or 12/03/2020, e.g. $5 if a <b and c> d [sic] it&apos;s wal@@ k").empty());
}

TEST_CASE("a long sentence is divided after its clauses") {
  std::string clause = "and then";
  while (clause.size() < 300) clause += " some more";
  CHECK(sentences_in(clause + ", " + clause + '.') == clause + ",|" + clause + '.');
  CHECK(with_bars(Outline({"one two, three four", {}}).halves()) == "one two,|three four");
  CHECK(Outline({"é", {}}).halves().size() == 1);
}

TEST_CASE("the space between sentences follows the output's script") {
  const auto join = [](std::string_view line, const char* each) {
    const Passage whole{line, {}};
    return with_parts_replaced(whole, Outline(whole).sentences(), [&](std::size_t /*i*/) { return each; });
  };
  CHECK(join("船走了。好！", "Yes.") == "Yes. Yes.");
  CHECK(join("\tGo. Stop.  Wait. ", "好。") == "\t好。好。  好。 ");
}

TEST_CASE("no division loses a byte, or cuts a span or a character") {
  const std::vector<std::string> pieces{" ",  " ",   ". ",  "?",   "\t",    "word", "Mr.", "é",  "渡", "。", "😀",
                                        "\"", "<b>", "<p>", "{n}", "a.org", "Łódź", "- ",  "1.", ", ", "<",  "\u200D"};
  const auto without_spaces = [](std::string_view text) { return replace_all(text, " ", ""); };
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    const maskattn::Rng rng(seed);
    std::string line;
    for (std::uint64_t i = 1; i <= rng.bits() % 16; ++i) line += pieces[rng.bits(i) % pieces.size()];
    CAPTURE(line);
    const std::vector<Span> spans = spans_in(line);
    const Passage whole{line, spans};
    for (const auto& parts : {Outline(whole).sentences(), Outline(whole).halves(), between_spans(whole)}) {
      const std::string joined = with_parts_replaced(whole, parts, [&](std::size_t i) { return parts[i].text; });
      REQUIRE(without_spaces(joined) == without_spaces(line));
      for (const Passage& part : parts) {
        REQUIRE((!part.text.empty() && valid_utf8_size(part.text) == part.text.size()));
        const auto cuts = [&](const Span& span) {
          const auto is_within = [&](const char* at) {
            return at > span.text.data() && at < span.text.data() + span.text.size();
          };
          return is_within(part.text.data()) || is_within(part.text.data() + part.text.size());
        };
        REQUIRE(std::ranges::none_of(spans, cuts));
      }
    }
  }
}

TEST_CASE("a suggestion is near the word, or there is none") {
  const std::vector<std::string> known{"beam", "batch-size", "generate", "seed"};
  CHECK(nearest_name("baem", known) == "beam");
  CHECK(nearest_name("beam-size", known) == "beam");
  CHECK(nearest_name("genrate", known) == "generate");
  CHECK(nearest_name("colour", known).empty());
}

}  // namespace passages

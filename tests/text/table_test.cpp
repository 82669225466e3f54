// Sentences from TSV, CSV and JSON Lines.
#include <maskattn/corpus/corpus_files.hpp>

#include "support/files.hpp"
#include "support/numbers.hpp"
#include "support/piped_stdin.hpp"
#include "support/saved_as.hpp"

using namespace maskattn;

namespace {

using Sentences = std::vector<std::string>;

struct Table {
  ParallelText text;
  std::string notes;

  Table(const char* name, const std::string& bytes, const TableOptions& layout = {}) {
    const support::TempDir dir;
    support::write_file(dir / name, bytes);
    text = read_corpus({.table = dir / name, .layout = layout}, [&](const std::string& note) { notes += note; });
  }

  /// Each source, and then its target.
  Sentences cells() const {
    Sentences all;
    for (std::size_t i = 0; i < text.sources.size(); ++i) all.insert(all.end(), {text.sources[i], text.targets.at(i)});
    return all;
  }
};

}  // namespace

TEST_CASE("every usual form of a table gives the same pairs") {
  const Sentences expected{"Owls hunt, at night.", "Eulen jagen; nachts.", "\"Stop,\" I said", "„Hält“"};
  const std::string tsv = "Owls hunt, at night.\tEulen jagen; nachts.\n\"Stop,\" I said\t„Hält“\n";
  const std::string csv = "\"Owls hunt, at night.\",Eulen jagen; nachts.\r\n\"\"\"Stop,\"\" I said\",„Hält“\r\n";
  const std::string semicolons = "Owls hunt, at night.;\"Eulen jagen; nachts.\"\n\"\"\"Stop,\"\" I said\";„Hält“";
  const std::string objects = R"({"id": 1, "translation": {"en": "Owls hunt, at night.", "de": "Eulen jagen; nachts."}}

{"translation": {"de": "\u201eHa\u0308lt“", "en": "\"Stop,\" I said"}, "id": 2, "tags": []})";
  const std::vector<std::pair<const char*, std::string>> files{
      {"a.tsv", tsv},
      {"a", tsv},
      {"A.TSV.gz", support::gzipped("\uFEFFsource\ttarget\n" + tsv + "\n\n")},
      {"a.tsv", "Owls hunt, at night.\tEulen jagen; nachts.\t\n\"\"\"Stop,\"\" I said\"\t„Hält“\t\n"},
      {"a.tsv", "\"en\"\t\"de\"\n\"Owls hunt, at night.\"\tEulen jagen; nachts.\n\"\"\"Stop,\"\" I said\"\t\"„Hält“\""},
      {"a.csv", csv},
      {"a.txt", "\n\nEnglish, German\n" + csv},
      {"a.csv", semicolons},
      {"a.csv", "Birds, all;\n;\n\nen;de\n" + semicolons},
      {"a.tsv", "Birds\nen\tde\n" + tsv},
      {"a.csv", "sep=;\nen-GB;de_DE\n" + semicolons},
      {"a.csv", ",en,de\n0,\"Owls hunt, at night.\",Eulen jagen; nachts.\n1,\"\"\"Stop,\"\" I said\",„Hält“"},
      {"a.csv",
       "tgt_text,x,src_text\nEulen jagen; nachts.,,\"Owls hunt, at night.\"\n„Hält“,,\"\"\"Stop,\"\" I said\""},
      {"a.jsonl", objects},
      {"a", objects},
      {"a", "[\"Owls hunt, at night.\", \"Eulen jagen; nachts.\"]\n[\"\\\"Stop,\\\" I said\", \"„Hält“\"]"}};
  for (const auto& file : files) CHECK_MESSAGE(Table(file.first, file.second).cells() == expected, file.second);
}

TEST_CASE("columns are chosen by name or number") {
  const std::string rows = "7\towl\tEule\n8\tkite\tMilan\n";
  const Sentences backward{"Eule", "owl", "Milan", "kite"};
  CHECK(Table("a", rows, {{"3", "2"}}).cells() == backward);
  CHECK(Table("a", "n\tBird\tVogel\n" + rows, {{"vogel", "2"}}).cells() == backward);
  CHECK(Table("a", "n\tBird\tVogel\n" + rows, {.columns = {"3", "2"}, .header = true}).cells() == backward);
  CHECK(Table("a", "owl,Eule\nkite,Milan", {{"2", ""}}).cells() == backward);
  CHECK(Table("a", R"({"t": {"en": "owl", "de": null}})", {{"de", "t.en"}}).cells() == Sentences{"", "owl"});
  CHECK(Table("a", rows, {{"2"}}).text.sources == Sentences{"owl", "kite"});
  CHECK_ERROR(Table("a", rows), "a:1: has 3 columns, where a source and a target are needed");
  CHECK_ERROR(Table("a", rows, {{"1", "4"}}), "has no column \"4\". It has 3 columns");
  CHECK_ERROR(Table("a", "en,de\n", {{"en", "fr"}}), "has no column \"fr\". It has 2 columns (\"en\", \"de\")");
  CHECK_ERROR(Table("a", "en,en\n", {{"en", "2"}}), "more than one column \"en\"");
}

TEST_CASE("what is guessed about a table is said, and can be overruled") {
  support::check_holds(Table("a", "en\tde\nx y\tz").notes,
                       R"(a:1: the sources are column "en", the targets "de"; this row is taken for a header)");
  CHECK(Table("a", "en\tde\n", {.header = false}).cells() == Sentences{"en", "de"});
  support::check_holds(Table("a", "Bird name\tVogel\nx y\tz").notes, "If it names the columns, pass --header");
  CHECK(Table("a", "en\tde\nx\ty", {{"en", "de"}}).notes.empty());
  CHECK_ERROR(Table("a.csv", "a, b;c, d\n"), "could end at ',' or at ';'");
  CHECK(Table("a.csv", "a, b;c, d\n", {.delimiter = ';'}).cells() == Sentences{"a, b", "c, d"});
}

TEST_CASE("quotes in pasted TSV are text, and a row of CSV may span lines") {
  CHECK(Table("a.tsv", "a\tb\n\"c\td\"\n\"e\"\t\"f\"\n\"g\th\"\ti").cells() ==
        Sentences{"a", "b", "\"c", "d\"", "\"e\"", "\"f\"", "g\th", "i"});
  const Table table("a.csv", "en,de\n\"one\r\n\r\ntwo\",x\n\n,\ny,z");
  CHECK(table.cells() == Sentences{"one\n\ntwo", "x", "", "", "y", "z"});
  CHECK(table.text.lines == std::vector<std::int64_t>{2, 6, 7});
}

TEST_CASE("each row gives one, even if its cells are empty") {
  CHECK(Table("a.csv", "text\r\nowls hunt\r\n\r\nrain\r\n", {{"text"}}).text.sources ==
        Sentences{"owls hunt", "", "rain"});
  const Table leading("a", "\t\nOwls hunt.\tx y.\n");
  CHECK(leading.cells() == Sentences{"", "", "Owls hunt.", "x y."});
  CHECK(leading.text.lines == std::vector<std::int64_t>{1, 2});
  CHECK(Table("a", "a.\tb.\t\nc.\td.\te\n", {{"1", "3"}}).cells() == Sentences{"a.", "", "c.", "e"});
  CHECK(Table("a", "en\tde\tOwls hunt.\tEulen jagen.\n", {{"3"}}).text.sources == Sentences{"Owls hunt."});
}

TEST_CASE("a malformed table is refused with its line") {
  CHECK_ERROR(Table("a.tsv", "src\ttgt\nowls\t\"eulen\njagen\"\n", {{"src"}}), "a.tsv:3: has 1 cell");
  CHECK_ERROR(Table("a.csv", "owls hunt; they eat\nrain fell\n", {{"1"}}), "at the wrong character, pass --delimiter");
  CHECK_ERROR(Table("a.tsv", "a\tb\nc\td\te"), "a.tsv:2: has 3 cells, but the first row has 2");
  CHECK_ERROR(Table("a.tsv", "a\tb\n\nc"), "a.tsv:3: has 1 cell, but the first row has 2");
  CHECK_ERROR(Table("a.csv", "a,b\n\"c,d\ne,f"), "a.csv:2: the quote that opens cell 1 is not closed");
  CHECK_ERROR(Table("a.csv", "a,b\nc,\"d\" e"), "a.csv:2: text follows the quote that closes cell 2");
  CHECK_ERROR(Table("a.csv", "a" + std::string(100'000, ',')), "more than 16384 cells");
  const std::string first = "{\"en\": \"a\", \"de\": \"b\"}\n";
  CHECK_ERROR(Table("a", first + "{\"en\": \"c\"}"), "a:2: has no text under the key \"de\"");
  CHECK_ERROR(Table("a", first + "{\"en\": \"c\","), "a:2: not valid JSON");
  CHECK_ERROR(Table("a", first + "3"), "a:2: is number, not a JSON object");
  CHECK_ERROR(Table("a", first + R"({"en": "\u0000", "de": ""})"), "a:2: holds a NUL");
  CHECK_ERROR(Table("a", first + std::string(1000, '[')), "a:2: is nested too deeply");
  CHECK_ERROR(Table("a.json", "[{\"en\": \"a\"}]"), "a.json:1: is a list of lists or objects");
}

TEST_CASE("a row on an open stdin is given at once") {
  const support::PipedStdin input;
  input.send("en,de\nowl,Eule\n\n");
  TableReader reader("-", {{"de"}});
  CHECK(reader.next() == Sentences{"Eule"});
  CHECK_FALSE(reader.ready());
  input.send("kite,Milan\n");
  CHECK(reader.ready());
  CHECK(reader.next() == Sentences{"Milan"});
}

TEST_CASE("settings are read however they were saved, within limits") {
  const support::TempDir dir;
  const auto read = [&](const std::string& bytes) {
    support::write_file(dir / "c.json", bytes);
    return detail::read_json_object(dir / "c.json").dump();
  };
  CHECK(read(support::utf16(u"\uFEFF{\r\n// note\r\n\"dim\": 8}", false)) == "{\"dim\":8}");
  CHECK(read(support::gzipped("{\r// note\r\"dim\": 8}")) == "{\"dim\":8}");
  std::string wide = "{";
  for (int i = 0; i < 20'000; ++i) wide += "\"a\": {},";
  CHECK_ERROR(read(wide), "c.json: has more than 32768 keys and objects");
}

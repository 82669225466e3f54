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
      {"a.csv", ",\n" + csv + ",\r\n,\r\n"},
      {"a.jsonl", objects},
      {"a", objects},
      {"a.json", "[" + detail::replace_all(objects, "\n\n", ",") + "]"},
      {"a", "\n[\r\n\t" + detail::replace_all(detail::replace_all(objects, "\n\n", ",\n"), ": ", ":\n") + "\n]\n"},
      {"a", R"([["Owls hunt, at night.", "Eulen jagen; nachts."], ["\"Stop,\" I said", "„Hält“"]])"},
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

TEST_CASE("a table that could be read in two ways gets a question") {
  const std::string sorted = R"({"translation": {"de": "Eule", "en": "owl"}})";
  CHECK_ERROR(Table("a", sorted), R"(("translation.de", "translation.en"). Which is the source?)");
  CHECK(Table("a", sorted, {{"en", ""}}).cells() == Sentences{"owl", "Eule"});
  const std::string titles = "title,content\nDog runs.,A dog ran all day.\n";
  CHECK_ERROR(Table("a", titles), R"(("title", "content"). Which is the source?)");
  CHECK(Table("a", titles, {{"content", ""}}).cells() == Sentences{"A dog ran all day.", "Dog runs."});
  CHECK(Table("a", "title,article\nDog.,A dog ran.").cells() == Sentences{"A dog ran.", "Dog."});
  const std::string unusual = "Frage,Antwort\nWer?,Ich.\n";
  CHECK_ERROR(Table("a", unusual), "a:1: does this row name the columns?");
  CHECK(Table("a", unusual, {.header = true}).cells() == Sentences{"Wer?", "Ich."});
}

TEST_CASE("a JSON list may have any size, and its faults have a place") {
  const std::string text(100'000, ',');
  const std::string row = R"({"src": "]}\"\\", "tgt": ")" + text + "\"}";
  std::string one_line = "[" + row;
  for (int i = 1; i < 180; ++i) one_line += ',' + row;
  REQUIRE(one_line.size() > max_line_bytes);
  const Table table("a.json", one_line + "]");
  CHECK(table.text.sources == Sentences(180, "]}\"\\"));
  CHECK((table.text.targets == Sentences(180, text)));

  const std::string start = "[\n{\"src\": \"a\",\n \"tgt\": \"b\"},\n";
  CHECK(Table("a", start + R"({"src": 1, "tgt": 2}])").text.lines == std::vector<std::int64_t>{2, 4});
  CHECK_ERROR(Table("a", start + "{\"src\": "), "a:4: the JSON list is not closed");
  CHECK_ERROR(Table("a", start + "{src}]"), "a:4: not valid JSON");
  CHECK_ERROR(Table("a", start + "]\nmore"), "a:5: text follows the end of the JSON list");
}

TEST_CASE("a cell may be a JSON list") {
  const support::TempDir dir;
  support::write_file(dir / "a", "{\"ref\": [\"x\", \"y\"], \"hyp\": \"h\"}\n{\"ref\": \"z\", \"hyp\": []}");
  TableReader reader(dir / "a", {{"ref", "hyp"}});
  CHECK(reader.next_lists() == std::vector{Sentences{"x", "y"}, Sentences{"h"}});
  CHECK(reader.next() == Sentences{"z", ""});
  CHECK_ERROR(TableReader(dir / "a", {{"ref"}}).next(), "a:1: has a list of 2 texts, where one is needed");
}

TEST_CASE("training leaves out a few malformed rows, and counts them") {
  const support::TempDir dir;
  const auto read = [&](int sound, int malformed) {
    std::string rows = "Bring a coat.\n";
    for (int i = 0; i < sound; ++i) rows += "It rains.\tEs regnet.\n";
    for (int i = 1; i < malformed; ++i) rows += "a\tb\tc\n";
    support::write_file(dir / "a.tsv", rows);
    std::string notes;
    std::int64_t pairs = 0;
    detail::RereadableCorpus({.table = dir / "a.tsv"}, {})
        .for_each_part([&](const ParallelText& part) { pairs += std::ssize(part.targets); },
                       [&](const std::string& note) { notes += note; });
    CHECK(pairs == sound);
    return notes;
  };
  support::check_holds(read(2, 1), "1 of 3 rows is malformed and left out");
  CHECK_ERROR(read_corpus({.table = dir / "a.tsv"}), "a.tsv:1: has 1 cell, but the table has 2");
  support::check_holds(read(4096, 41), "41 of 4137 rows are malformed");
  CHECK_ERROR(read(4096, 42), "too many to leave out");
  CHECK_ERROR(read(20, 11), "too many to leave out");
}

TEST_CASE("markup is refused by its name") {
  CHECK_ERROR(Table("a", "<?xml version=\"1.0\"?>\n<tmx version=\"1.4\">\n"), "a: is a TMX translation memory");
  CHECK(Table("a", "<b>Save</b>\t<b>Sichern</b>").cells() == Sentences{"<b>Save</b>", "<b>Sichern</b>"});
  const support::TempDir dir;
  support::write_file(dir / "a", "<srcset setid=\"x\">\n");
  CHECK_ERROR(read_parallel_text(dir / "a", dir / "a"), "a: is WMT's SGML");
}

TEST_CASE("quotes in pasted TSV are text, and a row of CSV may span lines") {
  CHECK(Table("a.tsv", "a\tb\n\"c\td\"\n\"e\"\t\"f\"\n\"g\th\"\ti").cells() ==
        Sentences{"a", "b", "\"c", "d\"", "\"e\"", "\"f\"", "g\th", "i"});
  const Table table("a.csv", "en,de\n\"one\r\n\r\ntwo\",x\n\n,\ny,z");
  CHECK(table.cells() == Sentences{"one\n\ntwo", "x", "y", "z"});
  CHECK(table.text.lines == std::vector<std::int64_t>{2, 7});
}

TEST_CASE("a row with nothing in it counts only in a table of one column") {
  CHECK(Table("a.csv", "text\r\nowls hunt\r\n\r\nrain\r\n", {{"text"}}).text.sources ==
        Sentences{"owls hunt", "", "rain"});
  const Table leading("a", "\t\nOwls hunt.\tx y.\n");
  CHECK(leading.cells() == Sentences{"Owls hunt.", "x y."});
  CHECK(leading.text.lines == std::vector<std::int64_t>{2});
  CHECK(Table("a", "a.\tb.\t\nc.\td.\te\n", {{"1", "3"}}).cells() == Sentences{"a.", "", "c.", "e"});
  CHECK(Table("a", "en\tde\tOwls hunt.\tEulen jagen.\n", {{"3"}}).text.sources == Sentences{"Owls hunt."});
}

TEST_CASE("a malformed table is refused with its line") {
  CHECK_ERROR(Table("a.tsv", "src\ttgt\nowls\t\"eulen\njagen\"\n", {{"src"}}), "a.tsv:3: has 1 cell");
  CHECK_ERROR(Table("a.csv", "owls hunt; they eat\nrain fell\n", {{"1"}}), "at the wrong character, pass --delimiter");
  CHECK_ERROR(Table("a.tsv", "a;b\n"), "at another character, pass --delimiter");
  CHECK_ERROR(Table("a.tsv", "Birds\na.\tb.\nc.\td.\n"), "a.tsv:1: has 1 cell, but the table has 2");
  CHECK_ERROR(Table("a.tsv", "a\tb\nc\td\te"), "a.tsv:2: has 3 cells, but the table has 2");
  CHECK_ERROR(Table("a.tsv", "a\tb\n\nc"), "a.tsv:3: has 1 cell, but the table has 2");
  CHECK_ERROR(Table("a.csv", "a,b\n\"c,d\ne,f"), "a.csv:2: the quote that opens cell 1 is not closed");
  CHECK_ERROR(Table("a.csv", "a,b\nc,\"d\" e"), "a.csv:2: text follows the quote that closes cell 2");
  CHECK_ERROR(Table("a.csv", "a" + std::string(100'000, ',')), "more than 16384 cells");
  const std::string first = "{\"src\": \"a\", \"de\": \"b\"}\n";
  CHECK_ERROR(Table("a", first + "{\"src\": \"c\"}"), "a:2: has no text under the key \"de\"");
  CHECK_ERROR(Table("a", first + "{\"en\": \"c\","), "a:2: not valid JSON");
  CHECK_ERROR(Table("a", first + "3"), "a:2: is number, not a JSON object");
  CHECK_ERROR(Table("a", first + R"({"src": "\u0000", "de": ""})"), "a:2: holds a NUL");
  CHECK_ERROR(Table("a", first + std::string(1000, '[')), "a:2: is nested too deeply");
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

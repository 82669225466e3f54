#include "maskattn/text/lines.hpp"

#include <doctest/doctest.h>
#include <sys/stat.h>

#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "maskattn/text/parallel_text.hpp"
#include "support/files.hpp"
#include "support/piped_stdin.hpp"
#include "support/saved_as.hpp"

using namespace maskattn;
using namespace std::string_view_literals;
using doctest::Contains;
using support::gzipped;
using support::utf16;

namespace {

using Lines = std::vector<std::string>;

Lines lines_of(std::string_view bytes, const std::string& encoding = "") {
  const support::TempDir dir;
  support::write_file(dir / "in.txt", bytes);
  return read_lines(dir / "in.txt", {encoding});
}

}  // namespace

TEST_CASE("blank lines are kept and the last line needs no ending") {
  CHECK(lines_of("owls hunt\n\n \nrain\n") == Lines{"owls hunt", "", " ", "rain"});
  CHECK(lines_of("a\nb") == Lines{"a", "b"});
  CHECK(lines_of("\n") == Lines{""});
  CHECK(lines_of("").empty());
}

TEST_CASE("every system's line ends are read and nothing else splits a line") {
  CHECK(lines_of("a\r\n\r\nb\r\n") == Lines{"a", "", "b"});
  CHECK(lines_of("a\r\r\nb\nc\r") == Lines{"a", "b", "c"});
  CHECK(lines_of("a\r\rb\r") == Lines{"a", "", "b"});
  CHECK(lines_of("a\rb\nc\u2028d\u0085e\ff\n") == Lines{"a\rb", "c\u2028d\u0085e\ff"});
}

TEST_CASE("byte-order marks are dropped") {
  CHECK(lines_of("\uFEFFa\n\uFEFFb\n") == Lines{"a", "b"});
  CHECK(lines_of("\uFEFF").empty());
}

TEST_CASE("UTF-16 with a mark is decoded") {
  for (const bool big_endian : {false, true}) {
    // U+010A holds the byte of a line feed.
    CHECK(lines_of(utf16(u"\uFEFFGröße\r\n\u010A €🦉", big_endian)) == Lines{"Größe", "\u010A €🦉"});
    const std::string owl = utf16(u"\uFEFFa\n🦉", big_endian);
    for (const std::size_t cut : {1U, 2U, 3U}) {
      CHECK_THROWS_WITH_AS(lines_of(owl.substr(0, owl.size() - cut)), Contains("in.txt:2: not UTF-16"), Error);
    }
  }
}

TEST_CASE("a named encoding is obeyed, unless there is a mark") {
  CHECK(lines_of("a\ngr\xFCn\n", "latin-1") == Lines{"a", "grün"});
  CHECK(lines_of("\xE4\n", "Latin_1") == Lines{"ä"});
  CHECK(lines_of("wei\xDF\x85\n\x84gro\xDF\x93 \x80", "windows-1252") == Lines{"weiß…", "„groß“ €"});
  CHECK(lines_of("\x93\xFA\x96\x7B\r\n", "shift_jis") == Lines{"日本"});
  CHECK(lines_of(utf16(u"a\ngrün", false), "utf-16le") == Lines{"a", "grün"});
  CHECK(lines_of(utf16(u"a\ngrün", false), "utf-16") == Lines{"a", "grün"});
  CHECK(lines_of("wei\xDF\x85", "windows-1252") == Lines{"weiß…"});  // which is valid UTF-8 too
  CHECK(lines_of("\uFEFFgrün", "latin-1") == Lines{"grün"});
  CHECK(lines_of(utf16(u"\uFEFFgrün", true), "latin-1") == Lines{"grün"});
  CHECK(lines_of("\xFF\xFE\0\0\xFC\0\0\0"sv) == Lines{"ü"});

  const std::string filler(70'000, '\n');
  CHECK(lines_of(filler + "\xFC", "latin-1").back() == "ü");
  CHECK(lines_of(filler.substr(0, 65'535) + "\x93\xFA", "shift_jis").back() == "日");  // across two reads
  CHECK_THROWS_WITH_AS(lines_of("a\n\xE4\n", "ascii"), Contains("in.txt:2: not ascii"), Error);
  CHECK_THROWS_WITH_AS(lines_of("", "klingon"), Contains("there is no encoding 'klingon'"), Error);
}

TEST_CASE("UTF-8 that is read in another encoding gets a note") {
  const support::TempDir dir;
  const auto notes = [&](std::string_view bytes) {
    support::write_file(dir / "in", bytes);
    int count = 0;
    read_lines(dir / "in", {.encoding = "latin-1", .on_note = [&](const std::string&) { ++count; }});
    return count;
  };
  CHECK(notes("grün" + std::string(70'000, '\n') + "grün") == 1);
  CHECK(notes("gr\xFCn") == 0);
  CHECK(notes("green") == 0);
  CHECK(notes("\uFEFFgrün") == 0);
}

TEST_CASE("a stray byte in UTF-8 is named, without advice to change the encoding") {
  const std::string stray = ": not UTF-8 (byte 0xE9), though other text in the file is";
  CHECK_THROWS_WITH_AS(lines_of("Fähre\nCaf\xE9\n"), Contains(("in.txt:2" + stray).c_str()), Error);
  CHECK_THROWS_WITH_AS(lines_of("Caf\xE9\nFähre\n"), Contains(("in.txt:1" + stray).c_str()), Error);
  CHECK_THROWS_WITH_AS(lines_of("ä" + std::string(70'000, '\n') + "\xE9"), Contains(stray.c_str()), Error);
}

TEST_CASE("accents are composed, and nothing else changes") {
  CHECK(lines_of("Gro\u0308\u00DFe cafe\u0301\n\u1112\u1161\u11AB\n\uFB01 \u00B2 \u2019") ==
        Lines{"Gr\u00F6\u00DFe caf\u00E9", "\uD55C", "\uFB01 \u00B2 \u2019"});
  std::string heap = "a";
  for (int i = 0; i < 300'000; ++i) heap += "\u0301\u0323";  // which would take minutes to put in order
  CHECK((lines_of("o\u0308" + heap + "u\u0308") == Lines{"\u00F6" + heap + "\u00FC"}));
}

TEST_CASE("gzip is unpacked, in any number of members") {
  CHECK(lines_of(gzipped("a\r\nb") + gzipped("") + gzipped("c\n") + std::string(9, '\0')) == Lines{"a", "bc"});
  CHECK(lines_of(gzipped(utf16(u"\uFEFFä\n", false))) == Lines{"ä"});
  CHECK(lines_of(gzipped(std::string(1U << 17U, '\n'))).size() == 1U << 17U);
  const std::string whole = gzipped("a\nb\n");
  for (std::size_t size = 2; size < whole.size(); ++size) {
    CHECK_THROWS_WITH_AS(lines_of(whole.substr(0, size)), Contains("the gzip data is cut short"), Error);
  }
  CHECK_THROWS_WITH_AS(lines_of(whole + "more"), Contains("in.txt:3: the gzip data is damaged"), Error);

  const support::PipedStdin input;
  LineReader reader("-");
  for (const char byte : whole) {
    reader.ready();
    input.send({&byte, 1});
  }
  CHECK(reader.next() == "a");
  CHECK(reader.next() == "b");
  CHECK_FALSE(reader.ready());
}

TEST_CASE("a line has a limit, but a file of CR-ended lines has none") {
  const std::string longest(max_line_bytes, 'x');
  CHECK_THROWS_WITH_AS(lines_of("a\n" + longest + "x\n"), Contains("in.txt:2: the line is longer than 16 MiB"), Error);
  CHECK((lines_of("a\r" + longest + "\rb\r") == Lines{"a", longest, "b"}));
}

TEST_CASE("lines may be longer than one read") {
  const std::string line(200'001, 'x');
  CHECK(lines_of(line + "\r\nb\n" + line) == Lines{line, "b", line});
  CHECK(lines_of(line + "\r" + line + "\r") == Lines{line, line});
}

TEST_CASE("what is not text is refused with its line and a remedy") {
  CHECK_THROWS_WITH_AS(lines_of("a\ngr\xFCn\n"), Contains("in.txt:2: not UTF-8 (byte 0xFC)"), Error);
  CHECK_THROWS_WITH_AS(lines_of("a\rb\r\xE4\r"), Contains("in.txt:3: not UTF-8"), Error);
  CHECK_THROWS_WITH_AS(lines_of("\xE4"), Contains("Latin-1, pass --encoding latin-1; if it is Windows-1252"), Error);
  CHECK_THROWS_WITH_AS(lines_of("a\nb\0c\n"sv), Contains("in.txt:2: a NUL byte"), Error);
  CHECK_THROWS_WITH_AS(lines_of(utf16(u"no mark\n", false)), Contains("in.txt:1: a NUL byte"), Error);
  CHECK_THROWS_WITH_AS(lines_of("\xFD\x37zXZ\0"sv), Contains("in.txt:1: xz data"), Error);
  for (const char* bad : {"\x80", "\xFF", "\xC0\xAF", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"}) {
    CHECK_THROWS_WITH_AS(lines_of(bad), Contains("in.txt:1: not UTF-8"), Error);
  }
  CHECK(lines_of("\u0800\uD7FF\uE000\U00010000\U0010FFFF").size() == 1);
}

TEST_CASE("a path that cannot be read is named") {
  const support::TempDir dir;
  CHECK_THROWS_WITH_AS(read_lines(dir / "absent"), Contains("absent: cannot open: No such file"), Error);
  CHECK_THROWS_WITH_AS(read_lines(dir.path()), Contains(": is a directory"), Error);
  CHECK_THROWS_WITH_AS(read_lines(""), Contains("path is empty"), Error);
}

TEST_CASE("a file is ready until its last line") {
  const support::TempDir dir;
  support::write_file(dir / "in", std::string(100'000, '\n') + "last");
  LineReader reader(dir / "in");
  while (reader.ready()) reader.next();
  CHECK(reader.line_number() == 100'001);
  CHECK_FALSE(reader.next());
}

TEST_CASE("a line on an open stdin is given at once") {
  support::PipedStdin input;
  LineReader reader("-");
  CHECK(reader.name() == "stdin");
  CHECK_FALSE(reader.ready());
  input.send("\n");
  CHECK(reader.next() == "");
  input.send("one\ntwo\nthr");
  CHECK(reader.next() == "one");
  CHECK(reader.ready());
  CHECK(reader.next() == "two");
  CHECK_FALSE(reader.ready());
  input.send("ee");
  input.finish();
  CHECK(reader.ready());
  CHECK(reader.next() == "three");
  CHECK_FALSE(reader.ready());
  CHECK_FALSE(reader.next());
}

TEST_CASE("UTF-16 may arrive a byte at a time") {
  const support::PipedStdin input;
  LineReader reader("-");
  for (const char byte : utf16(u"\uFEFFä🦉\r\n", false)) {
    CHECK_FALSE(reader.ready());
    input.send({&byte, 1});
  }
  CHECK(reader.next() == "ä🦉");
}

TEST_CASE("a named pipe is read once") {
  const support::TempDir dir;
  REQUIRE(::mkfifo((dir / "pipe").c_str(), S_IRUSR | S_IWUSR) == 0);
  std::thread writer([&] { support::write_file(dir / "pipe", "\uFEFFa\nb\n"); });
  CHECK(read_lines(dir / "pipe") == Lines{"a", "b"});
  writer.join();
}

TEST_CASE("parallel text pairs lines and refuses unequal counts") {
  const support::TempDir dir;
  support::write_file(dir / "en", "a\rb\nc\u2028d\n");
  support::write_file(dir / "de", "x\ny\n");
  const ParallelText text = read_parallel_text(dir / "en", dir / "de");
  CHECK(text.sources == Lines{"a\rb", "c\u2028d"});
  CHECK(text.targets == Lines{"x", "y"});
  CHECK(text.source_name == (dir / "en").string());
  CHECK(text.target_name == (dir / "de").string());

  support::write_file(dir / "de", "x\ny\n\n \n");
  CHECK(read_parallel_text(dir / "en", dir / "de").targets == text.targets);
  CHECK(read_parallel_text(dir / "de", dir / "en").sources == text.targets);
  CHECK(read_parallel_text(dir / "de", dir / "en").targets == text.sources);

  support::write_file(dir / "de", "x\n\ny\n");
  const std::string message =
      text.source_name + " has 2 lines but " + text.target_name + " has 3; each source line needs one target line";
  CHECK_THROWS_WITH_AS(read_parallel_text(dir / "en", dir / "de"), message.c_str(), Error);
  CHECK_THROWS_WITH_AS(read_parallel_text("-", "-"), Contains("stdin cannot hold both"), Error);
}

TEST_CASE("a blank line may hold any kind of space") {
  CHECK(is_blank(""));
  CHECK(is_blank(" \t\u00A0\u3000\u200B"));
  CHECK_FALSE(is_blank(" . "));
  CHECK_FALSE(is_blank("\xA0"));
}

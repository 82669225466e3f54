// What `maskattn score` makes of its flags and files.
#include <doctest/doctest.h>

#include "cli/shell.hpp"

using support::check_holds;
using support::Shell;

TEST_CASE("score's flags reach the metrics and their signatures") {
  const Shell shell;
  shell.write("zh", "渡轮每天早上七点出发。\n");
  check_holds(shell.run("maskattn score bleu zh --ref zh").out, "tok:zh|smooth:exp|version:maskattn = 100.00");
  check_holds(shell.run("maskattn score bleu zh --ref zh --tokenize 13a").out, "= 0.00");
  const std::string upper = "tr a-z A-Z <en | maskattn score ";
  check_holds(shell.run(upper + "bleu --ref en --lowercase --tokenize char").out,
              "case:lc|eff:no|tok:char|smooth:exp|version:maskattn = 100.00");
  check_holds(shell.run(upper + "chrf --ref en --lowercase").out, "= 100.00");

  shell.write("ours", "Die Büren mägen Öpfel. Rain fell.\n");
  shell.write("theirs", "Rain fell. Die Bären mögen Äpfel.\n");
  const std::string rouge = "maskattn score rouge ours --ref theirs ";
  check_holds(shell.run(rouge).out, "R-1 = 50.00 R-2 = 20.00 R-L = 33.33 R-Lsum = 50.00");
  check_holds(shell.run(rouge + "--ascii --no-split-sentences").out,
              "tok:ascii|stem:no|split:no|version:maskattn R-1 = 100.00");
  check_holds(shell.run(rouge + "--unicode --split-sentences").out, "tok:unicode|stem:no|split:yes");
}

TEST_CASE("score reads lists of references, and passes over blank lines at the end") {
  const Shell shell;
  shell.write("t.jsonl", R"({"hyp": "the boat goes at seven", "ref": ["a ferry", "the boat goes at seven"]}
{"hyp": "bring a coat", "ref": ["bring a coat"]})");
  const std::string table = "maskattn score bleu t.jsonl --ref t.jsonl --ref-column ref --column ";
  check_holds(shell.run(table + "hyp").out, "nrefs:2|case:mixed|eff:no|tok:13a|smooth:exp|version:maskattn = 100.00");
  shell.check_fails(table + "ref", 1, "t.jsonl:1: has a list of 2 texts");

  shell.write("longer", shell.read("de") + "\n\n");
  for (const std::string files : {"de --ref longer", "longer --ref de --against de", "longer --ref longer"}) {
    check_holds(shell.run("maskattn score rouge " + files).out, "R-1 = 100.00");
  }
  shell.write("ref.sgm", "<refset setid=\"x\">\n<seg id=\"1\">a</seg>\n</refset>\n");
  shell.check_fails("maskattn score bleu de --ref ref.sgm", 1, "ref.sgm: is WMT's SGML");
}

TEST_CASE("score does not take a second reference for the output in silence") {
  const Shell shell;
  const std::string two = "maskattn score bleu --ref en de";
  shell.check_fails(two + " <small.json", 2, "write --ref de");
  check_holds(shell.run("cat de | " + two).err, "write --ref de");
#if defined(__linux__)
  shell.check_fails("cat de | '" MASKATTN_PROGRAM "' score bleu --ref en de", 2, "write --ref de");
  CHECK(shell.run("cat en | while read line; do " + two + " || exit; done").status == 0);
#endif
  CHECK(shell.run("while read line; do " + two + " || exit; done <en").status == 0);
  CHECK(shell.run("maskattn score bleu de --ref en <en").status == 0);
}

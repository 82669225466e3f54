// Files as people have them, through each command.
#include <doctest/doctest.h>

#include "cli/shell.hpp"

using support::check_holds;
using support::Shell;

TEST_CASE("training gives the same model from a corpus in any form") {
  const Shell shell;
  const std::string rest = " --config small.json --steps 2 --out m --overwrite && cat m/model.safetensors";
  const support::Result clean = shell.run("maskattn train --src en --tgt de" + rest);
  REQUIRE(clean.status == 0);
  shell.write("decomposed", "eulen jagen ma\u0308use\rheute fiel regen\rein rotmilan fliegt u\u0308ber hu\u0308gel");
  shell.write("t.jsonl", R"({"de": "eulen jagen m\u00e4use", "en": "owls hunt mice"}
{"de": "heute fiel regen", "en": "rain fell today"}
{"de": "ein rotmilan fliegt über hügel", "en": "a red kite flies over hills"})");
  for (const std::string command :
       {"iconv -f utf-8 -t utf-16 de | gzip >'a b.gz'; maskattn train --src en --tgt 'a b.gz'",
        "maskattn train --src en --tgt decomposed",
        "iconv -f utf-8 -t latin1 de >l; maskattn train --src en --tgt l --encoding latin-1",
        "mkfifo p q; (cat de >p; cat en >q) & cat en | maskattn train --src - --tgt p --valid-src q --valid-tgt de",
        "paste en de | maskattn train --data -", "(paste en de; echo a short row) | maskattn train --data -",
        "(cat de; echo) >longer; maskattn train --src en --tgt longer",
        "(echo de,en; paste -d, de en) >t.csv; maskattn train --src t.csv --tgt t.csv --src-column 2",
        "maskattn train --data t.jsonl --src-column en --tgt-column de"}) {
    const support::Result result = shell.run("rm -r m/cache; " + command + rest);
    CHECK_MESSAGE((result.out == clean.out), command, '\n', result.err);
    CHECK(shell.run("ls m/cache | grep -c tmp").out == "0\n");
  }
  const std::string train = "maskattn train --out n ";
  check_holds(shell.run(train + "--src t.jsonl --tgt absent").err, "t.jsonl: is read as plain lines");
  shell.check_fails(train + "--data t.csv --src en", 2, "--data excludes --src");
  shell.check_fails(train + "--src en --tgt de --src-column 1", 2, "Give it as --data");
  shell.check_fails(train + "--src en --tgt de --encoding klingon", 2, "there is no encoding 'klingon'");
  shell.check_fails("cat l | " + train + "--src en --tgt -", 1,
                    "stdin:1: not UTF-8 (byte 0xE4). If the file is Latin-1");
}

TEST_CASE("generate and score read encodings and columns too") {
  const Shell shell;
  REQUIRE(shell.train("--steps 80").status == 0);
  REQUIRE(shell.run("(echo en,de; paste -d, en de) | iconv -f utf-8 -t latin1 >t.csv").status == 0);
  const std::string generate = "maskattn generate 'my model' t.csv --column en --encoding windows-1252";
  CHECK(shell.run(generate).out == shell.read("de"));
  check_holds(shell.run(generate + " | maskattn score chrf --ref t.csv --ref-column de --encoding latin-1").out, "100");
  check_holds(shell.run(generate + " --json | maskattn score chrf --ref de --column text").out, "100");
  check_holds(shell.run("maskattn score chrf de --ref t.csv --ref-column de --encoding latin-1").err,
              "de: looks like UTF-8");
  CHECK(shell.run("maskattn score pairs 'my model' --data t.csv --encoding latin-1").out ==
        shell.run("maskattn score pairs 'my model' --src en --tgt de").out);

  shell.write("marked", "\uFEFFeulen jagen ma\u0308use\r\nheute fiel regen\r\nein rotmilan fliegt über hügel");
  CHECK(shell.run("maskattn score bleu --ref marked de").out == shell.run("maskattn score bleu --ref de de").out);

  shell.write("bad", "owls hunt mice\n\xFF\n");
  const support::Result cut = shell.run("maskattn generate 'my model' bad");
  CHECK(cut.status == 1);
  CHECK(cut.out == "eulen jagen mäuse\n");
  check_holds(cut.err, "bad:2: not UTF-8");
}

TEST_CASE("a model above the limits is refused before it is made") {
  const Shell shell;
  const std::string train = "maskattn train --src en --tgt de --out m ";
  shell.check_fails(train + "--set dim=65536 --set layers=100", 2, "billion weights; the limit is 20 billion");
  shell.check_fails(train + "--set dim=1024 --set max_positions=1000000", 2, "make a table of 1024000000 numbers");
  shell.check_fails(train + "--stack " + std::string(2000, '+') + "san", 2, "above the limit of 1024");
  REQUIRE(shell.train("--steps 1").status == 0);
  REQUIRE(shell.run(R"(sed 's/"dim": 32/"dim": 16000/' my*/config.json >c && mv c my*/config.json)").status == 0);
  shell.check_fails("maskattn generate 'my model' en", 1, "config.json: describes a model of about");
  shell.check_fails(train + "--init 'my model'", 1, "config.json: describes a model of about");
}

// What the program does to keep a user's text whole, and what it tells them.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/shell.hpp"

namespace documents {

using support::check_holds;
using support::lines_of;
using support::Result;

struct Shell : support::Shell {
  void write_sentences() const {
    write("en", "Owls hunt mice.\nRain fell today.\nA red kite flies.\n");
    write("de", "Eulen jagen Mäuse.\nHeute fiel Regen.\nEin Rotmilan fliegt.\n");
  }

  nlohmann::json config() const { return nlohmann::json::parse(read("my model/config.json")); }
};

TEST_CASE("a model that learned sentences translates paragraphs, and records that") {
  const Shell shell;
  shell.write_sentences();
  REQUIRE(shell.train("--steps 100").status == 0);
  CHECK(shell.config().at("split") == "sentences");
  shell.write("page", "  <p>Rain fell today. Owls hunt mice.</p> 😀\n\n- A red kite flies.\n");
  const Result result = shell.run("maskattn generate 'my model' page");
  CHECK(result.out == "  <p>Heute fiel Regen. Eulen jagen Mäuse.</p> 😀\n\n- Ein Rotmilan fliegt.\n");
  CHECK((result.status == 0 && result.err.empty()));
  const Result whole = shell.run("echo Rain fell today. Owls hunt mice. | maskattn generate 'my model' --no-split");
  CHECK(std::ranges::count(whole.out, '.') == 1);
}

TEST_CASE("a model from before that record is split on request, and the program says so") {
  const Shell shell;
  std::filesystem::copy(support::test_file("cli/format-1"), shell / "old");
  check_holds(shell.run("echo Owls hunt mice. Rain fell today. | maskattn generate old").err, "pass --split");
  CHECK(shell.run(R"(printf 'owls hunt mice\train fell today' | maskattn generate old --split)").out ==
        "eulen jagen mäuse\theute fiel regen\n");
}

TEST_CASE("an output far longer than its source comes whole") {
  const Shell shell;
  shell.write("en", "GDPR\nFAQ\n");
  shell.write("de",
              "General Data Protection Regulation of the European Union , which sets the rules for how firms may "
              "keep and use data about people\nFrequently asked questions\n");
  REQUIRE(shell.train("--steps 200 --set max_positions=200").status == 0);
  CHECK(shell.config().at("split") == "never");
  CHECK(shell.run("maskattn generate 'my model' en").out == shell.read("de"));
}

TEST_CASE("a line that is too long is reported, the others are answered, and cuts are counted") {
  const Shell shell;
  REQUIRE(shell.train("--steps 80").status == 0);
  std::string words;
  for (int i = 0; i < 100; ++i) words += "rain ";
  shell.write("long", "owls hunt mice\n" + words + "\nrain fell today\n" + words);
  const Result refused = shell.run("maskattn generate 'my model' long");
  CHECK((refused.status == 1 && refused.out == "eulen jagen mäuse\n\nheute fiel regen\n\n"));
  for (const char* part : {"long:2: it has ", "long:4: it has ", "2 of 4 lines", "--truncate"})
    check_holds(refused.err, part);
  check_holds(shell.run("maskattn generate 'my model' long --json").out, R"("error":"it has )");

  const Result cut = shell.run("maskattn generate 'my model' long --truncate");
  CHECK((cut.status == 0 && !lines_of(cut.out).at(1).empty()));
  check_holds(cut.err, "long: 2 of 4 lines (lines 2, 4) had a source cut");
}

TEST_CASE("-o writes a file, but never over an input or before there is output") {
  const Shell shell;
  REQUIRE(shell.train("--steps 80").status == 0);
  const Result result = shell.run("maskattn generate 'my model' en -o out");
  CHECK((result.out.empty() && shell.read("out") == shell.read("de")));
  check_holds(result.err, "wrote 3 lines to out");
  shell.check_fails("maskattn generate 'my model' en -o ./en", 2, "is an input");
  shell.check_fails("maskattn generate 'my model' -o en <en", 2, "is an input");
  shell.check_fails("maskattn generate 'my model' en -o absent/out", 1, "absent/out: cannot write: No such file");
  shell.check_fails(R"(printf 'm\344use' | maskattn generate 'my model' -o out)", 1, "stdin:1");
  CHECK(shell.read("out") == shell.read("de"));
}

TEST_CASE("training stops rather than leave out many long pairs, and each way on works") {
  const Shell shell;
  std::string words;
  for (int i = 0; i < 70; ++i) words += "rain ";
  shell.write("en", "owls hunt mice\n" + words + "\nrain fell today\n");
  const Result stopped = shell.train("--steps 1");
  CHECK(stopped.status == 1);
  check_holds(stopped.err, "en:2: a pair has a side of more than max_positions = 50 tokens (1 of 3 in all)");
  const std::size_t advice = stopped.err.find("max_positions=");
  const std::string enough = stopped.err.substr(advice, stopped.err.find(' ', advice) - advice);
  check_holds(shell.train("--steps 1 --set " + enough).err, "3 pairs");
  check_holds(shell.train("--steps 1 --overwrite --truncate").err, "3 pairs");
  check_holds(shell.train("--steps 1 --overwrite --set max_left_out=1").err, "2 pairs");
}

TEST_CASE("training notes shifted and shared pairs, scores its outputs, and says what may be deleted") {
  const Shell shell;
  const Result result = shell.train("--steps 80 --valid-src en --valid-tgt de --valid-metric chrf");
  for (const char* part : {"en:1: is also in the training data (3 of 3 in all)", "chrF 100.00",
                           "you may delete my model/state.safetensors", "you may delete my model/cache"}) {
    check_holds(result.err, part);
  }
  check_holds(shell.read("my model/log.jsonl"), R"("validation_chrf":100)");
  CHECK(shell.run("rm -r 'my model/cache' 'my model/state.safetensors'; maskattn generate 'my model' en").out ==
        shell.read("de"));
  check_holds(shell.train("--overwrite --valid-metric bleu").err, "valid_metric needs validation data");

  shell.write("en",
              "A dog runs.\nIt rains.\nThe ferry leaves at seven in the morning from the north harbour.\nYes.\n"
              "Bring a warm coat, good boots and something to drink.\nNo.\n");
  shell.write("de",
              "Ein Hund rennt.\nDie Fähre legt um sieben Uhr morgens im Nordhafen ab.\nJa.\n"
              "Bring einen warmen Mantel, gute Stiefel und etwas zu trinken mit.\nNein.\nDanke.\n");
  const Result shifted = shell.train("--steps 1 --overwrite");
  check_holds(shifted.err, "out of step from about pair 2");
  check_holds(shifted.err, "1 line further down");
}

TEST_CASE("a wrong command, flag or setting gets a suggestion") {
  const Shell shell;
  shell.check_fails("maskattn genrate m", 2, "no subcommand 'genrate'. Did you mean generate?");
  shell.check_fails("maskattn translate m", 2, "Did you mean generate?");
  shell.check_fails("maskattn bleu --ref de", 2, "Did you mean score bleu?");
  shell.check_fails("maskattn score blue --ref de", 2, "Did you mean bleu?");
  shell.check_fails("maskattn generate m --baem 3", 2, "no flag --baem. Did you mean --beam?");
  shell.check_fails("maskattn generate m --max_length=3", 2, "Did you mean --max-length?");
  shell.check_fails("maskattn train --ot m", 2, "Did you mean --out?");
  shell.check_fails("maskattn train --out m --ffn-dim 8", 2, "Did you mean --set ffn_dim=VALUE?");
  shell.check_fails("maskattn train --src en --tgt de --out m --set droput=0", 2, "Did you mean dropout?");
}

TEST_CASE("each help leads with an example, fits the terminal, and keeps the settings for --help-all") {
  const Shell shell;
  for (const std::string command :
       {"", "demo", "train", "generate", "score", "score bleu", "score chrf", "score rouge", "score brackets",
        "score pairs", "score perplexity", "score locality", "inspect", "experiment", "export"}) {
    for (const std::size_t columns : {60, 80}) {
      const Result help = shell.run("export COLUMNS=" + std::to_string(columns) + "; maskattn " + command + " --help");
      CHECK((help.status == 0 && help.out.starts_with("Example:\n  maskattn " + command)));
      CHECK(help.out.find("  beam=") == std::string::npos);
      for (const std::string& line : lines_of(help.out)) CHECK_MESSAGE(line.size() <= columns, line);
    }
  }
  const std::string all = shell.run("export COLUMNS=80; maskattn train --help-all").out;
  check_holds(all, "  beam=5");
  for (const std::string& line : lines_of(all)) CHECK_MESSAGE(line.size() <= 80, line);
}

}  // namespace documents

// The program on Hugging Face folders.
#include <nlohmann/json.hpp>

#include "cli/shell.hpp"

using support::check_holds;
using support::Result;
using support::Shell;

namespace {

const std::string tiny_t5 = "'" + support::test_file("pipeline/pretrained/t5") + "' ";
const std::string tiny_marian = "'" + support::test_file("pipeline/pretrained/marian") + "' ";

}  // namespace

TEST_CASE("a prefix is T5's task, and the start of any other model's output") {
  const Shell shell;
  const auto output = [&](const std::string& text, const std::string& flags) {
    const Result result = shell.run("echo " + text + " | maskattn generate --json " + flags);
    REQUIRE_MESSAGE(result.status == 0, result.err);
    return result.out;
  };
  CHECK(output("ferry", tiny_t5 + "--prefix The") == output("The ferry", tiny_t5));
  CHECK(output("ferry", tiny_t5 + "--task short") == output("The ferry", tiny_t5 + "--beam 2 --max-length 6"));
  CHECK(output("ferry", tiny_t5 + "--require Hafen") == output("ferry", tiny_t5 + "--require Hafen --beam 4"));
  check_holds(output("ferry", tiny_t5 + "--output-prefix Hafen"), R"("text":"Hafen)");
  check_holds(output("ferry", tiny_marian + "--prefix Hafen"), R"("text":"Hafen)");

  shell.check_fails("maskattn generate --task long " + tiny_t5, 2, "no task 'long'; it has short");
  shell.check_fails("maskattn generate --prefix a --task short " + tiny_t5, 2, "would replace the source prefix");
  shell.check_fails("HF_HUB_CACHE=. maskattn generate someone/model", 1, "hf download someone/model");
  shell.check_fails("HF_HUB_CACHE=. maskattn generate t5-small", 1, "a hub name with its owner");
}

TEST_CASE("DMAN is grafted onto T5 and trained alone, and the result keeps its source prefix") {
  const Shell shell;
  const Result run = shell.run(
      "maskattn train --src en --tgt de --out tuned --stack dman,san,ffn --freeze --steps 4"
      " --source-prefix The --init " +
      tiny_t5);
  REQUIRE_MESSAGE(run.status == 0, run.err);
  check_holds(run.err, "the stacks are now +dman,t5,ffn and +dman,t5,cross,ffn");
  check_holds(shell.run("maskattn train --src en --tgt de --out tuned --resume --steps 5").err, "of them not frozen");

  const std::string kept = shell.run("echo ferry | maskattn generate tuned --json").out;
  CHECK_FALSE(nlohmann::json::parse(kept).at("ids").empty());
  CHECK(kept == shell.run("echo The ferry | maskattn generate tuned --json --set source_prefix=").out);
}

TEST_CASE("fine-tuning follows the settings that were given, and warns of what will go wrong") {
  const Shell shell;
  shell.write("de", "eulen\n\xE9\x9B\xA8\nrot\n");
  shell.write("chosen.json", R"({"rate": 2e-5, "min_length": 30})");
  const std::string train = "maskattn train --src en --tgt de --steps 1 --stack dman,san,ffn --init " + tiny_t5;
  const auto saved = [&](const char* file, const char* key) {
    return nlohmann::json::parse(shell.read(file)).at(key).get<double>();
  };

  const Result run = shell.run(train + "--out a --freeze --config chosen.json");
  check_holds(run.err, "de:2: has characters that the vocabulary lacks");
  check_holds(run.err, "setting min_length is 30, so outputs will be longer than most targets");
  CHECK(saved("a/config.json", "rate") == 2e-5);
  CHECK(shell.run("maskattn generate a en --max-length 5").status == 0);

  REQUIRE(shell.run(train + "--out b --preset headline").status == 0);
  CHECK(saved("b/config.json", "no_repeat") == 3);
  shell.check_fails(train + "--out c --freeze --cross ccan", 1, "setting freeze trains the grafts alone");
}

TEST_CASE("fine-tuning takes a task and keeps the others, fits its lengths, and learns new characters") {
  const Shell shell;
  shell.write("de", "Öl 雨\n1½\nÖl<雨\n");
  shell.write("edit", R"(s/"task_specific_params": {/&"long": {"prefix": "A ", "min_length": 30},/)");
  const Result run = shell.run("cp -r " + tiny_t5 +
                               "base && sed -i.old -f edit base/config.json && maskattn train --src en --tgt de "
                               "--init base --task long --out tuned --steps 300 --set rate=0.01 --set dropout=0 "
                               "--set attention_dropout=0 --set inner_dropout=0");
  REQUIRE_MESSAGE(run.status == 0, run.err);
  check_holds(run.err, "characters that the vocabulary lacks");
  check_holds(run.err, "setting min_length falls from 29");
  REQUIRE(shell.run("maskattn export tuned --out exported").status == 0);
  for (const std::string model : {"tuned", "tuned --task long", "exported --task long"}) {
    CHECK(shell.run("maskattn generate " + model + " en").out == shell.read("de"));
  }
  CHECK(shell.run("maskattn generate tuned en --task short").status == 0);
  CHECK(shell.run("maskattn train --src en --tgt de --out tuned --resume --steps 301").status == 0);
  check_holds(shell.read("tuned/config.json"), R"("short": {)");
  shell.check_fails("maskattn train --src en --tgt de --out m --task lang --init base", 2, "it has long, short");
  check_holds(shell.run("maskattn generate base en").err, "no task is given. Choose one with --task: long, short");
}

TEST_CASE("a graft keeps the saved cross-attention, and a change to the saved model is noted") {
  const Shell shell;
  const auto scores = [&](const std::string& model) {
    return shell.run("maskattn score pairs --src en --tgt de " + model).out;
  };
  const auto start = [&](const std::string& flags) {
    const Result run =
        shell.run("rm -rf new; maskattn train --src en --tgt de --out new --steps 1 --set rate=0 " + flags);
    REQUIRE_MESSAGE(run.status == 0, run.err);
    return run.err;
  };
  REQUIRE(shell.train("--cross ccan --steps 5 --set no_repeat=2").status == 0);
  check_holds(start("--init 'my model' --stack dman,dman,san,ffn"), "and +dman,dman,san,cross:ccan,ffn");
  CHECK(scores("new") == scores("'my model'"));
  CHECK(nlohmann::json::parse(shell.read("new/config.json")).at("no_repeat") == 2);

  const std::string second = start("--decoder-stack san,cross,ccan,ffn --init " + tiny_t5);
  check_holds(second, "t5,cross,+cross:ccan,ffn");
  CHECK(second.find("changes from") == std::string::npos);
  CHECK(scores("new") == scores(tiny_t5));

  check_holds(start("--set stack=dman,san,ffn --init " + tiny_t5), "+dman,t5,ffn and +dman,t5,cross,ffn");
  check_holds(start("--set activation=gelu --init " + tiny_t5), R"(activation changes from "relu" to "gelu")");

  const std::string train = "maskattn train --src en --tgt de --out runs/a ";
  shell.check_fails(train + "--objective cmlm --init " + tiny_t5, 2, "a pretrained model cannot start");
  shell.check_fails(train + "--freeze", 1, "setting freeze needs an init");
  shell.check_fails(train + "--resume", 1, "runs/a: no such folder, so there is no checkpoint");
  shell.check_fails("maskattn generate new/config.json", 1, "new/config.json: is a file");
}

TEST_CASE("a model that was fine-tuned from an adapter is exported with its scores, but a graft is not") {
  const Shell shell;
  const std::string bart = "'" + support::test_file("pipeline/pretrained/bart") + "' ";
  const std::string adapter = "'" + support::test_file("pipeline/pretrained/bart-lora") + "'/* ";
  const std::string train = "maskattn train --src en --tgt de --steps 2 --init base ";
  const Result run = shell.run("cp -r " + bart + "base && cp " + adapter + "base && " + train +
                               "--out tuned && maskattn export tuned --out exported");
  REQUIRE_MESSAGE(run.status == 0, run.err);
  const std::string scores = shell.run("maskattn score pairs --src en --tgt de tuned").out;
  CHECK(support::lines_of(scores).size() == 3);
  CHECK(shell.run("maskattn score pairs --src en --tgt de exported").out == scores);

  shell.check_fails("maskattn export tuned --out base", 1, "base: already holds");
  shell.check_fails("maskattn export tuned --out new --set length_penalty=gnmt", 1, "length_penalty is gnmt");
  REQUIRE(shell.run(train + "--out grafted --stack dman,san,ffn").status == 0);
  shell.check_fails("maskattn export grafted --out new", 1, "setting stack is \"+dman,san,ffn\"");
}

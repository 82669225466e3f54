// `maskattn experiment`.
#include <nlohmann/json.hpp>

#include "cli/child.hpp"

using nlohmann::json;
using support::check_holds;
using support::Result;
using support::Shell;

namespace {

const std::string experiment_flags =
    " experiment --src en --tgt de --valid-src en --valid-tgt de --config small.json --out x ";
const std::string experiment = "maskattn" + experiment_flags;

}  // namespace

TEST_CASE("an experiment's runs are those of train, its scores those of score, and it does only what is left") {
  const Shell shell;
  shell.write("plan.json", R"({"plain | wide": {"stack": "san,ffn", "ffn_dim": 64, "seeds": 2.0}})");
  const std::string command = experiment + "--steps 12 --seed 5 --metric chrf --plan plan.json 'c5 name=man' ";
  const Result first = shell.run(command + "--json");
  REQUIRE_MESSAGE(first.status == 0, first.err);
  const json rows = json::parse(first.out)["variants"];

  REQUIRE(shell.train("--steps 12 --seed 6 --stack san,ffn --set ffn_dim=64").status == 0);
  CHECK(shell.read("x/plain-wide-seed6/model.safetensors") == shell.read("my model/model.safetensors"));
  const Result score = shell.run("maskattn generate 'my model' en | maskattn score chrf --ref de --json");
  CHECK(rows[0]["scores"][1].get<double>() == doctest::Approx(json::parse(score.out)["score"].get<double>()));
  CHECK(rows[1]["difference"]["value"].get<double>() == rows[1]["mean"].get<double>() - rows[0]["mean"].get<double>());

  const Result again = shell.run("rm x/*/*.safetensors && " + command + "--json");
  CHECK(again.out == first.out);
  CHECK(again.err.empty());
  const Result more = shell.run(command + "'epochs=2 cross=ccan'");
  CHECK(more.err.starts_with("== epochs=2 cross=ccan, seed 5\n"));
  check_holds(more.err, " 2 steps");
  check_holds(more.out, "| plain \\| wide       |");
  check_holds(more.out, "On the 3 sentences of de");
}

TEST_CASE("an experiment says how it computed BLEU") {
  check_holds(Shell().run(experiment + "--steps 1 c5 --lowercase").err,
              "scored as BLEU|nrefs:1|case:lc|eff:no|tok:13a");
}

TEST_CASE("an experiment says if its runs were computed in different precisions") {
  const Shell shell;
  const std::string command = experiment + "--steps 2 c5 ";
  CHECK(shell.run(command + "--seeds 2").err.find("different precisions") == std::string::npos);
  check_holds(shell.run(command + "--seeds 3 --precision bf16").err, "x/c5-seed3 in bf16; x/c5-seed1 in fp32");
}

TEST_CASE("an experiment decodes finished models again without training, and knows them and its init by content") {
  const Shell shell;
  REQUIRE(shell.train("--steps 2").status == 0);
  const std::string command = experiment + "--steps 3 --seeds 2 --init 'my model' rate=0.01 ";
  const Result shared = shell.run(command + "'batch_size=1 rate=0.01' --json");
  REQUIRE_MESSAGE(shared.status == 0, shared.err);
  CHECK(json::parse(shared.out)["variants"][1]["difference"]["margin"] == 0);
  CHECK(shell.run("ls x").out == "cache\nrate-0.01-seed1\nrate-0.01-seed2\n");

  check_holds(shell.run(command + "--set max_length=2 --report").err, "seed1: is trained, but has not decoded");
  const Result again = shell.run("rm x/*/state.safetensors && " + command + "--set max_length=2");
  CHECK(again.status == 0);
  check_holds(again.err, "en: the length limit ended the output of lines 1, 2, 3");

  shell.check_fails("cp x/*1/model.safetensors x/*2 && " + command + "--set beam=2", 1,
                    "seed2: its weights have been changed");
  shell.check_fails("sed -i '1s/^/x/' x/*1/output* && " + command, 1, "has been changed since it was written");
  shell.check_fails("sed -i 1d x/*1/output* && " + command, 1, "has 2 lines, but the test set has 3");
  REQUIRE(shell.train("--steps 3 --overwrite").status == 0);
  shell.check_fails(command, 1, "seed1: was trained with other initial weights");
}

TEST_CASE("an experiment goes on past a run that fails, takes pipes, and stops on a signal") {
  const Shell shell;
  const Result result = shell.run(
      "cat en | maskattn experiment --src - --tgt de --test-src en --test-tgt de --config small.json --steps 2 --out y"
      " vocabulary=5 c1 c2 --json");
  CHECK(result.status == 1);
  check_holds(result.err, "1 run failed: vocabulary=5, seed 1: vocabulary: a size of 5 is too small");
  const json rows = json::parse(result.out)["variants"];
  CHECK((rows[0]["mean"].is_null() && rows[1]["scores"].size() == 1 && rows[2]["scores"].size() == 1));

  support::Child child(shell,
                       "'" MASKATTN_PROGRAM "'" + experiment_flags + "--steps 100000 --log-every 1 c5 c1 >table");
  child.wait_for("step 2/");
  CHECK(child.end(SIGINT) == 128 + SIGINT);
  check_holds(shell.read("table"), "0 of 1");
  CHECK(std::filesystem::exists(shell / "x/c5-seed1/state.safetensors"));
  CHECK(!std::filesystem::exists(shell / "x/c1-seed1"));
}

TEST_CASE("an experiment's faults are named before it trains") {
  const Shell shell;
  shell.check_fails(experiment, 2, "give the variants");
  shell.check_fails(experiment + "c5 dmn,ffn", 2, "variant 'dmn,ffn': stack: there is no sublayer 'dmn'");
  shell.check_fails(experiment + "'san, ffn'", 2, "gives stack twice");
  shell.check_fails(experiment + "'c5 width=3'", 2, "there is no setting \"width\"");
  shell.check_fails(experiment + "'c5 seeds=two'", 2, "seeds is 'two'");
  shell.check_fails(experiment + "c5 C5", 2, "would share its folders");
  shell.check_fails(experiment + "c5 --objective lm", 2, "a language model has no output");
  shell.check_fails(experiment + "c5 --tokenize mecab", 2, "intl");
  shell.check_fails(experiment + "c5 --metric chrf --tokenize none", 2, "--tokenize is for BLEU");
  shell.check_fails(experiment + "--plan small.json", 1, "small.json: variant 'layers' is 1, but must be an object");
  shell.check_fails("maskattn experiment --src en --tgt de --out x c5", 2, "give --valid-src or --test-src");
  shell.check_fails(experiment + "'steps=2 epochs=1'", 2, "give steps or epochs, not both");
  shell.check_fails(experiment + "c5 --report", 1, "x: there is no such folder");
  shell.write("twice.json", R"({"a": {"stack": "c5"}, "b": {"stack": "c5"}, "a": {"stack": "c1"}})");
  shell.check_fails(experiment + "--plan twice.json", 1, "twice.json: has the key \"a\" twice");
  REQUIRE(std::filesystem::create_directory(shell / "x"));

  const Result plan =
      shell.run(experiment + "--report --json --plan '" + support::test_file("../examples/plans/ablations.json") + "'");
  CHECK(json::parse(plan.out)["variants"].size() == 12);
  CHECK(std::filesystem::is_empty(shell / "x"));
}

// Training and translating with the program, and its errors.
#include <algorithm>
#include <array>
#include <maskattn/backend/build_info.hpp>
#include <maskattn/backend/cpu/scope.hpp>
#include <maskattn/core/attributes.hpp>
#include <nlohmann/json.hpp>

#include "cli/shell.hpp"
#include "support/damage.hpp"

using nlohmann::json;
using support::check_holds;
using support::lines_of;
using support::Result;
using support::Shell;

TEST_CASE("train, generate and score, from raw text") {
  const Shell shell;
  const Result trained = shell.train("--valid-src en --valid-tgt de --steps 80 --log-every 20 --threads 2");
  REQUIRE(trained.status == 0);
  CHECK(trained.out.empty());
  check_holds(trained.err, "step 80/80");
  CHECK(trained.err.find_first_of("\r\033") == std::string::npos);

  const auto log = lines_of(shell.read("my model/log.jsonl"));
  REQUIRE(log.size() == 4);
  const json last = json::parse(log.back());
  CHECK(last.at("step").get<int>() == 80);
  CHECK(last.at("tokens_per_second").get<double>() > 0);
  CHECK(last.at("loss").get<double>() < json::parse(log.front()).at("loss").get<double>());
  CHECK(last.at("validation_loss").get<double>() < 0.5);

  CHECK(shell.run("maskattn generate 'my model' en").out == shell.read("de"));
  CHECK(shell.run("maskattn generate 'my model' --beam 1 --batch-size 1 <en").out == shell.read("de"));
  const json score =
      json::parse(shell.run("maskattn generate 'my model' en | maskattn score bleu --ref de --json").out);
  CHECK(score.at("score").get<double>() == doctest::Approx(100));
  check_holds(score.at("signature"), "tok:13a");
  const json first = json::parse(lines_of(shell.run("maskattn generate 'my model' en --json").out).at(0));
  CHECK(first.at("text").get<std::string>() == "eulen jagen mäuse");
}

TEST_CASE("a model trains in bf16 and generates in each precision, or the program says that it cannot") {
  const Shell shell;
  const auto check_note = [](const Result& result, maskattn::Precision precision) {
    CHECK(result.status == 0);
    CHECK((result.err.find("computing in fp32") == std::string::npos) == maskattn::CpuScope::supports(precision));
  };
  check_note(shell.train("--steps 80 --precision bf16"), maskattn::Precision::bf16);
  const std::string exact = shell.run("maskattn generate 'my model' en --json").out;
  for (const auto precision : {maskattn::Precision::bf16, maskattn::Precision::int8}) {
    const std::string command =
        "maskattn generate 'my model' en --precision " + std::string(maskattn::detail::name_of(precision));
    CHECK(shell.run(command).out == shell.read("de"));
    const Result scored = shell.run(command + " --json");
    check_note(scored, precision);
    CHECK((scored.out != exact) == maskattn::CpuScope::supports(precision));
    CHECK(shell.run(command + " --json --batch-size 1 --threads 1").out == scored.out);
  }
}

TEST_CASE("generate gives one line for each line") {
  const Shell shell;
  REQUIRE(shell.train("--steps 80").status == 0);
  CHECK(shell.run(R"(printf 'owls hunt mice\r\n\r\n \r\nrain fell today' | maskattn generate 'my model')").out ==
        "eulen jagen mäuse\n\n\nheute fiel regen\n");

  // The writer keeps stdin open until it has read the answer.
  CHECK(shell
            .run("mkfifo answer; { echo owls hunt mice; timeout 60 head -n 1 answer >seen; true; } |"
                 " maskattn generate 'my model' >answer; cat seen")
            .out == "eulen jagen mäuse\n");
  shell.check_fails("maskattn generate 'my model' en >/dev/full", 1, "stdout: cannot write");
  shell.check_fails("maskattn generate 'my model' --beam 0", 2, "beam is 0");
}

TEST_CASE("every setting is listed, can be set, and is saved") {
  const Shell shell;
  REQUIRE(
      shell
          .train(
              "--preset small --set accumulate=1 --set dim=16 --set norm=post --stack sman:3,ffn --epochs 2 --seed 7")
          .status == 0);
  const json config = json::parse(shell.read("my model/config.json"));
  const json expected{{"dim", 16}, {"ffn_dim", 32}, {"norm", "post"},        {"rate", 7e-3},
                      {"seed", 7}, {"steps", 0},    {"stack", "sman:3,ffn"}, {"decoder_stack", "sman:3,cross,ffn"}};
  for (const auto& item : expected.items()) CHECK(config.at(item.key()).dump() == item.value().dump());
  const std::string help = shell.run("maskattn train --help-all").out;
  for (const auto& item : config.items()) {
    if (item.key() != "format_version" && item.key() != "kind") check_holds(help, "  " + item.key() + "=");
  }

  REQUIRE(shell.run("maskattn train --src en --tgt de --out again --config 'my model/config.json'").status == 0);
  CHECK((shell.read("again/model.safetensors") == shell.read("my model/model.safetensors")));
  REQUIRE(shell.train("--steps 3 --resume --set dim=16").status == 0);
  CHECK(json::parse(lines_of(shell.read("my model/log.jsonl")).back()).at("step").get<int>() == 3);
  CHECK(shell.run("maskattn train --src en --tgt de --out tuned --init again --steps 1").status == 0);
}

TEST_CASE("each kind of stack trains, is saved, and translates") {
  const std::vector<std::array<std::string, 3>> cases{
      {"c1", "ffn,san,ffn", "ffn,san,cross,ffn"},
      {"sman:half,sman:root,ffn", "sman:half,sman:root,ffn", "sman:half,sman:root,cross,ffn"},
      {"gaussian:fixed,gaussian:layer,ffn", "gaussian:fixed,gaussian:layer,ffn", "san,san,cross,ffn"},
      {"gaussian@1/san,ffn --set layers=2", "gaussian@1/san,ffn", "san,cross,ffn"}};
  for (const auto& each : cases) {
    const std::string flags = "--stack " + each[0];
    CAPTURE(flags);
    const Shell shell;
    REQUIRE(shell.train(flags + " --steps 80").status == 0);
    const json config = json::parse(shell.read("my model/config.json"));
    CHECK(config.at("stack").get<std::string>() == each[1]);
    CHECK(config.at("decoder_stack").get<std::string>() == each[2]);
    CHECK(shell.run("maskattn generate 'my model' en").out == shell.read("de"));
    CHECK(shell.train(flags + " --steps 81 --resume").status == 0);
  }
}

TEST_CASE("a folder of format 1 loads, translates and resumes") {
  const Shell shell;
  std::filesystem::copy(support::test_file("cli/format-1"), shell / "old");
  const json first = json::parse(lines_of(shell.run("maskattn generate old en --json").out).at(0));
  CHECK(first.at("text").get<std::string>() == "eulen jagen mäuse");
  CHECK(first.at("log_probability").get<double>() == doctest::Approx(-0.35884).epsilon(1e-4));
  const Result resumed = shell.run("maskattn train --src en --tgt de --out old --resume --steps 201");
  REQUIRE(resumed.status == 0);
  CHECK(json::parse(shell.read("old/log.jsonl")).at("loss").get<double>() == doctest::Approx(0.88480).epsilon(1e-4));
  const json config = json::parse(shell.read("old/config.json"));
  CHECK((config.at("warmup") == 10 && config.at("keep") == "average"));
}

TEST_CASE("a folder without checksums still knows its vocabulary") {
  const Shell shell;
  std::filesystem::copy(support::test_file("cli/format-1"), shell / "old");
  support::replace_in_file(shell / "old/vocabulary.model", "eulen", "eulem");
  shell.check_fails("maskattn generate old en", 1, "vocabulary.model: not the vocabulary that");
}

TEST_CASE("--version says how the program was built") {
  constexpr maskattn::BuildInfo own = maskattn::build_info();  // this file has the program's compiler and flags
  const Result result = Shell().run("maskattn --version");
  REQUIRE(result.status == 0);
  const auto lines = lines_of(result.out);
  REQUIRE(lines.size() == 6);
  CHECK(lines[0] == "maskattn " + std::string(own.version));
  CHECK(lines[1].starts_with("simd: " + std::string(own.simd)));
  CHECK((lines[1].find("without vector flags") != std::string::npos) == (own.simd == "baseline"));
  CHECK(lines[2] == "threading: oneTBB");
  CHECK(lines[3] == "compiler: " + std::string(own.compiler));
  CHECK(lines[4] == std::string("components: core storage text io program") +
                        (MASKATTN_PROGRAM_HAS_CUDA ? " cuda" : "") + (MASKATTN_PROGRAM_HAS_MPI ? " mpi" : ""));
  CHECK(lines[5].starts_with(own.optimised ? "optimisation: on" : "optimisation: off"));
}

TEST_CASE("wrong usage ends with status 2") {
  const Shell shell;
  const std::string train = "maskattn train --src en --tgt de --out m ";
  shell.check_fails("maskattn", 2, "subcommand");
  shell.check_fails("maskattn train --src en --out m", 2, "--tgt");
  shell.check_fails(train + "--valid-src en", 2, "--valid-tgt");
  shell.check_fails(train + "--preset huge", 2, "no preset 'huge'");
  shell.check_fails(train + "--stack dman,sun", 2, "no sublayer 'sun'");
  shell.check_fails(train + "--stack gaussian@3,ffn", 2, "LOWER@N/UPPER");
  shell.check_fails(train + "--decoder-stack gaussian:layer,ffn", 2, "belongs in the encoder");
  shell.check_fails(train + "--set heads=5", 2, "does not divide dim 128");
  shell.check_fails(train + "--steps many", 2, "must be a number");
  shell.check_fails(train + "--steps 1 --epochs 1", 2, "excludes");
  shell.check_fails(train + "--device tpu", 2, "--device");
  shell.check_fails(train + "--device cuda --precision fp8", 2, "--precision");
  shell.check_fails(train + "--precision int8", 2, "--precision int8 cannot train");
  shell.check_fails("maskattn demo --precision int8", 2, "--precision int8 cannot train");
  shell.check_fails("maskattn demo --precision tf32 --device cpu", 2, "--precision tf32 needs --device cuda");
  shell.check_fails("maskattn generate m --precision int8 --device cuda", 2, "--precision int8 needs --device cpu");
  shell.check_fails(train + "--device cuda --stack dman,sun", 2, "no sublayer 'sun'");
  shell.check_fails("maskattn score bleu --ref - ", 2, "only one");
  CHECK_FALSE(std::filesystem::exists(shell / "m"));
}

TEST_CASE("bad input ends with status 1, and names the file, the line and the cause") {
  const Shell shell;
  shell.write("latin", "eins\nm\xE4use\ndrei\n");
  shell.write("short", "eins\n");
  shell.write("empty", "");
  shell.write("bad.json", R"({"dimension": 3})");
  const std::string train = "maskattn train --out m --src en --tgt ";
  shell.check_fails(train + "latin", 1, "latin:2: not UTF-8");
  shell.check_fails(train + "short", 1, "en has 3 lines but short has 1");
  shell.check_fails(train + "absent", 1, "absent: cannot open");
  shell.check_fails(train + "de --config bad.json", 1, "bad.json: there is no setting \"dimension\"");
  shell.check_fails(train + "de --valid-src empty --valid-tgt empty", 1, "none of the 0 pairs");
  shell.check_fails("maskattn train --out typo --src en --tgt de --resume", 1, "typo: no such folder");
  shell.check_fails("maskattn train --src empty --tgt empty --out m", 1, "no text to learn from in empty");
  shell.check_fails("maskattn train --src en --tgt de --out en/m", 1, "en/m: cannot create");

  shell.check_fails("mkdir own; cp small.json own/config.json; maskattn train --src en --tgt de --out own", 1,
                    "own/config.json: would be overwritten");
  shell.check_fails("maskattn generate . en", 1, "no config.json");
  shell.check_fails("maskattn score bleu --ref short de", 1, "de has 3 and short has 1");
}

TEST_CASE("without a GPU, --device cuda says why and writes nothing") {
  const Shell shell;
  const std::string why = MASKATTN_PROGRAM_HAS_CUDA ? "while looking for a GPU. The" : "built without CUDA";
  for (const std::string command : {"demo", "train --src en --tgt de --out m", "generate m en --precision bf16"}) {
    shell.check_fails("export CUDA_VISIBLE_DEVICES=; maskattn " + command + " --device cuda", 1, why);
  }
  CHECK_FALSE(std::filesystem::exists(shell / "m"));
}

TEST_CASE("on a GPU, each precision trains a model that both devices translate with") {
  for (const std::string precision : {"fp32", "tf32", "bf16"}) {
    const Shell shell;
    const std::string on_gpu = " --device cuda --precision " + precision;
    const Result trained = shell.train("--steps 80" + on_gpu);
    if (trained.err.find(MASKATTN_PROGRAM_HAS_CUDA ? "while looking for a GPU" : "without CUDA") != std::string::npos) {
      std::cout << "SKIPPED: " << trained.err;
      return;
    }
    REQUIRE_MESSAGE(trained.status == 0, trained.err);
    check_holds(trained.err, " in " + precision);
    CHECK(shell.run("maskattn generate 'my model' en" + on_gpu).out == shell.read("de"));
    CHECK(shell.run("maskattn generate 'my model' en").out == shell.read("de"));
  }
}

TEST_CASE("the demo learns its task, and shows held-out translations") {
#if defined(MASKATTN_ADDRESS_SANITIZER)
  std::cout << "SKIPPED: too slow under AddressSanitizer\n";
#else
  const Result result = Shell().run("maskattn demo");
  REQUIRE(result.status == 0);
  check_holds(result.out, "  -> nine thousand three hundred thirty six");
  CHECK(std::stod(result.out.substr(result.out.find("accuracy: ") + 10)) >= 97);
#endif
}

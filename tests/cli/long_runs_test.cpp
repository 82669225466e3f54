// Runs that are killed, stopped, or left without room.
#include <maskattn/core/attributes.hpp>
#include <maskattn/core/random.hpp>
#include <maskattn/pipeline/model_folder.hpp>

#include "cli/child.hpp"

using support::check_holds;
using support::Child;
using support::Shell;

namespace {

/// With dropout, several batches to an epoch, and a rate that does not depend on the number of steps.
const std::string endless = "'" MASKATTN_PROGRAM
                            "' train --src en --tgt de --config small.json --set dropout=0.1 --set batch_tokens=8 "
                            "--set schedule=constant --threads 1 --log-every 1 ";

std::int64_t saved_step(const std::filesystem::path& folder) {
  return maskattn::SafetensorsReader(folder / "state.safetensors").read<std::int64_t>("step").at(0);
}

/// Takes the run in `m` a little further, and holds it against one that was never broken.
void check_goes_on_as_unbroken(const Shell& shell) {
  const std::int64_t steps = saved_step(shell / "m") + 3;
  const std::string to_the_end = endless + "--steps " + std::to_string(steps);
  REQUIRE(shell.run(to_the_end + " --out m --resume && " + to_the_end + " --out unbroken --overwrite").status == 0);
  CHECK((shell.read("m/model.safetensors") == shell.read("unbroken/model.safetensors")));
  CHECK((shell.read("m/state.safetensors") == shell.read("unbroken/state.safetensors")));
  std::int64_t step = 0;
  for (const std::string& line : support::lines_of(shell.read("m/log.jsonl"))) {
    CHECK(maskattn::Json::parse(line).at("step").get<std::int64_t>() == ++step);
  }
  CHECK(step == steps);
}

}  // namespace

TEST_CASE("a run survives 100 kills at random points") {
#if defined(MASKATTN_ADDRESS_SANITIZER)
  constexpr int kills = 10;  // it starts slowly
#else
  constexpr int kills = 100;
#endif
  const Shell shell;
  REQUIRE(shell.run(endless + "--out m --steps 1").status == 0);
  int within_a_save = 0;
  for (int kill = 0; kill < kills; ++kill) {
    CAPTURE(kill);
    const std::int64_t before = saved_step(shell / "m");
    Child run(shell, endless + "--out m --resume --steps 1000000 --save-every 1");
    if (kill % 10 != 0) run.wait_for("resuming");
    std::this_thread::sleep_for(std::chrono::microseconds(maskattn::Rng(1).bits(kill) % 30'000));
    REQUIRE(run.end(SIGKILL) == -SIGKILL);
    within_a_save +=
        std::filesystem::exists(shell / "m/.saving") || std::filesystem::exists(shell / "m/.saved") ? 1 : 0;

    REQUIRE(shell.run("echo owls | maskattn generate m --max-length 2 --threads 1").status == 0);
    CHECK(saved_step(shell / "m") >= before);
    const maskattn::SafetensorsReader model(shell / "m/model.safetensors");
    const maskattn::SafetensorsReader state(shell / "m/state.safetensors");
    CHECK((model.read<float>("embedding.weight") == state.read<float>("weights.embedding.weight")));
  }
  CHECK((within_a_save > 0 || kills < 100));
  check_goes_on_as_unbroken(shell);
  CHECK(shell.run("ls -A m").out == shell.run("ls -A unbroken").out);
}

TEST_CASE("Ctrl-C, SIGTERM and SIGHUP save and exit, and meanwhile no other run gets the folder") {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const Shell shell;
    Child run(shell, endless + "--out m --steps 1000000 --save-every 1000000");
    run.wait_for("step 2/");
    shell.check_fails(endless + "--out m --overwrite", 1, "m: another run is writing to this folder");
    CHECK(run.end(signal) == 128 + signal);
    check_holds(run.err(), "stopped after step " + std::to_string(saved_step(shell / "m")) + ", and saved in m");
    check_goes_on_as_unbroken(shell);
  }
}

TEST_CASE("a run saves when the reader of its notes goes away") {
  const Shell shell;
  shell.write("piped", "{ " + endless + "--out m --steps 1000000 --save-every 1000000 2>&1; echo $? >status; } |" +
                           " grep -q 'step 2/'");
  REQUIRE(Child(shell, "sh piped").end(0) == 0);
  CHECK(shell.read("status") == std::to_string(128 + SIGPIPE) + '\n');
  check_goes_on_as_unbroken(shell);
}

TEST_CASE("under nohup a run outlasts its terminal") {
  const Shell shell;
  Child run(shell, "nohup " + endless + "--out m --steps 1000000 --save-every 1000000");
  run.wait_for("step 2/");
  run.send(SIGHUP);
  CHECK(run.end(SIGTERM) == 128 + SIGTERM);
}

TEST_CASE("--resume starts a run again that was killed before its first checkpoint") {
  const Shell shell;
  std::string flags = "--out m --steps 1000000 --save-every 1000000 --seed 5";
  SUBCASE("in a new folder") {}
  SUBCASE("over an older model") {
    REQUIRE(shell.run(endless + "--out m --steps 9 --set dim=16").status == 0);
    flags += " --overwrite";
  }
  Child run(shell, endless + flags);
  run.wait_for("step 2/");
  REQUIRE(run.end(SIGKILL) == -SIGKILL);
  const support::Result resumed = shell.run("maskattn train --src en --tgt de --out m --resume --steps 3");
  REQUIRE_MESSAGE(resumed.status == 0, resumed.err);
  check_holds(resumed.err, "m: the last run has no checkpoint, so it starts again");
  REQUIRE(shell.run(endless + "--out unbroken --steps 3 --seed 5").status == 0);
  CHECK((shell.read("m/state.safetensors") == shell.read("unbroken/state.safetensors")));
}

TEST_CASE("--resume in an empty folder starts the run that its flags describe") {
  const Shell shell;
  REQUIRE(shell.run("mkdir m && " + endless + "--out m --steps 2 --resume").status == 0);
  check_goes_on_as_unbroken(shell);
}

TEST_CASE("a save without room keeps the last checkpoint, as does a run that is not told to replace it") {
  const Shell shell;
  REQUIRE(shell.run(endless + "--out m --steps 2 --set dim=128").status == 0);
  const std::string files = "ls -A m; cat m/*.safetensors m/config.json";
  const std::string before = shell.run(files).out;
  // Room for the model, whether a block has 512 bytes or 1024, but not for the state of three times its size.
  const std::string limit = std::to_string(shell.read("m/model.safetensors").size() / 500);
  shell.check_fails("trap '' XFSZ; ulimit -f " + limit + "; " + endless + "--out m --steps 4 --set dim=128 --resume", 1,
                    "state.safetensors: cannot write: File too large. The files of m are as they were");
  shell.check_fails(endless + "--out m --steps 1", 1, "m: holds a model already. Pass --resume or --overwrite");
  shell.check_fails(endless + "--out m --resume --overwrite", 2, "excludes");
  CHECK((shell.run(files).out == before));
  CHECK(shell.run(endless + "--out m --steps 1 --overwrite").status == 0);
  CHECK(saved_step(shell / "m") == 1);
  CHECK(support::lines_of(shell.read("m/log.jsonl")).size() == 1);
}

TEST_CASE("each format version has a folder that loads, and a newer one is refused") {
  constexpr int newest = maskattn::detail::ModelFolder::format_version;
  const Shell shell;
  for (int version = 1; version <= newest; ++version) {
    const std::string name = "format-" + std::to_string(version);
    std::filesystem::copy(support::test_file("cli/") + name, shell / name);
    CHECK(shell.run("maskattn generate " + name + " en").out == shell.read("de"));
    CHECK(saved_step(shell / name) > 0);
  }
  shell.write("format-1/config.json", "{\"format_version\": " + std::to_string(newest + 1) + "}");
  shell.check_fails("maskattn generate format-1 en", 1, "Use a newer one");
  shell.check_fails("maskattn train --src en --tgt de --out format-1 --resume", 1, "Use a newer one");
}

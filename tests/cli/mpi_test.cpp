// Training under mpirun, on this machine.
#include <maskattn/files/safetensors.hpp>

#include "cli/child.hpp"

using support::check_holds;
using support::Child;
using support::Shell;

namespace {

bool has_mpi() {
  const bool has = MASKATTN_PROGRAM_HAS_MPI && std::filesystem::exists(MASKATTN_MPIEXEC);
  if (!has) std::cout << "SKIPPED: needs a build with MPI\n";
  return has;
}

/// The ranks talk by TCP on the loopback device, as machines would, and each leaves its process id in a file.
/// A large epsilon keeps Adam from blowing up the rounding in gradients that are zero. `by_rank` are flags that may use
/// $rank.
std::string on_ranks(int count, const std::string& flags, const std::string& by_rank = "") {
  const std::string launcher =
      "env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 "
      "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp "
      "OMPI_MCA_btl_tcp_if_include=127.0.0.0/8 '" MASKATTN_MPIEXEC "' -n " +
      std::to_string(count) + R"( sh -c 'rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}; echo $$ >pid$rank; exec "$0" "$@" )" +
      by_rank + "' ";
  return (count > 1 ? launcher : "") +
         "'" MASKATTN_PROGRAM
         "' train --tgt de --valid-src en --valid-tgt de --config small.json --set dropout=0.1 --set epsilon=0.01 "
         "--set schedule=constant --set bucket_size=3000 --log-every 1 " +
         flags;
}

std::vector<float> every_weight(const std::filesystem::path& folder) {
  const maskattn::SafetensorsReader file(folder / "model.safetensors");
  std::vector<float> all;
  for (const std::string& name : file.names()) std::ranges::copy(file.read<float>(name), std::back_inserter(all));
  return all;
}

}  // namespace

TEST_CASE("four ranks match one process, and a run resumes on another number of ranks") {
  if (!has_mpi()) return;
  const Shell shell;
  REQUIRE(shell.run(on_ranks(1, "--src en --out one --steps 9")).status == 0);
  const support::Result four = shell.run("cat en | " + on_ranks(4, "--src - --out four --steps 9"));
  REQUIRE_MESSAGE(four.status == 0, four.err);
  check_holds(four.err, "9 steps on 4 ranks");
  CHECK(four.err.find("step 9/9") == four.err.rfind("step 9/9"));
  CHECK(support::lines_of(shell.read("four/log.jsonl")).size() == 9);
  CHECK(support::distance(every_weight(shell / "four"), every_weight(shell / "one")) < 1e-5);

  REQUIRE(shell.run(on_ranks(2, "--src en --out mixed --steps 3")).status == 0);
  REQUIRE(shell.run(on_ranks(3, "--src en --out mixed --steps 6 --resume")).status == 0);
  CHECK(support::distance(every_weight(shell / "mixed"), every_weight(shell / "one")) > 1e-3);
  REQUIRE(shell.run(on_ranks(1, "--src en --out mixed --steps 9 --resume")).status == 0);
  CHECK(support::distance(every_weight(shell / "mixed"), every_weight(shell / "one")) < 1e-5);
}

TEST_CASE("a rank that dies, stalls or is asked to stop ends the job, and the checkpoint stays") {
  if (!has_mpi()) return;
  const Shell shell;
  const std::vector<std::array<std::string, 3>> cases{
      {"-KILL $(cat pid1)", "", ""},
      {"-KILL $(cat pid0)", "", ""},
      {"-STOP $(cat pid1)", "--rank-timeout 3", "rank 0: MPI: waited 3 s"},
      {"-TERM $(cat pid1)", "", "stopped after step"}};
  for (const auto& each : cases) {
    INFO(each[0]);
    Child job(shell, on_ranks(2, "--src en --out m --overwrite --steps 1000000 --save-every 2 " + each[1]));
    job.wait_for("step 3/");
    REQUIRE(shell.run("kill " + each[0]).status == 0);
    CHECK(job.end(0) > 0);
    check_holds(job.err(), each[2]);
    check_holds(shell.run(on_ranks(1, "--src en --out m --resume --steps 2")).err, "which leaves nothing to do");
  }
}

TEST_CASE("an error on one rank ends the job with its message") {
  if (!has_mpi()) return;
  const Shell shell;
  const support::Result result = shell.run(on_ranks(2, "--src absent --out m"));
  CHECK(result.status == 1);
  check_holds(result.err, "rank 0: absent: cannot open");
  const support::Result unlike = shell.run(on_ranks(2, "--src en --out m --steps 2", "--set subword_dropout=$rank"));
  CHECK(unlike.status == 1);
  check_holds(unlike.err, "rank 1 has subword_dropout=1.0, but rank 0 has 0.0");
}

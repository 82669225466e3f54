// The maskattn program.
#include <maskattn/program.hpp>

#if defined(MASKATTN_HAS_MPI)
#include <maskattn/mpi.hpp>
#endif

using namespace maskattn;

// Each is slow to compile, so it has a file to itself that builds beside this one.
SublayerRegistry<> cpu_sublayers();
ProgramDevice gpu();

int main(int argc, char** argv) {
  ProgramOptions options{.cuda = gpu()};
#if defined(MASKATTN_HAS_MPI)
  options.mpi = [](double timeout) { return std::make_unique<MpiRanks>(MpiOptions{timeout}); };
#endif
  return run_program(argc, argv, cpu_sublayers(), options);
}

// The maskattn program.
#include <maskattn/program.hpp>

#if defined(MASKATTN_HAS_MPI)
#include <maskattn/mpi.hpp>
#endif

using namespace maskattn;

ProgramDevice gpu();  // From cuda.cu, or from no_cuda.cpp.

int main(int argc, char** argv) {
  ProgramOptions options{.cuda = gpu()};
#if defined(MASKATTN_HAS_MPI)
  options.mpi = [](double timeout) { return std::make_unique<MpiRanks>(MpiOptions{timeout}); };
#endif
  return run_program(argc, argv, SublayerRegistry<>::standard(), options);
}

// The maskattn program.
#include <maskattn/program.hpp>

// Each is slow to compile, so it has a file to itself that builds beside this one.
maskattn::SublayerRegistry<> cpu_sublayers();
maskattn::ProgramDevice gpu();

int main(int argc, char** argv) { return maskattn::run_program(argc, argv, cpu_sublayers(), {.cuda = gpu()}); }

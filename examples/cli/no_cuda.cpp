// --device cuda, in a build without it.
#include <maskattn/program/device.hpp>

maskattn::ProgramDevice gpu() { return {}; }

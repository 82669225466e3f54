// --device cuda, in a build without it.
#include <maskattn/pipeline/device.hpp>

maskattn::ProgramDevice gpu() { return {}; }

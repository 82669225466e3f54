// only error: For blocks write floor_divide
#include <maskattn/attention.hpp>
using namespace maskattn;

auto blocks() { return pos::query / 2 == pos::key / 2; }

// only error: For blocks write floor_divide
#include <maskattn/attention.hpp>
using namespace maskattn;

auto blocks() { return pos::key < (pos::query / 4 + 1) * 4; }

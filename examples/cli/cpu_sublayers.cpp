// What --stack can name on the CPU.
#include <maskattn/maskattn.hpp>

maskattn::SublayerRegistry<> cpu_sublayers() { return maskattn::SublayerRegistry<>::standard(); }

#include <maskattn/maskattn.hpp>

namespace cli {

maskattn::SublayerRegistry<> cpu_sublayers() { return maskattn::SublayerRegistry<>::standard(); }

}  // namespace cli

#include <maskattn/maskattn.hpp>

namespace cli {

const maskattn::SublayerRegistry<>& sublayers() {
  static const auto registry = maskattn::SublayerRegistry<>::standard();
  return registry;
}

}  // namespace cli

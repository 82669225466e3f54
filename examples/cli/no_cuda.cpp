// --device cuda, in a build without it.
#include "engine.hpp"

namespace cli {

std::unique_ptr<Engine> cuda_engine(const std::string& /*precision*/) {
  throw std::runtime_error("this program was built without CUDA. Build it with the preset cuda, or -DMASKATTN_CUDA=ON");
}

}  // namespace cli

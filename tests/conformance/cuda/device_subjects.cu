// The subjects of test_conformance_cuda: none if there is no GPU.
#include <iostream>
#include <optional>
#include <string>

#include "conformance/cuda/precisions.hpp"

namespace {

/// The GPU's name. Without one, the line printed here makes CTest report the test as skipped.
std::optional<std::string> find_device() {
  try {
    return maskattn::Cuda<float>::device();
  } catch (const maskattn::Error& error) {
    std::cout << "SKIPPED: " << error.what() << '\n';
    return std::nullopt;
  }
}

}  // namespace

void conformance::for_each_subject(const SubjectVisitor& visit) {
  static const std::optional<std::string> device = find_device();
  if (device) for_each_precision(*device, visit);
}

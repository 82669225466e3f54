// Lesson 10: the same code on a GPU. widths.hpp is lesson 4's, unchanged; nvcc compiles its mask into CUDA kernels.
#include <iostream>
#include <maskattn/cuda.hpp>

#include "widths.hpp"

using namespace maskattn;

int main() try {
  const std::string gpu = Cuda<float>::device();  // or an Error that says why there is none
  std::cout << "On " << gpu << '\n';

  // The backend is a type. Its tensors live in the GPU's memory, and only item() and to_vector() copy numbers back.
  const widths::Task<Cuda<float>> test(256, Rng(1).fold("test"));
  const double untrained = test.error_of(mask::full).item();
  return widths::learn(test, 100) < untrained / 20 ? 0 : 1;
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

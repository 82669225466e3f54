// The least that a user of maskattn::cuda writes.
#include <iostream>
#include <maskattn/cuda.hpp>

int main() try { std::cout << maskattn::Cuda<float>::device() << '\n'; } catch (const maskattn::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

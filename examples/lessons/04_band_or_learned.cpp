// Lesson 4: a band against a learned mask, on a task where no one width is right. Read widths.hpp with it.
#include <iostream>
#include <maskattn/maskattn.hpp>

#include "widths.hpp"

using namespace maskattn;

int main() {
  const widths::Task<Cpu<float>> test(2000, Rng(1).fold("test"));

  // A band is SMAN's mask. A narrow one fails the flagged tokens, and a wide one fails the others.
  double best_band = 1;
  for (Index radius = 0; radius <= 6; ++radius) {
    const double error = test.error_of(mask::band(radius)).item();
    std::cout << "A band of radius " << radius << " has the error " << error << '\n';
    best_band = std::min(best_band, error);
  }

  // The learned mask is never told the two widths. It finds them through the gradient of the error.
  return widths::learn(test, 300) < best_band / 10 ? 0 : 1;
}

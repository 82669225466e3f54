// Draws a matrix in the terminal, for the lessons.
#pragma once

#include <algorithm>
#include <cmath>
#include <iostream>
#include <maskattn/generic.hpp>
#include <string_view>

/// A line for each query and two characters for each key. The larger its share of the row's largest, the more ink.
template <maskattn::Backend B>
void draw(std::string_view title, const maskattn::Tensor<B>& weights) {
  constexpr std::string_view ink = " .:+*#";
  const auto numbers = weights.to_vector();
  std::cout << '\n' << title << '\n';
  for (auto row = numbers.begin(); row != numbers.end(); row += weights.cols()) {
    const double largest = *std::max_element(row, row + weights.cols());
    std::cout << "  |";
    for (auto x = row; x != row + weights.cols(); ++x) {
      const char shade = ink[*x > 0 ? std::lround(*x / largest * (ink.size() - 1)) : 0];
      std::cout << shade << shade;
    }
    std::cout << "|\n";
  }
}

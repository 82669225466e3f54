// Random factors for the tests of the CPU's products.
#pragma once

#include <maskattn/core/random.hpp>
#include <maskattn/core/view.hpp>
#include <vector>

namespace support {

using maskattn::Index;
using maskattn::MatrixView;

/// Uniform from -1 to 1.
struct Matrix {
  Index rows;
  Index cols;
  bool by_columns;
  std::vector<float> values;

  Matrix(Index height, Index width, std::uint64_t seed, bool transposed = false)
      : rows(height), cols(width), by_columns(transposed), values(height * width) {
    for (Index i = 0; i < rows * cols; ++i) values[i] = static_cast<float>(2 * maskattn::Rng(seed).uniform(i) - 1);
  }

  MatrixView<const float> view() const { return over(values.data()); }
  MatrixView<float> mutable_view() { return over(values.data()); }

 private:
  template <class T>
  MatrixView<T> over(T* data) const {
    return {data, rows, cols, by_columns ? 1 : cols, by_columns ? rows : 1};
  }
};

}  // namespace support

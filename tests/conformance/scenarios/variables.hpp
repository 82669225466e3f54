// Drawn tensors in any storage, on any backend.
#pragma once

#include <cmath>
#include <maskattn/autodiff/tape.hpp>
#include <maskattn/ops/reductions.hpp>
#include <string>
#include <utility>
#include <vector>

#include "conformance/problems.hpp"

namespace conformance {

template <Backend B>
Numbers numbers(const Tensor<B>& x) {
  const auto values = x.to_vector();
  return {values.begin(), values.end()};
}

template <Backend B>
Tensor<B> tensor(const Shape& shape, const Numbers& values) {
  return Tensor<B>::generate(shape, [&](Index i) { return values.at(i); });
}

template <Backend B>
Tensor<B> tensor(const Matrix& m) {
  return tensor<B>({m.rows, m.cols}, m.values);
}

template <Backend B>
Tensor<B> noise(const Shape& shape, const Rng& rng, double size = 1) {
  return Tensor<B>::generate(shape, [&](Index i) { return size * drawn(rng, i); });
}

/// Whole numbers from 0 to `count` - 1.
template <Backend B>
Tensor<B> integers(const Shape& shape, Index count) {
  return Tensor<B>::generate(shape, [&](Index i) { return Rng(count).bits(i) % count; });
}

/// Owns the memory of strided tensors. Any gaps hold NaN, so that a kernel which reads them gives itself away.
template <Backend B>
class Store {
 public:
  Tensor<B> copy(const Tensor<B>& x, Storage storage) {
    if (x.size() == 0) return x;
    Axes strides{};
    Index size = 1;
    for (int i = 0; i < max_rank; ++i) {
      const int axis = storage == Storage::by_columns ? i : max_rank - 1 - i;
      strides[axis] = storage == Storage::reversed ? -size : size;
      size = size * x.shape().padded()[axis] + (storage == Storage::spaced ? 300 : 0);
    }
    auto* first = memory_.emplace_back(Tensor<B>::full({size}, std::nan(""))).mutable_view().data();
    if (storage == Storage::reversed) first += size - 1;
    return Tensor<B>::borrow(View(first, x.shape(), strides)).assign(x);
  }

  Tensor<B> copy(const Matrix& m) { return copy(tensor<B>(m), m.storage); }

 private:
  std::vector<Tensor<B>> memory_;
};

/// Hands out the variables of one tape. The n-th is drawn from `Rng(n)`.
template <Backend B>
class Variables {
 public:
  using backend_type = B;

  struct Options {
    double size = 1;
    Storage storage = Storage::by_rows;
    bool tracked = true;
  };

  Var<B> operator()(const std::string& name, const Shape& shape, const Options& options = {}) {
    const Tensor<B> x = store_.copy(noise<B>(shape, Rng(all_.size()), options.size), options.storage);
    return all_.emplace_back(name, options.tracked ? tape_.variable(x) : Var<B>(x)).second;
  }

  // Tensors with a row for each query or key. These differ from the rest only in a decoding step.
  Var<B> of_queries(const std::string& name, const Shape& shape, const Options& options = {}) {
    return (*this)(name, shape, options);
  }
  Var<B> of_keys(const std::string& name, const Shape& shape) { return (*this)(name, shape); }

  /// y, and for each tracked variable x the gradient "dx" of a drawn combination of y's elements.
  Results differentiate(const Var<B>& y) {
    if (y.tracked()) tape_.backward(sum(y * noise<B>(y.shape(), Rng(99))));
    Results results{{"y", numbers(y.value())}};
    for (const auto& [name, x] : all_) {
      if (x.tracked()) results["d" + name] = numbers(x.grad());
    }
    return results;
  }

 private:
  Store<B> store_;
  Tape tape_;
  std::vector<std::pair<std::string, Var<B>>> all_;
};

}  // namespace conformance

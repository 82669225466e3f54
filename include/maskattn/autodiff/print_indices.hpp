// Indices as text, laid out as tensors are.
#pragma once

#include <ostream>

#include "maskattn/autodiff/print.hpp"
#include "maskattn/core/indices.hpp"

namespace maskattn {

/// A template, so that a vector of integers does not print by converting to `Indices`.
std::ostream& operator<<(std::ostream& out, const std::same_as<Indices> auto& indices) {
  detail::TensorPrinter(out, indices.shape(), indices.values()).print();
  return out;
}

}  // namespace maskattn

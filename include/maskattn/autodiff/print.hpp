// Tensors as text, laid out as NumPy lays them out.
#pragma once

#include <algorithm>
#include <ostream>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "maskattn/autodiff/var.hpp"

namespace maskattn {
namespace detail {

template <class S>
class TensorPrinter {
 public:
  TensorPrinter(std::ostream& out, const Shape& shape, std::span<const S> values)
      : out_(out), shape_(shape), values_(values) {}

  void print() {
    out_.width(0);
    if (!values_.empty()) {
      walk(
          0, 0, [](const std::string& /*punctuation*/) {}, [&](S x) { width_ = std::max(width_, text(x).size()); });
      const auto aligned = [&](S x) { out_ << std::string(width_ - text(x).size(), ' ') << text(x); };
      walk(
          0, 0, [&](const std::string& punctuation) { out_ << punctuation; }, aligned);
    }
    if (values_.empty() || abridged()) out_ << (values_.empty() ? "[]" : "") << " of shape " << shape_;
  }

 private:
  static constexpr Index most_in_full = 1000;
  static constexpr Index at_each_end = 3;

  bool abridged() const { return shape_.size() > most_in_full; }

  std::string text(S x) const {
    std::ostringstream number;
    number.flags(out_.flags());
    number.precision(out_.precision());
    number.imbue(std::locale::classic());  // a decimal comma could not be told from a separator
    number << x;
    return number.str();
  }

  /// Visits what is shown of entry `entry` of the axes before `axis`.
  template <class Punctuate, class Number>
  void walk(int axis, Index entry, const Punctuate& punctuate, const Number& number) const {
    if (axis == shape_.rank()) return number(values_[entry]);
    const int below = shape_.rank() - axis - 1;
    const std::string separator = below == 0 ? ", " : "," + std::string(below, '\n') + std::string(axis + 1, ' ');
    const Index size = shape_[axis];
    punctuate("[");
    for (Index i = 0; i < size; ++i) {
      if (i > 0) punctuate(separator);
      if (abridged() && i == at_each_end && size > 2 * at_each_end) {
        punctuate("..." + separator);
        i = size - at_each_end;
      }
      walk(axis + 1, entry * size + i, punctuate, number);
    }
    punctuate("]");
  }

  std::ostream& out_;
  Shape shape_;
  std::span<const S> values_;
  std::size_t width_ = 0;
};

}  // namespace detail

/// In aligned columns, with the stream's precision. Of more than 1000 numbers it shows the corners, and the shape.
template <TensorExpression E>
std::ostream& operator<<(std::ostream& out, const E& e) {
  const detail::VarOf<E> x = e;
  if (!x.defined()) return out << "(no value)";
  const auto values = x.value().to_vector();
  detail::TensorPrinter(out, x.shape(), std::span(values)).print();
  return out;
}

}  // namespace maskattn

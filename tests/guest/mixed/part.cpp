// A user's source file. Every build of it instantiates the same templates with the same arguments.
#include "part.hpp"

#include <maskattn/maskattn.hpp>

using namespace maskattn;

namespace guest {

inline const Observer* current_observer = nullptr;

/// The identity, as an operation of a mask that tells where it is evaluated.
struct Observed {
  static MASKATTN_INLINE auto value(auto x) {
    (*current_observer)(sizeof x / sizeof(float));
    return x;
  }
  static detail::Interval bounds(detail::Interval x) { return x; }
};

/// Only its return type depends on the flags, and a symbol does not normally spell that out.
inline Tensor<> noise(Index rows, Index cols) { return Tensor<>::normal({rows, cols}, Rng(1)); }

namespace {

std::vector<float> attend(const Observer& observer) {
  current_observer = &observer;
  const auto watched = exp(detail::node<Observed>(pos::key * pos::query) / -1000);
  const AttentionOptions options{.heads = 8, .sequences = {33, 70}};
  const Eigen::MatrixXf x = as_eigen(noise(103, 256));
  Eigen::MatrixXf y(x.rows(), x.cols());
  attention_into(y, x, x, x, watched, options);

  std::vector<float> all(y.data(), y.data() + y.size());
  for (const Tensor<>& more :
       {attention(x, x, x, watched, options).value(), attention_weights(x, x, watched, options)}) {
    for (const float number : more.to_vector()) all.push_back(number);
  }
  return all;
}

std::vector<float> encode(int layers) {
  const Encoder<Stack<FFN>> encoder({.layers = layers, .dim = 40, .heads = 2, .ffn_dim = 72}, Rng(2));
  return encoder({}, noise(5, 40)).value().to_vector();
}

}  // namespace

const Part PART{detail::Lanes<float>::width, attend, encode};

}  // namespace guest

// The masks that are timed. To time your own, add a line to the list, such as
//
//     {"decay", [](Tensors& x) { return exp(-per_head(x.learned("slope", {x.heads}, 0, 1)) * abs(pos::offset)); }},
#include <algorithm>
#include <vector>

#include "formulas.hpp"
#include "workload.hpp"

using namespace maskattn;

namespace bench {
namespace {

/// Where a mask that holds a T x T matrix stops: 64 MiB.
constexpr Index matrix_limit = 4096;

constexpr Index block = 64;

/// Ones on the diagonal and at a random quarter of the other places.
Tensor<> scattered(Tensors& x, Index n) {
  return x.given("keep", {n, n}, [n](Index i) { return i / n == i % n || Rng().uniform(i) < 0.25; });
}

/// Path lengths in a random tree, in which each word's parent is among the 16 before it.
Tensor<> random_tree(Tensors& x) {
  const Index n = x.length;
  std::vector<Index> parents(n, -1);
  for (Index t = 1; t < n; ++t) parents[t] = t - 1 - static_cast<Index>(Rng().bits(t) % std::min<Index>(t, 16));
  const DistanceMatrix distances = tree_distances(parents);
  return x.given("distances", {n, n}, [&](Index i) { return distances[i / n][i % n]; });
}

auto learned_tree(Tensors& x) {
  return mask::learned_tree(x.learned("a", {x.rows()}), x.learned("p", {65}), x.learned("u", {x.heads}),
                            x.learned("table", {9}), random_tree(x));
}

/// Of width 10, round each query.
auto local_gaussian(Tensors& x) {
  const Shape shape{x.rows(), x.heads};
  const auto centre =
      x.given("centre", shape, [&](Index i) { return static_cast<double>(i / x.heads % x.length) + 0.5; });
  return mask::gaussian(with_gradient(centre, x.result("dcentre", shape)), x.learned("width", shape, 10, 10));
}

auto dense_bias(Tensors& x) { return mask::bias(x.learned("bias", {x.length, x.length})); }

auto relative_bias(Tensors& x) { return mask::relative_bias(x.learned("table", {32, x.heads}), t5_buckets()); }

}  // namespace

std::span<const Mask> masks() {
  static const std::vector<Mask> all{
      {"san", san},
      {"causal", [](Tensors&) { return mask::causal; }},
      {"diagonal", [](Tensors&) { return mask::diagonal; }},
      {"band", band},
      {"half_length", [](Tensors&) { return mask::half_length; }},
      {"root_length", [](Tensors&) { return mask::root_length; }},
      {"sliding_window", [](Tensors&) { return mask::sliding_window(256); }},
      {"dilated", [](Tensors&) { return mask::dilated(64, 2); }},
      {"global_window", [](Tensors&) { return mask::global_window(4, 128); }},
      {"prefix_lm", [](Tensors& x) { return mask::prefix_lm(x.length / 4); }},
      {"documents", documents},
      {"block_sparse", [](Tensors& x) { return mask::block_sparse(scattered(x, (x.length - 1) / block + 1), block); }},
      {"dense", [](Tensors& x) { return mask::dense(scattered(x, x.length)); }, matrix_limit},
      {"tree", [](Tensors& x) { return mask::tree(random_tree(x), 3); }, matrix_limit},
      {"alibi", [](Tensors& x) { return mask::alibi(alibi_slopes(x.heads)); }},
      {"causal_alibi", [](Tensors& x) { return mask::causal * mask::alibi(alibi_slopes(x.heads)); }},
      {"softcap", [](Tensors&) { return mask::softcap(30); }},
      {"span", [](Tensors& x) { return mask::span(x.learned("span", {x.heads}, 0, 256), 32); }},
      {"relative_bias", relative_bias},
      {"bias", dense_bias, matrix_limit},
      {"dman", dman},
      {"gaussian", gaussian},
      {"local_gaussian", local_gaussian},
      {"learned_tree", learned_tree, matrix_limit},
  };
  return all;
}

const Mask& find_mask(const std::string& name) {
  for (const std::span<const Mask> list : {masks(), gallery_masks()}) {
    if (const auto found = std::ranges::find(list, name, &Mask::name); found != list.end()) return *found;
  }
  detail::fail("there is no mask named ", name);
}

}  // namespace bench

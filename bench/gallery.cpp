// The gallery's variants, with sizes that follow the length. They take one sequence, whose length is a power of four
// from 1024 on. peers/torch_gallery.py has the same sizes.
#include "gallery.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "workload.hpp"

using namespace maskattn;

namespace bench {
namespace {

Index side(const Tensors& x) { return std::lround(std::sqrt(x.length)); }

/// A number for each position.
Tensor<> listed(Tensors& x, const char* name, const auto& f) { return x.given(name, {x.length}, f); }

/// Whole numbers below `count`, drawn for each pair.
Tensor<> drawn(Tensors& x, const char* name, const Shape& shape, Index count) {
  return x.given(name, shape, [count, rng = Rng().fold(name)](Index i) { return rng.bits(i) % count; });
}

/// Of eight documents of uneven lengths.
Index document(const Tensors& x, Index t) { return static_cast<Index>(std::sqrt(64 * t / x.length)); }
Index document_start(const Tensors& x, Index number) { return number * number * x.length / 64; }

/// Documents 0 and 4 are the prompts of the three after them.
auto shared_prefix(Tensors& x) {
  const auto prompt = [&](Index t) { return document(x, t) / 4 * 4; };
  const auto prompt_end = [&](Index t) { return document_start(x, std::min(prompt(t) + 1, document(x, t))); };
  return gallery::shared_prefix(listed(x, "start", [&](Index t) { return document_start(x, document(x, t)); }),
                                listed(x, "prompt_start", [&](Index t) { return document_start(x, prompt(t)); }),
                                listed(x, "prompt_end", prompt_end));
}

/// Eight images, each seen by one document.
auto flamingo(Tensors& x) {
  return gallery::flamingo(listed(x, "from", [&](Index s) { return document_start(x, 8 * s / x.length); }),
                           listed(x, "to", [&](Index s) { return document_start(x, 8 * s / x.length + 1); }));
}

/// A binary tree, in the order of its levels.
auto draft_tree(Tensors& x) {
  const Index prompt = x.length / 4;
  const auto is_ancestor = [&](Index i) {
    Index node = i / x.length + 1;
    const Index key = i % x.length - prompt + 1;
    while (key > 0 && node > key) node /= 2;
    return node == key;
  };
  return gallery::draft_tree(prompt, x.given("is_ancestor", {x.length, x.length}, is_ancestor));
}

auto chosen_blocks(Tensors& x) {
  const Index n = x.length / 64;
  const auto chosen = [n](Index i) { return i / n == i % n || Rng().uniform(i) < 0.125; };
  return gallery::chosen_blocks(x.given("chosen", {n, n}, chosen), 64,
                                listed(x, "filled", [](Index s) { return s % 512 < 496; }));
}

/// Every second bit of a place on Morton's curve.
Index even_bits(Index place) { return place == 0 ? 0 : 2 * even_bits(place / 4) + place % 2; }

auto listed_neighborhood(Tensors& x) {
  return gallery::listed_neighborhood(listed(x, "row", [](Index t) { return even_bits(t / 2); }),
                                      listed(x, "column", even_bits), side(x), side(x) / 10);
}

auto sandwich(Tensors& x) {
  const auto product = [&](Index i) {
    double sum = 0;
    for (int pair = 0; pair < 64; ++pair)
      sum += std::cos(static_cast<double>(i + 1 - x.length) * std::pow(1e4, -pair / 64.0));
    return sum;
  };
  const auto scale = [&](Index h) { return static_cast<double>(x.heads) / static_cast<double>(8 * (h + 1)); };
  return gallery::sandwich(x.given("products", {2 * x.length - 1}, product), x.given("scales", {x.heads}, scale));
}

auto gaussian(Tensors& x) {
  return gallery::gaussian(listed(x, "centre", [](Index t) { return static_cast<double>(t) + 0.5; }),
                           x.random("width", {x.length}, 5, 50));
}

Tensor<> slopes(Tensors& x) {
  return x.given("slopes", {x.heads}, [all = alibi_slopes(x.heads)](Index h) { return all.at({h}); });
}

Tensor<> pair_numbers(Tensors& x) { return drawn(x, "lengths", {x.length, x.length}, 8); }

}  // namespace

std::span<const Mask> gallery_masks() {
  static const std::vector<Mask> all{
      {"gallery_causal", [](Tensors&) { return gallery::causal(); }},
      {"gallery_sliding_window", [](Tensors& x) { return gallery::sliding_window(x.length / 16); }},
      {"gallery_dilated", [](Tensors& x) { return gallery::dilated(x.length / 16, 4); }},
      {"gallery_prefix_lm", [](Tensors& x) { return gallery::prefix_lm(x.length / 4); }},
      {"gallery_global_window",
       [](Tensors& x) {
         return gallery::global_window(listed(x, "is_global", [&](Index t) { return t % (x.length / 4) < 8; }),
                                       x.length / 32);
       }},
      {"gallery_streaming", [](Tensors& x) { return gallery::streaming(16, x.length / 16); }},
      {"gallery_documents",
       [](Tensors& x) { return gallery::documents(listed(x, "ids", [&](Index t) { return document(x, t); })); }},
      {"gallery_repeated", [](Tensors& x) { return gallery::repeated(x.length / 4, x.length / 16); }},
      {"gallery_shared_prefix", shared_prefix},
      {"gallery_block_diffusion", [](Tensors& x) { return gallery::block_diffusion(x.length / 2, x.length / 32); }},
      {"gallery_flamingo", flamingo},
      {"gallery_draft_tree", draft_tree},
      {"gallery_draft_blocks", [](Tensors& x) { return gallery::draft_blocks(x.length / 4, x.length / 16); }},
      {"gallery_chosen_blocks", chosen_blocks},
      {"gallery_neighborhood",
       [](Tensors& x) { return gallery::neighborhood(side(x), side(x), side(x) / 10 * 2 + 1); }},
      {"gallery_tiled_neighborhood",
       [](Tensors& x) { return gallery::tiled_neighborhood(side(x), 8, side(x) / 10 * 2 + 1); }},
      {"gallery_listed_neighborhood", listed_neighborhood},
      {"gallery_sliding_tiles", [](Tensors& x) { return gallery::sliding_tiles(Grid(3, 4, 5, x.length / 64), 3); }},
      {"gallery_spatial_head", [](Tensors& x) { return gallery::spatial_head(x.length / 16, x.length / 8); }},
      {"gallery_temporal_head",
       [](Tensors& x) { return gallery::temporal_head(x.length / 16, x.length / 8, x.length / 64); }},
      {"gallery_swin",
       [](Tensors& x) {
         return gallery::swin(Grid(side(x), side(x)), 8, x.random("table", {225, x.heads}));
       }},
      {"gallery_alibi", [](Tensors& x) { return gallery::alibi(slopes(x)); }},
      {"gallery_sandwich", sandwich},
      {"gallery_graph_distance",
       [](Tensors& x) {
         return gallery::graph_distance(x.random("table", {8, x.heads}), pair_numbers(x));
       }},
      {"gallery_graph_edges",
       [](Tensors& x) {
         return gallery::graph_edges(x.random("tables", {2, 4, x.heads}), drawn(x, "kinds", {2, x.length, x.length}, 4),
                                     pair_numbers(x));
       }},
      {"gallery_gaussian", gaussian},
      {"gallery_dman",
       [](Tensors& x) {
         return gallery::dman(x.random("a", {x.length}), x.random("p", {65}), x.random("u", {x.heads}));
       }},
      {"gallery_fading_dman",
       [](Tensors& x) {
         return gallery::fading_dman(x.random("a", {x.length}), x.random("p", {65}), x.random("u", {x.heads}),
                                     slopes(x));
       }},
      {"gallery_forget",
       [](Tensors& x) {
         return gallery::forget(x.random("log_gates", {x.length, x.heads}, -0.1, 0));
       }},
      {"gallery_softcap", [](Tensors&) { return gallery::softcap(2); }},
      {"gallery_activation", [](Tensors&) { return gallery::activation(); }},
      {"gallery_sink", [](Tensors& x) { return gallery::sink(x.random("logits", {x.heads})); }},
      {"gallery_sigmoid_attention", [](Tensors& x) { return gallery::sigmoid_attention(-std::log(x.length)); }},
  };
  return all;
}

}  // namespace bench

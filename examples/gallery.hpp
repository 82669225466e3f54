// Variants of attention, each as the formula to pass to `attention`. bench/peers/gallery.py makes docs/gallery.md from
// this file: a comment's first sentence is the variant's title.
#pragma once

#include <maskattn/attention.hpp>

namespace gallery {

using namespace maskattn;

// ## Hard masks

/// Causal. No query sees a later key.
inline auto causal() { return pos::key <= pos::query; }

/// Sliding window. The last `size` keys, as in Mistral.
inline auto sliding_window(Index size) { return pos::offset >= 0 && pos::offset < size; }

/// Dilated window. Every `step`th key within `reach`.
inline auto dilated(Index reach, Index step) { return abs(pos::offset) <= reach && pos::offset % step == 0; }

/// Prefix LM. All queries see the prompt.
inline auto prefix_lm(Index prompt) { return pos::key < prompt || mask::causal; }

/// Global tokens and a window. As in Longformer.
inline auto global_window(const Tensor<>& is_global, Index radius) {
  return per_query(is_global) != 0 || per_key(is_global) != 0 || abs(pos::offset) <= radius;
}

/// First tokens and a window. As in StreamingLLM.
inline auto streaming(Index first, Index size) { return mask::causal && (pos::key < first || pos::offset < size); }

/// Packed documents. For any other mask within each document, give the call their lengths as `sequences`: positions
/// then count from each document's start.
inline auto documents(const Tensor<>& ids) { return per_query(ids) == per_key(ids) && mask::causal; }

/// A mask repeated in blocks. Here the inner mask is a prefix LM.
inline auto repeated(Index size, Index prompt) {
  const auto t = pos::query % size;
  const auto s = pos::key % size;
  return floor_divide(pos::query, size) == floor_divide(pos::key, size) && (s < prompt || s <= t);
}

/// Shared prefix. Several answers read one prompt. For each query, the tensors say where its own document starts, and
/// where its prompt starts and ends. A prompt's own is empty.
inline auto shared_prefix(const Tensor<>& start, const Tensor<>& prompt_start, const Tensor<>& prompt_end) {
  return (per_query(start) <= pos::key && mask::causal) ||
         (per_query(prompt_start) <= pos::key && pos::key < per_query(prompt_end));
}

/// Block diffusion. The n noised tokens come before the n clean ones. A noised block sees itself and the earlier clean
/// blocks, and the clean blocks are causal.
inline auto block_diffusion(Index n, Index block) {
  const auto t = floor_divide(pos::query % n, block);
  const auto s = floor_divide(pos::key % n, block);
  const auto noised = pos::query < n;
  return (noised && pos::key < n && s == t) || (pos::key >= n && s + noised <= t);
}

/// Flamingo. Each token of an image is seen by a range of the text.
inline auto flamingo(const Tensor<>& from, const Tensor<>& to) {
  return per_key(from) <= pos::query && pos::query < per_key(to);
}

/// Tree of drafts. In speculative decoding, as in JetSpec, a draft token sees the prompt and its own ancestors.
inline auto draft_tree(Index prompt, const Tensor<>& is_ancestor) {
  return pos::key < prompt || mask::dense(is_ancestor);
}

/// Blocks of drafts. For JetSpec's training: the prompt, and the query's own block up to itself.
inline auto draft_blocks(Index prompt, Index block) {
  const auto s = pos::key - prompt;
  return s < 0 || (pos::query - pos::query % block <= s && s <= pos::query);
}

/// Chosen blocks. The fine stage of Video Sparse Attention: `chosen` marks the blocks of keys for each block of
/// queries, and `filled` the keys that are not padding.
inline auto chosen_blocks(const Tensor<>& chosen, Index block, const Tensor<>& filled) {
  return mask::block_sparse(chosen, block) && per_key(filled) != 0;
}

// ## Images and video

/// Neighbourhood attention. As in NATTEN, with the patches row by row.
inline auto neighborhood(Index height, Index width, Index size) {
  return mask::neighborhood(Grid(height, width), {size, size});
}

/// Neighbourhoods in tiles. The patches are stored tile by tile, and the size is odd.
inline auto tiled_neighborhood(Index side, Index tile, Index size) {
  const Grid tiles(side / tile, side / tile, tile, tile);
  const auto near = [&](int axis) {
    const auto place = [&](auto p) { return tiles.coordinate(p, axis) * tile + tiles.coordinate(p, axis + 2); };
    return abs(clip(place(pos::query), size / 2, side - 1 - size / 2) - place(pos::key)) <= size / 2;
  };
  return near(0) && near(1);
}

/// Neighbourhoods in any order. Tensors give each patch's row and column, here along Morton's curve.
inline auto listed_neighborhood(const Tensor<>& row, const Tensor<>& column, Index side, Index radius) {
  const auto near = [&](const Tensor<>& x) {
    return abs(per_query(clip(x, radius, side - 1 - radius)) - per_key(x)) <= radius;
  };
  return near(row) && near(column);
}

/// Sliding tiles. A tile of a video sees `size` whole tiles along each axis, and the text that follows sees all.
inline auto sliding_tiles(const Grid<4>& tiles, Index size) {
  const auto near = [&](int axis) {
    const auto first = clip(tiles.query(axis) - size / 2, 0, tiles.sizes()[axis] - size);
    return first <= tiles.key(axis) && tiles.key(axis) < first + size;
  };
  return (near(0) && near(1) && near(2)) || pos::query >= tiles.cells() || pos::key >= tiles.cells();
}

/// Spatial head. As in Sparse VideoGen: the prompt, and the frames nearby.
inline auto spatial_head(Index prompt, Index reach) {
  return pos::query < prompt || pos::key < prompt || abs(pos::offset) < reach;
}

/// Temporal head. The prompt, and the same place in every frame.
inline auto temporal_head(Index prompt, Index frame, Index reach) {
  return pos::query < prompt || pos::key < prompt ||
         abs((pos::query - prompt) % frame - (pos::key - prompt) % frame) < reach;
}

/// Swin. Shifted windows, with a learned bias for each offset within one.
inline auto swin(const Grid<2>& grid, Index size, const Tensor<>& table) {
  return mask::windows(grid, {size, size}, {size / 2, size / 2}) * mask::window_bias(table, grid, {size, size});
}

// ## Biases and soft masks

/// ALiBi. A penalty that grows with the distance.
inline auto alibi(const Tensor<>& slopes) { return mask::causal * exp(-per_head(slopes) * pos::offset); }

/// Sandwich. The products of sinusoidal positions as a bias, which each head scales.
inline auto sandwich(const Tensor<>& products, const Tensor<>& scales) {
  return exp(per_offset(products) * per_head(scales));
}

/// Graphormer's distances. A learned bias for each length of the shortest path between two nodes.
inline auto graph_distance(const Tensor<>& table, const Tensor<>& lengths) {
  return exp(lookup(table, per_pair(lengths)));
}

/// Graphormer's edges. The mean of a learned bias for the kind of each edge on that path, here of up to two.
inline auto graph_edges(const Tensor<>& tables, const Tensor<>& kinds, const Tensor<>& lengths) {
  const auto edge = [&](Index i) {
    return (per_pair(lengths) > i) * lookup(tables.entry(0, i), per_pair(kinds.entry(0, i)));
  };
  return exp((edge(0) + edge(1)) / clip(per_pair(lengths), 1, 2));
}

/// Gaussian. Each query has a centre and a width.
inline auto gaussian(const Tensor<>& centre, const Tensor<>& width) {
  return exp(-2 * square((pos::key + 0.5 - per_query(centre)) / per_query(width)));
}

/// DMAN. A learned mask of the query, the offset and the head.
inline auto dman(const Tensor<>& a, const Tensor<>& p, const Tensor<>& u) {
  return sigmoid(per_query(a) + per_offset(p) + per_head(u));
}

/// Fading DMAN. Beyond the offsets that it tells apart, it fades at a learned rate.
inline auto fading_dman(const Tensor<>& a, const Tensor<>& p, const Tensor<>& u, const Tensor<>& rates) {
  return mask::dynamic(a, p, u) * exp(-per_head(rates) * relu(abs(pos::offset) - p.size() / 2));
}

/// Forget gate. Each position multiplies the weights of all earlier keys by its gate.
inline auto forget(const Tensor<>& log_gates) { return mask::causal * mask::forget(log_gates); }

// ## Scores and denominators

/// Soft-capping. As in Gemma 2. It is also `mask::softcap(cap)`.
inline auto softcap(double cap) { return mask::rescore(cap * tanh(mask::score / cap)); }

/// Another activation. The weights follow gelu(score) + 1 in the place of exp(score).
inline auto activation() { return mask::rescore(log(gelu(mask::score) + 1)); }

/// Learned sink. As in gpt-oss: each head may spend some of its weight on nothing.
inline auto sink(const Tensor<>& logits) { return mask::causal * mask::sink(logits); }

/// Sigmoid attention. No sum divides the weights. It is also `mask::sigmoid_attention(bias)`.
inline auto sigmoid_attention(double bias) { return mask::unnormalized(sigmoid(mask::score + bias)); }

}  // namespace gallery

// A few masks that between them have every kind of leaf. They are few because each type compiles its own kernels.
#pragma once

#include <maskattn/mask/data.hpp>
#include <maskattn/mask/soft.hpp>

#include "conformance/scenarios/variables.hpp"

namespace conformance {

/// `make(fresh, problem)` returns the mask, with its variables from `fresh`.
template <Mask M>
struct Recipe;

template <>
struct Recipe<Mask::full> {
  template <class Fresh>
  static auto make(Fresh& /*fresh*/, const AttentionProblem& /*p*/) {
    return mask::full;
  }
};

template <>
struct Recipe<Mask::dman> {
  template <class Fresh>
  static auto make(Fresh& fresh, const AttentionProblem& p) {
    const auto by_query = fresh.of_queries("_by_query", {p.queries()}) + p.logit_shift;
    const auto by_offset = fresh("_by_offset", {11});
    return mask::dynamic(by_query, by_offset, fresh("_by_head", {p.options.heads}));
  }
};

/// A predicate, a bias and a factor with zeros, over the leaves that DMAN lacks.
template <>
struct Recipe<Mask::mixed> {
  template <class Fresh>
  static auto make(Fresh& fresh, const AttentionProblem& p) {
    const Index heads = p.options.heads;
    // Near the keys' places, 0 to 0.5. From afar its gradient is a small difference of large terms, and mostly
    // rounding.
    const auto centre = per_query(fresh.of_queries("_centre", {p.queries(), heads}, {.size = 0.25}));
    const auto gate = per_key(fresh.of_keys("_gate", {p.keys(), heads}));
    const auto table = per_offset(fresh("_table", {5, heads}));
    return (mask::band(40) || pos::key < 2) * exp(table - square(pos::key / (pos::length + 200) - centre)) *
           relu(gate + 0.7);
  }
};

/// Tables behind indices that vary by pair and by offset, under a layout of blocks.
template <>
struct Recipe<Mask::tabled> {
  template <class Fresh>
  static auto make(Fresh& fresh, const AttentionProblem& p) {
    using B = typename Fresh::backend_type;
    const Sequences& queries = p.options.sequences;
    const Sequences& keys = p.options.key_sequences;
    const Index block = 8 + p.dk;
    const Shape blocks{p.options.heads, (queries.longest() + block - 1) / block, (keys.longest() + block - 1) / block};
    const auto distances = integers<B>({queries.count(), 1, queries.longest(), keys.longest()}, 7);
    const auto by_distance = lookup(fresh("_by_distance", {5}), per_pair(distances));
    const auto by_offset = lookup(fresh("_by_offset", {6, p.options.heads}), abs(pos::offset) / 4);
    const auto by_block = per_block(fresh("_by_block", blocks), block);
    const auto by_sequence =
        per_sequence(fresh("_by_sequence", {queries.count()})) * pos::key / (200 + pos::head + pos::sequence);
    return mask::block_sparse(integers<B>(blocks, 3), block) * sigmoid(by_distance + by_block + by_sequence) *
           exp(by_offset);
  }
};

/// A band whose width and place follow the drawn sizes, so that tiles shrink to strips of every kind.
template <>
struct Recipe<Mask::narrow> {
  template <class Fresh>
  static auto make(Fresh& fresh, const AttentionProblem& p) {
    const auto by_query = per_query(fresh.of_queries("_by_query", {p.queries()}));
    const auto by_key = per_key(fresh.of_keys("_by_key", {p.keys()}));
    return (abs(pos::offset - p.dv) <= p.dk / 4 || pos::key == 70) * sigmoid(by_query + by_key);
  }
};

/// Exponentials below other operations, which only the log form keeps in range, and whole division.
template <>
struct Recipe<Mask::log_form> {
  template <class Fresh>
  static auto make(Fresh& fresh, const AttentionProblem& p) {
    const auto a = exp(per_key(fresh.of_keys("_a", {p.keys()})) + p.logit_shift);
    const auto b = sigmoid(per_offset(fresh("_b", {7})) + p.logit_shift);
    const auto c = exp(per_query(fresh.of_queries("_c", {p.queries()})) + p.logit_shift);
    return where(floor_divide(pos::key, 3) % 4 != 0, a + b, c);
  }
};

/// The score in its own replacement and in a factor, under a predicate and with a sink.
template <>
struct Recipe<Mask::scored> {
  template <class Fresh>
  static auto make(Fresh& fresh, const AttentionProblem& p) {
    const auto cap = 3 + tanh(per_head(fresh("_cap", {p.options.heads})));
    const auto gate = per_key(fresh.of_keys("_gate", {p.keys()}));
    return mask::band(100) * mask::rescore(cap * tanh(mask::score / cap)) * exp(gate * mask::score / 8) *
           mask::sink(fresh("_sink", {p.options.heads}));
  }
};

template <>
struct Recipe<Mask::undivided> {
  template <class Fresh>
  static auto make(Fresh& fresh, const AttentionProblem& p) {
    return mask::sigmoid_attention(per_head(fresh("_bias", {p.options.heads})) - 2);
  }
};

template <>
struct Recipe<Mask::dense_bias> {
  template <class Fresh>
  static auto make(Fresh& fresh, const AttentionProblem& p) {
    const AttentionOptions& o = p.options;
    Shape shape{o.sequences.count(), o.heads, o.sequences.longest(), o.key_sequences.longest()};
    for (int axis = 0; axis < 4; ++axis) shape = (p.shared_axes >> axis & 1) != 0 ? shape.with(axis, 1) : shape;
    return mask::bias(fresh("_bias", shape));
  }
};

}  // namespace conformance

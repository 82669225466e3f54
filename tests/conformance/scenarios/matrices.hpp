// Matrix products, and the operations that work row by row.
#pragma once

#include <maskattn/ops/cross_entropy.hpp>
#include <maskattn/ops/dropout.hpp>
#include <maskattn/ops/embedding.hpp>
#include <maskattn/ops/layer_norm.hpp>
#include <vector>

#include "conformance/scenarios/variables.hpp"

namespace conformance {

/// All of c afterwards. It calls the kernel itself, since no operation reaches every stride with every epilogue.
template <Backend B>
Numbers multiply(const ProductProblem& p) {
  Store<B> store;
  detail::Epilogue<typename B::Scalar> last{
      .write = p.write, .relu = p.relu, .dropout = p.dropout, .sequences = p.sequences};
  const Tensor<B> bias = p.bias ? tensor<B>(*p.bias) : Tensor<B>();
  if (p.bias) last.bias = bias.view().data();
  if (p.residual) last.residual = store.copy(*p.residual).view().matrix();

  const Tensor<B> a = store.copy(p.a);
  const Tensor<B> b = store.copy(p.b);
  Tensor<B> c = tensor<B>(p.c);
  const auto corner = c.mutable_view().matrix().block(0, 0, p.a.rows, p.b.cols);
  if (p.packed) {
    typename B::PackedMatrix packed;
    B::pack(packed, b.view().matrix());
    B::product(corner, a.view().matrix(), packed, last);
  } else {
    B::product(corner, a.view().matrix(), b.view().matrix(), last);
  }
  return numbers(c);
}

template <Backend B>
Var<B> matrix_of(Variables<B>& fresh, const RowProblem& p) {
  return fresh("x", {p.rows, p.cols}, {.size = p.size, .storage = p.storage, .tracked = p.tracked});
}

/// `count` tokens below `limit`. Every other one is the same, as frequent words are.
inline Tokens draw_tokens(Index count, Index limit) {
  Tokens tokens(count);
  for (Index i = 0; i < count; ++i) tokens[i] = static_cast<Token>(i % 2 == 0 ? limit - 1 : Rng(3).bits(i) % limit);
  return tokens;
}

/// Twice, so that the gradients are first written and then added to.
template <Backend B>
Results normalize(const RowProblem& p) {
  Variables<B> fresh;
  const Var<B> x = matrix_of(fresh, p);
  const Var<B> gain = fresh("gain", {p.cols});
  const Var<B> bias = fresh("bias", {p.cols});
  const Var<B> first = layer_norm(x, gain, bias);
  const Var<B> second = first + layer_norm(x, gain, bias, 0.5);
  return fresh.differentiate(second + rms_norm(x, gain, 0.25));
}

template <Backend B>
Results drop(const RowProblem& p) {
  Variables<B> fresh;
  const Sequences sequences{p.rows / 3, 0, p.rows - p.rows / 3};
  return fresh.differentiate(dropout(matrix_of(fresh, p), {0.3, Rng(1)}, sequences));
}

/// Two lookups in one table, as in a model whose source and target share it.
template <Backend B>
Results embed(const RowProblem& p) {
  Variables<B> fresh;
  const Var<B> table = matrix_of(fresh, p);
  const Tokens ids = draw_tokens(2 * p.rows, p.rows);
  const Var<B> first = embedding(table, ids, 0.3);
  return fresh.differentiate(first + embedding(table, Tokens(ids.rbegin(), ids.rend())));
}

template <Backend B>
Results score(const RowProblem& p) {
  Variables<B> fresh;
  const Loss<B> loss = cross_entropy(matrix_of(fresh, p), draw_tokens(p.rows, p.cols), {p.smoothing});
  Results results = fresh.differentiate(loss.total);
  results["surprisals"] = numbers(loss.surprisals);
  return results;
}

template <Backend B>
Results top_k(const Matrix& logits, Index k, Token also) {
  Store<B> store;
  std::vector<detail::Candidate> best(logits.rows * (k + 1));
  B::top_k(best, store.copy(logits).view().matrix(), k, also);
  Results results;
  for (const detail::Candidate& candidate : best) {
    results["tokens"].push_back(candidate.token);
    results["log_probabilities"].push_back(candidate.log_probability);
  }
  return results;
}

}  // namespace conformance

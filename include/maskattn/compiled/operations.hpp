// The operations on variables, with their adjoints.
#pragma once

#include "maskattn/core/compiled.hpp"
#include "maskattn/ops/argmax.hpp"
#include "maskattn/ops/concatenate.hpp"
#include "maskattn/ops/conv1d.hpp"
#include "maskattn/ops/cross_entropy.hpp"
#include "maskattn/ops/cumsum.hpp"
#include "maskattn/ops/layer_norm.hpp"
#include "maskattn/ops/linear.hpp"
#include "maskattn/ops/pad.hpp"
#include "maskattn/ops/pooling.hpp"
#include "maskattn/ops/reshape.hpp"
#include "maskattn/ops/rotary.hpp"
#include "maskattn/ops/scatter_add.hpp"
#include "maskattn/ops/softmax.hpp"
#include "maskattn/ops/sort.hpp"
#include "maskattn/ops/split.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are keywords and types
/// An operation on a formula is compiled by its caller.
#define MASKATTN_OPERATIONS(KEYWORD, B)               \
  namespace maskattn::detail {                        \
  KEYWORD MASKATTN_FUNCTION(fused_linear<B>);         \
  KEYWORD MASKATTN_FUNCTION(matrix_product<B>);       \
  KEYWORD MASKATTN_FUNCTION(convolved<B>);            \
  KEYWORD MASKATTN_FUNCTION(normalized<B>);           \
  KEYWORD MASKATTN_FUNCTION(rotated<B>);              \
  KEYWORD MASKATTN_FUNCTION(split_at<B>);             \
  KEYWORD MASKATTN_FUNCTION(bordered<B>);             \
  KEYWORD MASKATTN_FUNCTION(extreme<B>);              \
  KEYWORD MASKATTN_FUNCTION(variance_to<B>);          \
  KEYWORD MASKATTN_FUNCTION(softmax_along<B>);        \
  KEYWORD MASKATTN_FUNCTION(logsumexp_to<B>);         \
  KEYWORD MASKATTN_FUNCTION(joined<B>);               \
  KEYWORD MASKATTN_FUNCTION(indexed<B>);              \
  KEYWORD MASKATTN_FUNCTION(taken<B>);                \
  KEYWORD MASKATTN_FUNCTION(scattered<B>);            \
  KEYWORD MASKATTN_FUNCTION(accumulated<B>);          \
  KEYWORD MASKATTN_FUNCTION(ordered<B>);              \
  KEYWORD MASKATTN_FUNCTION(best_columns<B>);         \
  KEYWORD MASKATTN_FUNCTION(loss_of_logits<B>);       \
  KEYWORD MASKATTN_FUNCTION(loss_of_states<B>);       \
  KEYWORD MASKATTN_FUNCTION(statement<B, Var<B>>);    \
  KEYWORD MASKATTN_FUNCTION(statement<B, Tensor<B>>); \
  }                                                   \
  namespace maskattn {                                \
  KEYWORD MASKATTN_FUNCTION(embedding<Var<B>>);       \
  KEYWORD MASKATTN_FUNCTION(dropout<Var<B>>);         \
  KEYWORD MASKATTN_FUNCTION(reshape<Var<B>>);         \
  KEYWORD MASKATTN_FUNCTION(sum_pool<Var<B>>);        \
  KEYWORD MASKATTN_FUNCTION(mean_pool<Var<B>>);       \
  KEYWORD MASKATTN_FUNCTION(max_pool<Var<B>>);        \
  }
// NOLINTEND(bugprone-macro-parentheses)

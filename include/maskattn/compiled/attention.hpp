// Attention around its kernels, and the kernels of the commonest masks.
#pragma once

#include "maskattn/attention/in_context.hpp"
#include "maskattn/core/compiled.hpp"
#include "maskattn/mask/static.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are keywords and types
/// The masks are those that need no tensor.
#define MASKATTN_ATTENTION(KEYWORD, B)                                          \
  namespace maskattn::detail {                                                  \
  KEYWORD class ForwardRecord<B>;                                               \
  KEYWORD MASKATTN_FUNCTION(held_attention<B>);                                 \
  KEYWORD MASKATTN_FUNCTION(held_weights<B>);                                   \
  KEYWORD MASKATTN_FUNCTION(attention_step<B>);                                 \
  KEYWORD MASKATTN_FUNCTION(best_keys<B>);                                      \
  KEYWORD MASKATTN_FUNCTION(best_keys_step<B>);                                 \
  KEYWORD struct FusedMask<B, FullFormula>;                                     \
  KEYWORD struct FusedMask<B, BoundMask<B, decltype(mask::causal)>>;            \
  KEYWORD struct FusedMask<B, BoundMask<B, decltype(mask::band(0))>>;           \
  KEYWORD struct FusedMask<B, BoundMask<B, decltype(mask::sliding_window(1))>>; \
  }
// NOLINTEND(bugprone-macro-parentheses)

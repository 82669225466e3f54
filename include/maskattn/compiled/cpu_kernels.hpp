// The CPU's kernels that depend on no formula, or only on the commonest.
#pragma once

#include "maskattn/backend/cpu/cpu.hpp"
#include "maskattn/core/compiled.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are keywords and types
/// KEYWORD is `template` or `extern template`, here and in the other lists.
#define MASKATTN_CPU_KERNELS(KEYWORD, S)                                                                            \
  namespace maskattn::detail {                                                                                      \
  KEYWORD void multiply(MatrixView<S>, MatrixView<const S>, MatrixView<const S>, const Epilogue<S>&);               \
  KEYWORD void multiply(MatrixView<S>, MatrixView<const S>, const PackedPanels<S>&, const Epilogue<S>&);            \
  KEYWORD void likeliest_tokens(std::span<Candidate>, MatrixView<const S>, Index, Token);                           \
  KEYWORD void likeliest_tokens(std::span<Candidate>, MatrixView<const S>, const PackedPanels<S>&, const S*, Index, \
                                Token);                                                                             \
  KEYWORD void find_best_keys(const AttentionArguments<S>&);                                                        \
  KEYWORD void find_best_keys(const StepArguments<S>&);                                                             \
  KEYWORD Rows<S> copy_rows(S*, Index, MatrixView<const S>);                                                        \
  KEYWORD class HeldPanels<S>;                                                                                      \
  KEYWORD MASKATTN_FUNCTION(pack_matrix<S>);                                                                        \
  KEYWORD MASKATTN_FUNCTION(multiply_batches<S>);                                                                   \
  KEYWORD MASKATTN_FUNCTION(attend_tiles<S>);                                                                       \
  KEYWORD MASKATTN_FUNCTION(weigh_tiles<S>);                                                                        \
  KEYWORD MASKATTN_FUNCTION(differentiate_tiles<S>);                                                                \
  KEYWORD MASKATTN_FUNCTION(attend_few<S>);                                                                         \
  KEYWORD MASKATTN_FUNCTION(normalize_rows<S>);                                                                     \
  KEYWORD MASKATTN_FUNCTION(normalize_rows_backward<S>);                                                            \
  KEYWORD MASKATTN_FUNCTION(drop_out<S>);                                                                           \
  KEYWORD MASKATTN_FUNCTION(gather_scaled<S>);                                                                      \
  KEYWORD MASKATTN_FUNCTION(scatter_scaled<S>);                                                                     \
  KEYWORD MASKATTN_FUNCTION(scan_lines<S>);                                                                         \
  KEYWORD MASKATTN_FUNCTION(order_lines<S>);                                                                        \
  KEYWORD MASKATTN_FUNCTION(smoothed_cross_entropy<S>);                                                             \
  KEYWORD MASKATTN_FUNCTION(reduce_sequences<S>);                                                                   \
  KEYWORD MASKATTN_FUNCTION(run_statement<S>);                                                                      \
  KEYWORD MASKATTN_FUNCTION(evaluate_statement<S, Constant>);                                                       \
  }
// NOLINTEND(bugprone-macro-parentheses)

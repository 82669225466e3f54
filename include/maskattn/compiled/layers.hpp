// The layers, the sublayers of a Mask Attention Network, the encoder and the optimisers.
#pragma once

#include "maskattn/compiled/operations.hpp"
#include "maskattn/core/compiled.hpp"
#include "maskattn/models/encoder.hpp"
#include "maskattn/train/adamw.hpp"
#include "maskattn/train/sgd.hpp"
#include "maskattn/train/shards.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are keywords and types
/// All of a sublayer but its mask. It is what `check_mask` needs too.
#define MASKATTN_SUBLAYER_PARTS(KEYWORD, B)   \
  MASKATTN_OPERATIONS(KEYWORD, B)             \
  namespace maskattn {                        \
  KEYWORD class Setup<B>;                     \
  KEYWORD class detail::AttentionSublayer<B>; \
  }

/// What an `Encoder<Stack<DMAN, SAN, FFN>>` needs, to be trained by hand.
#define MASKATTN_LAYERS(KEYWORD, B)                    \
  namespace maskattn::detail {                         \
  KEYWORD class Tower<B>;                              \
  KEYWORD class EncoderOn<B>;                          \
  KEYWORD class ShardedGradients<B>;                   \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<SAN, B>);   \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<FFN, B>);   \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<DMAN, B>);  \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<Cross, B>); \
  }                                                    \
  namespace maskattn {                                 \
  KEYWORD class AdamW<B>;                              \
  KEYWORD class SGD<B>;                                \
  }

/// The other standard sublayers, and their registry.
#define MASKATTN_SUBLAYERS(KEYWORD, B)                                              \
  namespace maskattn::detail {                                                      \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<MaskAttention<AnyBand>, B>);             \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<HalfSMAN, B>);                           \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<RootSMAN, B>);                           \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<GaussianSAN<>, B>);                      \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<GaussianSAN<GaussianWindow::layer>, B>); \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<GaussianSAN<GaussianWindow::fixed>, B>); \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<CCAN, B>);                               \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<ALiBi, B>);                              \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<T5Bias, B>);                             \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<MaskAttention<AnyTreeBand>, B>);         \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<TreeDMAN, B>);                           \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<FadingDMAN, B>);                         \
  KEYWORD MASKATTN_FUNCTION(build_sublayer<ForgettingSAN, B>);                      \
  KEYWORD MASKATTN_FUNCTION(standard_registry<B>);                                  \
  }
// NOLINTEND(bugprone-macro-parentheses)

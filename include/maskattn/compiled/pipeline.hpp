// The models as the run-time model holds them.
#pragma once

#include "maskattn/core/compiled.hpp"
#include "maskattn/pipeline/make_device.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are keywords and types
/// One copy serves all stacks.
#define MASKATTN_PIPELINE(KEYWORD, B)                            \
  namespace maskattn::detail {                                   \
  KEYWORD MASKATTN_FUNCTION(token_model_of<Seq2SeqOn<B>>);       \
  KEYWORD MASKATTN_FUNCTION(token_model_of<CmlmOn<B>>);          \
  KEYWORD MASKATTN_FUNCTION(token_model_of<LanguageModelOn<B>>); \
  KEYWORD MASKATTN_FUNCTION(token_model_of<TextEncoderOn<B>>);   \
  KEYWORD MASKATTN_FUNCTION(device_with<B>);                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

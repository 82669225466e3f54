// The models on tokens, with their search, training and measures.
#pragma once

#include "maskattn/analysis/locality.hpp"
#include "maskattn/core/compiled.hpp"
#include "maskattn/decode/generate.hpp"
#include "maskattn/models/language_model.hpp"
#include "maskattn/models/seq2seq.hpp"
#include "maskattn/models/text_encoder.hpp"
#include "maskattn/train/trainer.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are keywords and types
/// One copy serves all stacks.
#define MASKATTN_MODELS(KEYWORD, B)                               \
  namespace maskattn::detail {                                    \
  KEYWORD class Seq2SeqOn<B>;                                     \
  KEYWORD MASKATTN_FUNCTION(make_batch_loss<Seq2SeqOn<B>>);       \
  KEYWORD MASKATTN_FUNCTION(search_all<Seq2SeqOn<B>>);            \
  KEYWORD class CmlmOn<B>;                                        \
  KEYWORD MASKATTN_FUNCTION(make_batch_loss<CmlmOn<B>>);          \
  KEYWORD MASKATTN_FUNCTION(search_all<CmlmOn<B>>);               \
  KEYWORD class LanguageModelOn<B>;                               \
  KEYWORD MASKATTN_FUNCTION(make_batch_loss<LanguageModelOn<B>>); \
  KEYWORD MASKATTN_FUNCTION(search_all<LanguageModelOn<B>>);      \
  KEYWORD class TextEncoderOn<B>;                                 \
  KEYWORD MASKATTN_FUNCTION(make_batch_loss<TextEncoderOn<B>>);   \
  KEYWORD class TrainerOn<B>;                                     \
  KEYWORD MASKATTN_FUNCTION(mean_loss<B>);                        \
  KEYWORD MASKATTN_FUNCTION(pair_scores<B>);                      \
  KEYWORD MASKATTN_FUNCTION(measure_localness<B>);                \
  KEYWORD MASKATTN_FUNCTION(measure_entropy<B>);                  \
  }
// NOLINTEND(bugprone-macro-parentheses)

// Compiles and links only if maskattn::io brings nlohmann/json, ICU and both SentencePiece libraries with it.
#include <sentencepiece_trainer.h>
#include <unicode/ucnv.h>
#include <unicode/ucol.h>

#include <nlohmann/json_fwd.hpp>

bool uses_both_libraries() {
  const sentencepiece::SentencePieceProcessor processor;
  return processor.status().ok() || sentencepiece::SentencePieceTrainer::Train("").ok() ||
         ucnv_countAvailable() == ucol_countAvailable();
}

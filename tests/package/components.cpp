// Compiles and links only if maskattn::io brings nlohmann/json, utf8proc and both SentencePiece libraries with it.
#include <sentencepiece_trainer.h>
#include <utf8proc.h>

#include <nlohmann/json_fwd.hpp>

bool uses_both_libraries() {
  const sentencepiece::SentencePieceProcessor processor;
  return processor.status().ok() || sentencepiece::SentencePieceTrainer::Train("").ok() ||
         utf8proc_version() == nullptr;
}

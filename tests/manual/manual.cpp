// Every block of C++ in the manual, with the names that it takes for granted. It is compiled, but not linked or run.
#include <atomic>
#include <cassert>
#include <fstream>
#include <iostream>
#include <maskattn/program.hpp>
#include <maskattn/storage.hpp>
#include <maskattn/tokenizer.hpp>
#include <maskattn/translation.hpp>
#if __has_include(<dlpack/dlpack.h>)
#include <maskattn/dlpack.hpp>
#endif
#if HAS_MPI
#include <maskattn/mpi.hpp>
#endif

#include "missing.inc"

using namespace maskattn;
using Model = Seq2Seq<Stack<DMAN, SAN, FFN>, Stack<DMAN, SAN, Cross, FFN>>;

bool read(const Tensor<>& frame);
bool read(std::array<float, 128>& buffer);
void write(const Var<>& y);
void write(const float* y);

// clang-format off

namespace readme {
#include "README_1.inc"
#include "README_4.inc"
void fragments(Tensor<> frame, Tensor<> q, Tensor<> k, Tensor<> v, Var<> slope) {
  #include "README_2.inc"
  #include "README_3.inc"
}
}

namespace library_page {
#include "library_4.inc"
void fragments() {
  #include "library_1.inc"
  #include "library_2.inc"
  #include "library_3.inc"
  #include "library_5.inc"
  #include "library_6.inc"
  #include "library_7.inc"
}
}

void vocabularies_page() {
  #include "vocabularies_1.inc"
}

void attention_page() {
  #include "attention_1.inc"
}
void without_a_tape(float* q, float* k, float* v, float* y, float* dq, float* dk, float* dv, float* dy) {
  #include "attention_2.inc"
}

namespace masks_page {
#include "masks_5.inc"
#include "masks_6.inc"
void fragments(Tensor<> q, Tensor<> k, Tensor<> v, Var<> gate) {
  #include "masks_1.inc"
  #include "masks_2.inc"
  #include "masks_3.inc"
  #include "masks_7.inc"
}
void trees(const ModelConfig& config, Tensor<> x) {
  #include "masks_4.inc"
}
}

void variant_pages(Tensor<> q, Tensor<> k, Tensor<> v, Var<> logits, Var<> temperatures, Var<> table, Tensor<> recent_k,
                   Tensor<> recent_v, Tensor<> prompt_k, Tensor<> prompt_v) {
  #include "skipping_1.inc"
  #include "scores_1.inc"
  #include "scores_2.inc"
  #include "grids_1.inc"
}

namespace sublayers_page {
#include "sublayers_2.inc"
void fragments(Tensor<> q, Tensor<> k, Tensor<> v) {
  #include "sublayers_1.inc"
  #include "sublayers_3.inc"
}
}

namespace program_page {
#include "program_1.inc"
}

void own_model_page() {
  #include "own-model_1.inc"
  #include "own-model_2.inc"
  #include "own-model_3.inc"
  #include "own-model_4.inc"
  #include "own-model_5.inc"
}

void operations_page() {
  #include "operations_1.inc"
}

void memory_page() {
  #include "memory_1.inc"
#if __has_include(<dlpack/dlpack.h>)
  #include "memory_2.inc"
#endif
}

void convolution_page(Tensor<> samples, Tensor<> frame) {
  #include "convolution_1.inc"
  #include "convolution_2.inc"
}

void streaming_page(Tensor<> longest_input, Tensor<> any_shorter_input) {
  #include "streaming_1.inc"
  {
    #include "streaming_2.inc"
  }
}

void inspect_page(const Encoder<Stack<DMAN, SAN, FFN>>& encoder, Tensor<> frames) {
  #include "inspect_1.inc"
  #include "inspect_2.inc"
  #include "inspect_3.inc"
}

void search_page(const Model& model) {
  #include "search_1.inc"
  #include "search_2.inc"
  #include "precision_1.inc"
}

void tasks_page(const Tokens& tokens, const Tokens& held_out, const std::vector<Tokens>& prompts) {
  #include "tasks_1.inc"
  #include "tasks_2.inc"
}

void pretrained_page() {
  #include "pretrained_1.inc"
  #include "pretrained_2.inc"
  #include "pretrained_3.inc"
}

void encoders_page() {
  #include "encoders_1.inc"
  #include "encoders_2.inc"
  #include "encoders_3.inc"
  #include "encoders_4.inc"
}

void language_models_page() {
  #include "language-models_1.inc"
  #include "language-models_2.inc"
}

void other_pages() {
  #include "experiments_1.inc"
  #include "long-runs_1.inc"
  #include "scoring_1.inc"
}

#if HAS_MPI
void ranks_page(const ModelConfig& config, const std::vector<Example>& corpus, const std::vector<Example>& validation) {
  #include "ranks_1.inc"
}
#endif

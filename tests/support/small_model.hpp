// A small model and its corpus. No backend is included, so a .cu file can use them.
#pragma once

#include <algorithm>
#include <maskattn/models/seq2seq.hpp>
#include <utility>
#include <vector>

namespace support {

using namespace maskattn;

template <Backend B = Cpu<float>>
using Man = Seq2Seq<Stack<DMAN, SAN, FFN>, Stack<DMAN, SAN, Cross, FFN>, B>;

inline ModelConfig small_config() {
  return {.layers = 2,
          .dim = 12,
          .heads = 2,
          .ffn_dim = 20,
          .vocabulary = 17,
          .max_positions = 160,
          .reach = 3,
          .attention_dropout = 0.1,
          .inner_dropout = 0.1};
}

/// Each target is its source backward.
inline std::vector<Example> reversals(Index count, Index longest = 7, std::uint64_t seed = 1) {
  std::vector<Example> examples(count);
  for (Index i = 0; i < count; ++i) {
    const Rng rng = Rng(seed).fold(i);
    for (Index t = 0; std::cmp_less_equal(t, rng.bits() % longest); ++t) {
      examples[i].source.push_back(static_cast<Token>(3 + rng.bits(t + 1) % 14));
    }
    examples[i].target.assign(examples[i].source.rbegin(), examples[i].source.rend());
  }
  return examples;
}

inline std::vector<Tokens> sources_of(const std::vector<Example>& examples) {
  std::vector<Tokens> sources(examples.size());
  std::ranges::transform(examples, sources.begin(), &Example::source);
  return sources;
}

template <class Model>
std::vector<double> all_weights(const Model& model) {
  std::vector<double> all;
  for (const auto& parameter : model.parameters()) {
    for (const double x : parameter.value().to_vector()) all.push_back(x);
  }
  return all;
}

}  // namespace support

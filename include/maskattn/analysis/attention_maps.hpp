// Each head's mask and attention over one sequence, as plain numbers on the host.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "maskattn/analysis/results.hpp"
#include "maskattn/autodiff/context.hpp"
#include "maskattn/layers/config.hpp"
#include "maskattn/models/batch.hpp"

namespace maskattn {
namespace detail {

inline std::vector<std::string> positions_up_to(Index count) {
  std::vector<std::string> labels(count);
  for (Index i = 0; i < count; ++i) labels[i] = std::to_string(i);
  return labels;
}

/// The first queries and keys of an observed tensor.
template <Backend B>
AttentionMap::Numbers corner_of(const Tensor<B>& observed, Index queries, Index keys, bool over_largest) {
  const auto all = observed.slice(0, 0, queries).to_vector();
  const Index heads = observed.shape()[1];
  AttentionMap::Numbers numbers(heads);
  for (Index i = 0; i < queries * heads; ++i) {
    const auto row = std::span(all).subspan(i * observed.cols(), observed.cols());
    const double largest = over_largest && keys > 0 ? std::ranges::max(row) : 0;
    for (double& x : numbers[i % heads].emplace_back(row.begin(), row.begin() + keys)) x /= largest > 0 ? largest : 1;
  }
  return numbers;
}

}  // namespace detail

/// The maps of every sublayer that `pass` runs, over the first sequence of its batch. Their labels are positions.
///
///     auto maps = record_maps([&](const Context<>& context) { encoder(context, frames); });
template <Backend B = Cpu<float>>
std::vector<AttentionMap> record_maps(const std::type_identity_t<std::function<void(const Context<B>&)>>& pass,
                                      const MapOptions& options = {}) {
  detail::require(options.max_tokens > 0, "max_tokens is ", options.max_tokens, ", but must be 1 or more");
  std::vector<AttentionMap> maps;
  const AttentionObserver<B> observe = [&](const ObservedAttention<B>& seen) {
    if (seen.queries.count() == 0 || !detail::is_chosen(options.sublayers, seen.sublayer, seen.kind)) return;
    const Index queries = std::min(seen.queries.length(0), options.max_tokens);
    const Index keys = std::min(seen.keys.length(0), options.max_tokens);
    maps.push_back({seen.sublayer, seen.kind, seen.cross,
                    queries < seen.queries.length(0) || keys < seen.keys.length(0), detail::positions_up_to(queries),
                    detail::positions_up_to(keys), detail::corner_of(seen.mask(), queries, keys, true),
                    detail::corner_of(seen.weights(), queries, keys, false)});
  };
  pass({.observer = &observe});
  return maps;
}

/// The maps of a `Seq2Seq`, a `Cmlm`, a `LanguageModel` or a `TextEncoder`, labelled with the tokens that it reads, as
/// `spell` writes them. A `Cmlm` hides some of the target, as in `evaluate`; those tokens are in square brackets.
template <class Model>
std::vector<AttentionMap> attention_maps(
    const Model& model, const Example& example, const MapOptions& options = {},
    const std::function<std::string(Token)>& spell = [](Token id) { return std::to_string(id); }) {
  using B = typename Model::backend_type;
  const auto batch = detail::batch_for<Model>({&example, 1}, std::array<Index, 1>{0});
  const auto spelled = [&](const TokenBatch& side) {
    std::vector<std::string> labels;
    for (const Token id : side.tokens(detail::markers_of(model.config()))) labels.push_back(spell(id));
    return labels;
  };
  std::vector<std::string> input = spelled(batch.input);
  std::vector<std::string> source = input;
  if constexpr (requires { batch.source; }) source = spelled(batch.source);
  if constexpr (requires { batch.hidden_rows; }) {
    for (std::size_t i = 0; i < batch.hidden_rows.size(); ++i) {
      input[batch.hidden_rows[i]] = detail::concat('[', spell(batch.hidden_tokens[i]), ']');
    }
  }
  const Index slots = requires { batch.hidden_rows; } ? 1 : 0;  // the decoder does not see the length slot

  auto maps = record_maps<B>([&](const Context<B>& context) { model.loss(context, batch); }, options);
  for (AttentionMap& map : maps) {
    const std::vector<std::string>& own = map.sublayer.starts_with("encoder.") ? source : input;
    for (std::size_t t = 0; t < map.queries.size(); ++t) map.queries[t] = own.at(t);
    for (std::size_t s = 0; s < map.keys.size(); ++s) map.keys[s] = map.cross ? source.at(s + slots) : own.at(s);
  }
  return maps;
}

}  // namespace maskattn

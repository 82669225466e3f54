// Adds each row's position in its sequence to it: as fixed sinusoids, or as learned rows.
#pragma once

#include <cmath>
#include <optional>

#include "maskattn/attention/in_context.hpp"
#include "maskattn/layers/flow.hpp"
#include "maskattn/layers/setup.hpp"
#include "maskattn/ops/embedding.hpp"

namespace maskattn::detail {

/// The sine and cosine of position / 10000^(2i / dim) (Vaswani et al. 2017), in columns 2i and 2i + 1, or else in
/// column i of each half.
inline double sinusoid(Index position, Index col, Index dim, bool halves) {
  const Index sines = ceil_div(dim, 2);
  const Index i = halves ? col % sines : col / 2;
  const double angle =
      static_cast<double>(position) * std::pow(1e4, -static_cast<double>(2 * i) / static_cast<double>(dim));
  return (halves ? col < sines : col % 2 == 0) ? std::sin(angle) : std::cos(angle);
}

template <Backend B>
Tensor<B> sinusoids(Index positions, Index dim, bool halves = false) {
  return Tensor<B>::generate({positions, dim}, [=](Index i) { return sinusoid(i / dim, i % dim, dim, halves); });
}

template <Backend B>
class PositionEncoding {
 public:
  PositionEncoding(const Setup<B>& setup, const ModelConfig& config) {
    const bool halves = config.positions == Positions::sinusoid_halves;
    if (config.positions == Positions::sinusoid || halves)
      fixed_ = sinusoids<B>(config.max_positions, config.dim, halves);
    if (config.positions == Positions::learned) {
      const double deviation = 1 / std::sqrt(static_cast<double>(config.dim));
      learned_ = setup.parameter("weight", {config.max_positions, config.dim}, init::normal(deviation));
    }
  }

  Var<B> operator()(const Context<B>& context, const Var<B>& x, const Flow<B>& flow) const {
    if (!learned_ && !fixed_.defined()) return x;
    const Var<B> table = learned_ ? context(*learned_) : Var<B>(fixed_);
    if (!flow.positions.empty()) {
      require(std::ssize(flow.positions) == x.rows(), "Flow: ", flow.positions.size(), " positions for ", x.rows(),
              " rows");
      require(TokenRange(flow.positions).lies_below(table.rows()),
              "a position lies outside the model's max_positions, ", table.rows());
      return x + embedding(table, flow.positions);
    }
    const Sequences& sequences = flow.sequences;
    const Index first = first_position(context);
    require(first + sequences.longest() <= table.rows(), "a sequence of ", first + sequences.longest(),
            " positions is longer than the model's max_positions, ", table.rows(),
            context.stream != nullptr ? ". An endless stream needs a model with Positions::none or rotary" : "");
    PoolVector<Token> positions;
    positions.reserve(x.rows());
    for (Index i = 0; i < sequences.count(); ++i) {
      for (Index t = 0; t < sequences.length(i); ++t) positions.push_back(static_cast<Token>(first + t));
    }
    return x + embedding(table, positions);
  }

 private:
  Tensor<B> fixed_;
  std::optional<Parameter<B>> learned_;
};

}  // namespace maskattn::detail

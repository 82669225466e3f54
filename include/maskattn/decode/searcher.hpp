// What chooses the tokens of one sentence's outputs, step by step.
#pragma once

#include <vector>

#include "maskattn/decode/proposer.hpp"
#include "maskattn/decode/request.hpp"

namespace maskattn::detail {

using Hypotheses = std::vector<Hypothesis>;

class Searcher {
 public:
  virtual ~Searcher() = default;

  /// The unfinished hypotheses. There are none once the search is over.
  virtual const Hypotheses& live() const = 0;

  virtual Hypotheses finished() const = 0;

  /// Begins a step. Returns how many of the likeliest tokens `extend` wants of each live hypothesis.
  virtual Index prepare() = 0;

  /// The live hypotheses are the proposer's rows from `first` on. Returns the parent of each new one.
  virtual std::vector<Index> extend(Proposer& proposer, Index first) = 0;
};

}  // namespace maskattn::detail

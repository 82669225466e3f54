// The plain twin of the cached proposers: it asks a function about each whole output.
#pragma once

#include <algorithm>
#include <functional>
#include <maskattn/decode/proposer.hpp>
#include <utility>
#include <vector>

namespace support {

using namespace maskattn;

class PlainProposer : public detail::Proposer {
 public:
  /// The log-probability of each token after an output.
  using Next = std::function<std::vector<double>(const Tokens& output)>;

  explicit PlainProposer(Next next) : next_(std::move(next)) {}

  void advance(std::span<const Index> parents, std::span<const Token> tokens, Index k) override {
    const std::vector<Row> before = std::exchange(rows_, std::vector<Row>(parents.size()));
    for (std::size_t i = 0; i < parents.size(); ++i) {
      Row& row = rows_[i];
      if (!before.empty()) (row.output = before[parents[i]].output).push_back(tokens[i]);
      row.all = next_(row.output);
      for (const double each : row.all) row.best.push_back({static_cast<Token>(row.best.size()), each});
      std::ranges::stable_sort(row.best, std::greater{}, &detail::Candidate::log_probability);
      row.best.resize(std::min(k, std::ssize(row.best)));
    }
  }

  std::span<const detail::Candidate> likeliest(Index row) const override { return rows_[row].best; }
  std::span<const double> log_probabilities(Index row) override { return rows_[row].all; }

 private:
  struct Row {
    Tokens output;
    std::vector<double> all;
    std::vector<detail::Candidate> best;
  };

  Next next_;
  std::vector<Row> rows_;
};

}  // namespace support

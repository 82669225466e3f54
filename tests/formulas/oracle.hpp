// A mask as a tree that is built at run time, and attention under it as a dense loop. It shares no code with the
// library. It computes with ordinary numbers, in a `long double` whose range makes a log form needless.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <numbers>
#include <vector>

#include <maskattn/core/random.hpp>
#include <maskattn/core/shape.hpp>

namespace oracle {

using maskattn::Index;
using Real = long double;
using Reals = std::vector<Real>;

struct At {
  Index sequence, head, t, s, length;
  Index query_index, query_row, key_row;
};

/// Numbers with their gradients. `sizes` add up the magnitudes of each gradient's terms, which rounding is relative to.
struct Table {
  Reals values;
  Reals gradients = Reals(values.size());
  Reals sizes = Reals(values.size());
};

/// An operation's value and its derivatives by each operand.
struct Local {
  Real value;
  Real by_a = 0;
  Real by_b = 0;
};

struct Node {
  std::function<Local(const At&, Real a, Real b)> rule;
  std::vector<Node> operands{};
  std::shared_ptr<Table> table{};  ///< Of a leaf that reads element `rule(...).value` of it.
};

/// In a mask, zero hides whatever it multiplies.
inline Real times(Real a, Real b) { return a == 0 || b == 0 ? 0 : a * b; }

/// Evaluates trees. With `noise`, each result that is not whole is moved by about a rounding of its logarithm, which
/// shows how far single precision may stray on this formula.
class Evaluator {
 public:
  explicit Evaluator(int noise) : noise_(noise) {}

  Real value(const Node& node, const At& at) {
    steps_.clear();
    return forward(node, at);
  }

  /// After `value`.
  void differentiate(Real g, Real size) {
    auto step = steps_.crbegin();
    backward(step, g, size);
  }

 private:
  struct Step {
    const Node* node;
    Local local;
  };

  Real forward(const Node& node, const At& at) {
    const Real a = node.operands.empty() ? 0 : forward(node.operands[0], at);
    const Real b = node.operands.size() < 2 ? 0 : forward(node.operands[1], at);
    const Local local = steps_.emplace_back(&node, node.rule(at, a, b)).local;
    if (node.table) return node.table->values.at(static_cast<std::size_t>(local.value));
    const Real y = local.value;
    const bool exact = noise_ == 0 || (y == std::floor(y) && std::abs(y) < 1e7 && y != 1) || !std::isfinite(y);
    if (exact || (y == 1 && local.by_a == std::floor(local.by_a) && local.by_b == std::floor(local.by_b))) return y;
    return y * (1 + 1e-7 * (1 + std::abs(std::ilogb(y))) * (2 * maskattn::Rng(noise_).uniform(draws_++) - 1));
  }

  void backward(std::vector<Step>::const_reverse_iterator& step, Real g, Real size) {
    const auto [node, local] = *step++;
    if (node->table) {
      node->table->gradients[static_cast<std::size_t>(local.value)] += g;
      node->table->sizes[static_cast<std::size_t>(local.value)] += size;
    }
    if (node->operands.size() == 2) backward(step, times(g, local.by_b), times(size, std::abs(local.by_b)));
    if (!node->operands.empty()) backward(step, times(g, local.by_a), times(size, std::abs(local.by_a)));
  }

  int noise_;
  Index draws_ = 0;
  std::vector<Step> steps_;
};

/// Attention with heads of width 1, whose queries are the last positions of their sequences.
struct Attention {
  static constexpr Index heads = 2;
  std::vector<Index> queries;
  std::vector<Index> keys;
  bool causal;
  Table q, k, v, dy;
  Reals y = Reals(q.values.size());

  /// Fills y and every gradient.
  void run(const Node& mask, int noise) {
    Evaluator evaluator(noise);
    for (Index i = 0, query_row = 0, key_row = 0; i < std::ssize(keys); key_row += keys[i++]) {
      for (Index n = 0; n < queries[i]; ++n, ++query_row) {
        const Index t = keys[i] - queries[i] + n;
        for (Index head = 0; head < heads; ++head) {
          run_row(mask, evaluator, {i, head, t, 0, causal ? t + 1 : keys[i], n, query_row, key_row});
        }
      }
    }
  }

 private:
  void run_row(const Node& mask, Evaluator& evaluator, const At& first) {
    const Index query = first.query_row * heads + first.head;
    const auto for_each_key = [&](const auto& visit) {
      for (At at = first; at.s < at.length; ++at.s, ++at.key_row) {
        const Index key = at.key_row * heads + at.head;
        visit(key, evaluator.value(mask, at), std::exp(q.values[query] * k.values[key]));
      }
    };
    Real total = 0;
    Real weighted = 0;
    for_each_key([&](Index key, Real m, Real e) {
      total += m < 0 ? std::nanl("") : m * e;
      weighted += m * e * v.values[key];
    });
    y[query] = total == 0 ? 0 : weighted / total;
    if (total == 0) return;
    for_each_key([&](Index key, Real m, Real e) {
      const Real g = e / total * dy.values[query] * (v.values[key] - y[query]);
      const Real size = e / total * std::abs(dy.values[query]) * (1 + std::abs(v.values[key]));
      evaluator.differentiate(g, size);
      v.gradients[key] += m * e / total * dy.values[query];
      q.gradients[query] += m * g * k.values[key];
      k.gradients[key] += m * g * q.values[query];
    });
  }
};

}  // namespace oracle

// A mask's formula behind a plain function, with all the tensors that a call needs.
#pragma once

#include <functional>
#include <limits>
#include <maskattn/maskattn.hpp>
#include <span>
#include <string>
#include <utility>

#include "density.hpp"
#include "tensors.hpp"

namespace bench {

struct Workload {
  Tensors tensors;
  std::function<void()> call;
  double density = 1;
};

struct Mask {
  /// `formula(tensors)` draws the mask's tensors and returns the mask.
  template <class Formula>
  Mask(std::string called, Formula formula, Index up_to = std::numeric_limits<Index>::max())
      : name(std::move(called)), longest(up_to), prepare([formula](const Case& c) { return workload(formula, c); }) {}

  std::string name;
  Index longest;  ///< Of the default lengths.
  std::function<Workload(const Case&)> prepare;

 private:
  static Workload workload(const auto& formula, const Case& c) {
    using namespace maskattn;
    const auto [batch, heads, length, width] = c.size;
    const Shape shape = c.heads_inside ? Shape{batch, length, heads, width} : Shape{batch, heads, length, width};
    const AttentionOptions options{.layout = c.heads_inside ? Layout::bthd : Layout::bhtd};

    Tensors x(c.size);
    const auto mask = formula(x);
    auto call = [=, q = x.random("q", shape), k = x.random("k", shape), v = x.random("v", shape),
                 dy = x.random("dy", shape), y = x.result("y", shape), dq = x.result("dq", shape),
                 dk = x.result("dk", shape), dv = x.result("dv", shape)]() mutable {
      auto pass = attention_into(y, q, k, v, mask, options);
      if (c.backward) pass.backward(dy, dq, dk, dv);
    };
    return {x, call, density(mask, c.size)};
  }
};

/// All that masks.cpp lists.
std::span<const Mask> masks();

/// Throws if there is none of that name.
const Mask& find_mask(const std::string& name);

}  // namespace bench

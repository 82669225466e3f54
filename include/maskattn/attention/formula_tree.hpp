// A formula's tree as text, to see what the compiler is given to fuse and differentiate.
#pragma once

#include <string>

#include "maskattn/attention/mask_binding.hpp"
#include "maskattn/mask/positions.hpp"

namespace maskattn {
namespace detail {

template <class Rule>
const char* leaf_name(const Position<Rule>& /*leaf*/) {
  if constexpr (requires { Rule::name; }) return Rule::name;
  return "position";
}

template <class Leaf>
const char* leaf_name(const Leaf& /*leaf*/) {
  return Leaf::name;
}

/// Its first line follows `branch`, and the others `indent`.
template <class E>
std::string subtree(const E& e, const std::string& branch, const std::string& indent) {
  const auto line = [&](const auto&... label) { return concat(branch, label..., '\n'); };
  const auto child = [&](const auto& operand) { return subtree(operand, indent + "|- ", indent + "|  "); };
  const auto last = [&](const auto& operand) { return subtree(operand, indent + "`- ", indent + "   "); };
  if constexpr (BinaryNode<E>) {
    return line(E::Operation::name) + child(e.a) + last(e.b);
  } else if constexpr (UnaryNode<E>) {
    return line(E::Operation::name) + last(e.a);
  } else if constexpr (std::same_as<E, Constant>) {
    return line(e.number);
  } else if constexpr (LooksUp<E>) {
    return line("lookup") + child(e.table.source) + last(e.index);
  } else if constexpr (ReadsTensor<E>) {
    return line(decltype(e.rule)::name) + last(e.source);
  } else if constexpr (E::kind.domain == Domain::mask) {
    return line(leaf_name(e));
  } else if constexpr (requires { e.gradient; }) {
    return line("with_gradient ", e.values.shape());
  } else {
    const char* type = E::kind.differentiable ? "Var " : "Tensor ";
    return e.defined() ? line(type, e.shape()) : line(type, "(no value)");
  }
}

}  // namespace detail

/// A line for each node of a formula or a mask, which is not run. `a && b` shows as a product, and `a > b` as `b < a`.
///
///     *                   formula_tree(mask::causal * exp(per_head(u)))
///     |- <=
///     |  |- pos::key
///     |  `- pos::query
///     `- exp
///        `- per_head
///           `- Var [8]
template <Expression E>
std::string formula_tree(const E& e) {
  return detail::subtree(e, "", "");
}

}  // namespace maskattn

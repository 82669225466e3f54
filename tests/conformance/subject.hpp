// A backend under test, behind function pointers: nvcc never sees Eigen or doctest, and the cases are compiled once.
#pragma once

#include <functional>
#include <map>
#include <maskattn/ops/conv1d_options.hpp>
#include <string>

#include "conformance/problems.hpp"

namespace conformance {

/// The templates of scenarios/, instantiated for one backend.
struct Scenarios {
  std::map<Mask, Results (*)(const AttentionProblem&)> attend;
  std::map<Mask, Numbers (*)(const AttentionProblem&)> decode;
  std::map<Given, Results (*)(const WorkedProblem&)> work_out;
  Results (*best_keys)(const BestKeysProblem&) = nullptr;

  using StatementTable = std::map<std::string, Results (*)(const StatementProblem&)>;
  StatementTable formulas;
  StatementTable reductions;
  Results (*update_in_place)(const StatementProblem&) = nullptr;
  Results (*long_means)(double value) = nullptr;

  Numbers (*multiply)(const ProductProblem&) = nullptr;
  Results (*matmul)(const StatementProblem&) = nullptr;
  Results (*convolve)(const Shape& x, const Shape& weight, Storage, const Conv1dOptions&) = nullptr;
  std::map<std::string, Results (*)(const RowProblem&)> on_rows;
  Results (*top_k)(const Matrix& logits, Index k, Token also) = nullptr;
  std::map<std::string, Results (*)(const IndexingProblem&)> indexing;

  Results (*optimize)(const OptimizerProblem&) = nullptr;
  Results (*train)(const TrainingProblem&) = nullptr;
  Results (*search)() = nullptr;
  Results (*own_loop)() = nullptr;
};

// The table is filled in parts, so that they can be compiled side by side. No two parts share a type of mask, as each
// would compile its kernels again. scenarios/parts.hpp defines them, and a backend's source files instantiate them.

template <class B>
void add_models(Scenarios& scenarios);
template <class B>
void add_formula_masks(Scenarios& scenarios);
template <class B>
void add_score_masks(Scenarios& scenarios);
template <class B>
void add_dense_masks(Scenarios& scenarios);
template <class B>
void add_log_form_mask(Scenarios& scenarios);
template <class B>
void add_operations(Scenarios& scenarios);

template <class B>
const Scenarios& scenarios_on() {
  static const Scenarios all = [] {
    Scenarios scenarios;
    add_models<B>(scenarios);
    add_formula_masks<B>(scenarios);
    add_score_masks<B>(scenarios);
    add_dense_masks<B>(scenarios);
    add_log_form_mask<B>(scenarios);
    add_operations<B>(scenarios);
    return scenarios;
  }();
  return all;
}

/// The least precise numbers that a subject computes with.
enum class Arithmetic { fp64, fp32, tf32, bf16 };

struct Subject {
  std::string name;
  Arithmetic arithmetic;
  const Scenarios& scenarios;
};

using SubjectVisitor = std::function<void(const Subject&)>;

/// Each program defines this. A subject may be used only during its visit, while its settings are in force.
void for_each_subject(const SubjectVisitor& visit);

/// The scenarios on `Reference`.
const Scenarios& reference();

}  // namespace conformance

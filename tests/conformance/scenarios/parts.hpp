// Fills the table of `Scenarios`. Include a backend, then this, and instantiate the parts.
#pragma once

#include "conformance/scenarios/attention.hpp"
#include "conformance/scenarios/best_keys.hpp"
#include "conformance/scenarios/decoding.hpp"
#include "conformance/scenarios/indexing.hpp"
#include "conformance/scenarios/masks.hpp"
#include "conformance/scenarios/matrices.hpp"
#include "conformance/scenarios/own_loop.hpp"
#include "conformance/scenarios/products.hpp"
#include "conformance/scenarios/statements.hpp"
#include "conformance/scenarios/training.hpp"
#include "conformance/subject.hpp"

namespace conformance {

template <Backend B, Mask M>
void add_mask(Scenarios& scenarios) {
  scenarios.attend[M] = attend<B, Recipe<M>>;
  scenarios.decode[M] = decode<B, Recipe<M>>;
}

template <class B>
void add_models(Scenarios& scenarios) {
  add_mask<B, Mask::full>(scenarios);
  add_mask<B, Mask::dman>(scenarios);
  scenarios.work_out[Given::nothing] = work_out<B, Given::nothing>;
  scenarios.optimize = optimize<B>;
  scenarios.train = train<B>;
  scenarios.search = search<B>;
  scenarios.own_loop = own_loop<B>;
}

template <class B>
void add_formula_masks(Scenarios& scenarios) {
  add_mask<B, Mask::mixed>(scenarios);
  add_mask<B, Mask::tabled>(scenarios);
  add_mask<B, Mask::narrow>(scenarios);
}

template <class B>
void add_score_masks(Scenarios& scenarios) {
  add_mask<B, Mask::scored>(scenarios);
  add_mask<B, Mask::undivided>(scenarios);
}

template <class B>
void add_dense_masks(Scenarios& scenarios) {
  scenarios.attend[Mask::dense_bias] = attend<B, Recipe<Mask::dense_bias>>;
  scenarios.work_out[Given::keep] = work_out<B, Given::keep>;
  scenarios.work_out[Given::factor] = work_out<B, Given::factor>;
  scenarios.work_out[Given::bias] = work_out<B, Given::bias>;
}

template <class B>
void add_log_form_mask(Scenarios& scenarios) {
  scenarios.attend[Mask::log_form] = attend<B, Recipe<Mask::log_form>>;
}

template <class B>
void add_operations(Scenarios& scenarios) {
  scenarios.formulas = formulas<B>();
  scenarios.reductions = reductions<B>();
  scenarios.update_in_place = update_in_place<B>;
  scenarios.long_means = long_means<B>;
  scenarios.multiply = multiply<B>;
  scenarios.matmul = multiply_variables<B>;
  scenarios.convolve = convolve<B>;
  scenarios.on_rows = {
      {"layer_norm", normalize<B>}, {"dropout", drop<B>}, {"embedding", embed<B>}, {"cross_entropy", score<B>}};
  scenarios.top_k = top_k<B>;
  scenarios.indexing = {
      {"gather", gather_and_take<B>}, {"scatter_add", scatter<B>}, {"cumsum", add_up<B>}, {"order", put_in_order<B>}};
  scenarios.best_keys = find_best_keys<B>;
}

}  // namespace conformance

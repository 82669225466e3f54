// The CPU backend: Eigen's packets for SIMD and oneTBB for threads.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "maskattn/backend/cpu/attention_backward.hpp"
#include "maskattn/backend/cpu/attention_forward.hpp"
#include "maskattn/backend/cpu/attention_step.hpp"
#include "maskattn/backend/cpu/axis_softmax.hpp"
#include "maskattn/backend/cpu/best_keys.hpp"
#include "maskattn/backend/cpu/cross_entropy.hpp"
#include "maskattn/backend/cpu/gather.hpp"
#include "maskattn/backend/cpu/norm.hpp"
#include "maskattn/backend/cpu/normal.hpp"
#include "maskattn/backend/cpu/order.hpp"
#include "maskattn/backend/cpu/pooling.hpp"
#include "maskattn/backend/cpu/product.hpp"
#include "maskattn/backend/cpu/rotary.hpp"
#include "maskattn/backend/cpu/scan.hpp"
#include "maskattn/backend/cpu/statement.hpp"
#include "maskattn/backend/cpu/top_k.hpp"
#include "maskattn/backend/cpu/window_product.hpp"

namespace maskattn {
inline namespace MASKATTN_ISA {

/// `Cpu<float>` is the default everywhere. `Cpu<double>` is for gradient checks.
template <class S>
struct Cpu {
  static_assert(std::same_as<S, float> || std::same_as<S, double>, "Cpu takes float or double");
  static_assert(detail::LaneType<detail::Lanes<S>>);

  using Scalar = S;
  using PackedMatrix = detail::PackedPanels<S>;
  using HeldMatrix = detail::HeldPanels<S>;
  using Scope = CpuScope;
  using FusedSoftmax = detail::AxisSoftmax<S>;
  using In = MatrixView<const S>;
  using Out = MatrixView<S>;

  static constexpr detail::Grain grain{.parallel = true, .shard = 1, .loss_rows = 144, .tensors = 1};

  static constexpr bool reads_host_memory = true;  ///< So files are read straight into tensors.

  static detail::Scratch<S> allocate(Index count) { return detail::Scratch<S>(count); }
  static void upload(S* to, std::span<const S> from) { std::ranges::copy(from, to); }
  static void download(std::span<S> to, const S* from) { std::copy_n(from, to.size(), to.begin()); }
  static void fill_normal(std::span<S> to, const Rng& rng, double deviation) {
    detail::fill_normal(to, rng, deviation);
  }

  template <class Job>
  static void for_each(Index count, const Job& job) {
    detail::parallel_for(count, detail::task_cost, job, detail::Waiting::helping);
  }

  template <detail::Reduce R, class E>
  static void evaluate(const detail::Output<S>& out, const Shape& shape, const E& tree) {
    detail::evaluate_statement(out, shape, tree, R);
  }
  template <detail::Reduce R = detail::Reduce::sum, class E>
  static void evaluate_all(std::span<const detail::Statement<S, E>> statements) {
    detail::evaluate_statements(statements, R);
  }

  template <class E>
  static void differentiate(const View<const S>& gradient, const Shape& shape, const E& tree) {
    detail::differentiate_statement(gradient, shape, tree);
  }

  static void pool(Out y, In x, const Sequences& sequences, detail::Reduce reduce) {
    detail::reduce_sequences(y, x, sequences, reduce);
  }

  static void rotate(const View<S>& y, const View<const S>& x, const detail::Rotation<S>& rotation) {
    detail::turn_pairs(y, x, rotation);
  }

  static void pack(PackedMatrix& packed, In b) { detail::pack_matrix(packed, b); }
  static void product(Out c, In a, In b, const detail::Epilogue<S>& last) { detail::multiply(c, a, b, last); }
  static void product(Out c, In a, const PackedMatrix& b, const detail::Epilogue<S>& last) {
    detail::multiply(c, a, b, last);
  }
  static void batched_product(const detail::BatchedProduct<S>& all) { detail::multiply_batches(all); }
  static void window_product(const detail::Output<S>& y, const View<const S>& x, const View<const S>& w,
                             const S* bias) {
    detail::WindowProduct<S>(x, w).run(y, bias);
  }

  template <class M>
  static void attention(const detail::AttentionArguments<S>& call, const M& mask) {
    detail::attend(call, mask);
  }
  template <class M>
  static void attention_backward(const detail::AttentionArguments<S>& call, const M& mask,
                                 const detail::AttentionGradients<S>& gradients) {
    detail::attend_backward(call, mask, gradients);
  }
  template <class M>
  static void attention_weights(const detail::AttentionArguments<S>& call, const M& mask) {
    detail::weigh(call, mask);
  }
  template <class M>
  static void attention_step(const detail::StepArguments<S>& call, const M& mask) {
    detail::attend_step(call, mask);
  }
  /// The keys or the values of a step, each head of `width` columns, as `StepArguments::bf16` wants them.
  static void pack_bf16(Out cells, In x, Index width)
    requires std::same_as<S, float>
  {
    detail::pack_bf16_halves(cells, x, width);
  }
  static void best_keys(const detail::AttentionArguments<S>& call) { detail::find_best_keys(call); }
  static void best_keys_step(const detail::StepArguments<S>& call) { detail::find_best_keys(call); }

  static void layer_norm(Out y, const detail::NormArguments<S>& call) { detail::normalize_rows(y, call); }
  static void layer_norm_backward(const detail::NormArguments<S>& call, const detail::NormGradients<S>& gradients) {
    detail::normalize_rows_backward(call, gradients);
  }
  static void dropout(Out y, In x, const Dropout& pattern, const Sequences& sequences) {
    detail::drop_out(y, x, pattern, sequences);
  }
  static void gather(const View<S>& y, const View<const S>& table, const detail::Indexing& indexing, S scale) {
    detail::gather_scaled(y, table, indexing, scale);
  }
  static void scatter_add(const View<S>& table, const View<const S>& x, const detail::Indexing& indexing, S scale) {
    detail::scatter_scaled(table, x, indexing, scale);
  }
  static void scan(const View<S>& y, const View<const S>& x, const Sequences& sequences, detail::ScanFrom from) {
    detail::scan_lines(y, x, sequences, from);
  }
  static void order(const View<Token>& places, const View<const S>& x, detail::Ranking ranking) {
    detail::order_lines(places, x, ranking);
  }
  static void cross_entropy(const detail::LossArguments<S>& call) { detail::smoothed_cross_entropy(call); }
  static void top_k(std::span<detail::Candidate> out, In logits, Index k, Token also) {
    detail::likeliest_tokens(out, logits, k, also);
  }
  static void product_top_k(std::span<detail::Candidate> out, In a, const PackedMatrix& b, const S* bias, Index k,
                            Token also) {
    detail::likeliest_tokens(out, a, b, bias, k, also);
  }
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn

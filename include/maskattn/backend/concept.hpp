// The contract between a backend and everything above it.
#pragma once

#include <concepts>
#include <span>

#include "maskattn/backend/arguments.hpp"
#include "maskattn/backend/batches.hpp"
#include "maskattn/backend/indexing.hpp"
#include "maskattn/backend/isa.hpp"
#include "maskattn/mask/static.hpp"

namespace maskattn {

// The tag also marks the symbols of variables and of functions that only return such a type, as in `Model load();`.
inline namespace [[gnu::abi_tag]] MASKATTN_ISA {
template <class S>
struct Cpu;
}  // namespace MASKATTN_ISA

namespace detail {

template <class B, class S = typename B::Scalar>
concept OwnsMemory = requires(Index count, S* data, std::span<S> host, void (*job)(Index)) {
  { B::allocate(count).get() } -> std::same_as<S*>;  // an owner, such as a unique_ptr or a shared_ptr
  B::upload(data, std::span<const S>(host));
  B::download(host, data);
  { B::grain } -> std::convertible_to<Grain>;
  B::for_each(count, job);  // independent jobs, in any order or at once
};

template <class B, class S = typename B::Scalar>
concept HasStatements = requires(Output<S> out, View<const S> gradient, Shape shape, BoundTensor<S, Kind{}> tree) {
  B::template evaluate<Reduce::sum>(out, shape, tree);
  B::template evaluate_all<Reduce::sum>(std::span<const Statement<S, decltype(tree)>>());
  B::differentiate(gradient, shape, tree);
};

template <class B, class S = typename B::Scalar>
concept HasProducts = requires(MatrixView<S> c, MatrixView<const S> a, Epilogue<S> last, typename B::PackedMatrix b,
                               BatchedProduct<S> batches) {
  B::pack(b, a);  // a right-hand side that is used many times
  B::product(c, a, b, last);
  B::product(c, a, a, last);
  B::batched_product(batches);
};

template <class B, class S = typename B::Scalar>
concept HasAttention = requires(AttentionArguments<S> call, AttentionGradients<S> gradients, StepArguments<S> step) {
  B::attention(call, mask::causal);
  B::attention_backward(call, mask::causal, gradients);
  B::attention_weights(call, mask::causal);  // to y, which is zero and has a column for each key
  B::attention_step(step, mask::causal);
  // To y, which has one column for each head: the number of the first key with the highest score, among all of the
  // query's keys, causal or not. NaN never wins, and without a winner the number is 0.
  B::best_keys(call);
  B::best_keys_step(step);
};

template <class B, class S = typename B::Scalar>
concept HasRowKernels = requires(MatrixView<S> out, MatrixView<const S> in, Index k, std::span<Candidate> best) {
  B::layer_norm(out, NormArguments<S>{});
  B::layer_norm_backward(NormArguments<S>{}, NormGradients<S>{});
  B::dropout(out, in, Dropout{}, Sequences{});
  B::cross_entropy(LossArguments<S>{});
  B::top_k(best, in, k, Token{});
};

template <class B, class S = typename B::Scalar>
concept HasIndexing = requires(View<S> out, View<const S> in, Indexing indexing, S scale, View<Token> places) {
  B::gather(out, in, indexing, scale);       // out = scale * in[indexing]
  B::scatter_add(out, in, indexing, scale);  // out[indexing] += scale * in, in a fixed order. out is contiguous.
  // These two work along the middle axis of contiguous views of [before, axis, after].
  B::scan(out, in, Sequences{}, ScanFrom::first);  // running sums. Sequences divide the axis, and then before is 1.
  B::order(places, in, Ranking{});  // to [before, k, after] on the host: the first k, with ties to the lower place
};

/// It can hold a loaded weight as the panels of its products alone, and read the numbers back from them.
template <class B>
concept HoldsPanels = requires { typename B::HeldMatrix; };

}  // namespace detail

/// A policy type that owns memory and a short list of kernels. Nothing above `backend/` reads that memory, or asks
/// which backend it has. Kernels only evaluate: the operations that call them have checked every size.
/// One that cannot reach all memory may add `check_borrowed(data)`, which throws for such a pointer.
/// For speed it may add these, each of which has a plain twin made of the other kernels: `product_top_k`, with the bits
/// of a product and then `top_k`; `fill_normal`, with the bits of `Rng::normal`; `pool`; `rotate`; `window_product`;
/// and the type `FusedSoftmax`. One whose steps read keys and values in bf16 adds `pack_bf16`. To save memory
/// it may add the type `HeldMatrix`, as the CPU's.
template <class B>
concept Backend =
    std::floating_point<typename B::Scalar> && detail::OwnsMemory<B> && detail::HasStatements<B> &&
    detail::HasProducts<B> && detail::HasAttention<B> && detail::HasRowKernels<B> && detail::HasIndexing<B>;

}  // namespace maskattn

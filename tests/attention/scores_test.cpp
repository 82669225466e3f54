// Masks that read the score or change the denominator, and the log-sum-exp, against plain tensor operations.
#include <maskattn/maskattn.hpp>

#include "support/doubles.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// Two heads of width 4, as [batch, heads, positions, width].
struct Qkv {
  T q = noise({2, 2, 5, 4}, 1);
  T k = noise({2, 2, 70, 4}, 2);
  T v = noise({2, 2, 70, 3}, 3);

  V scores() const { return matmul(q, transpose(k)) / 2; }
};

}  // namespace

TEST_CASE("soft-capping applies before the other masks' biases, in either order") {
  const Qkv x;
  const T bias = noise({5, 70}, 4);
  const V expected = matmul(softmax(0.7 * tanh(x.scores() / 0.7) + bias), x.v);
  CHECK(distance(attention(x.q, x.k, x.v, mask::bias(bias) * mask::softcap(0.7)), expected) < 1e-12);
  CHECK(distance(attention(x.q, x.k, x.v, mask::softcap(0.7) * mask::bias(bias)), expected) < 1e-12);
  CHECK_ERROR(mask::softcap(0), "the cap is 0");
}

TEST_CASE("soft-capping keeps its digits at scores that single precision could not subtract") {
  const Tensor<> k({3, 1}, {1e9F, -1e9F, 0});
  const Var<> y = attention(Tensor<>({1, 1}, {1}), k, Tensor<>({3, 1}, {1, 0, 0}), mask::softcap(1));
  CHECK(distance(y, {std::exp(1) / (std::exp(1) + std::exp(-1) + 1)}) < 1e-6);
}

TEST_CASE("the score is a leaf anywhere in a formula") {
  const Qkv x;
  const auto formula = (mask::score > -1) * where(pos::head == 0, mask::softcap(2), sigmoid(mask::score));
  const V s = x.scores();
  const T first_head({2, 1, 1}, {1, 0});
  const V weights = (s > -1) * where(first_head == 1, exp(2 * tanh(s / 2)), sigmoid(s) * exp(s));
  CHECK(distance(attention(x.q, x.k, x.v, formula), matmul(weights / reshape(sum(weights, -1), {2, 2, 5, 1}), x.v)) <
        1e-12);
  CHECK(check_gradients([&](auto q, auto k) { return attention(q, k, x.v, formula); }, x.q, x.k));
  support::check_holds(formula_tree(formula), "mask::score");
}

TEST_CASE("sigmoid attention has no denominator") {
  const Qkv x;
  const auto formula = mask::sigmoid_attention(-2);
  CHECK(distance(attention(x.q, x.k, x.v, formula), matmul(sigmoid(x.scores() - 2), x.v)) < 1e-12);
  CHECK(distance(attention_weights(x.q, x.k, formula), V(sigmoid(x.scores() - 2))) < 1e-12);
  CHECK(check_gradients([&](auto q, auto k, auto v) { return attention(q, k, v, formula); }, x.q, x.k, x.v));
  CHECK_ERROR(attention_with_lse(x.q, x.k, x.v, formula), "has no log-sum-exp");
}

TEST_CASE("a sink is one more key, whose value is zero") {
  const Qkv x;
  for (const T& logits : {T({2}, {0.5, 3}), T({1}, {-1}), T({2}, {900, -support::infinity})}) {
    const V all = concatenate({x.scores(), broadcast_to(reshape(logits, {-1, 1, 1}), {2, 2, 5, 1})}, -1);
    const auto [y, lse] = attention_with_lse(x.q, x.k, x.v, mask::sink(logits));
    CHECK(distance(y, matmul(softmax(all).slice(-1, 0, 70), x.v)) < 1e-12);
    CHECK(distance(lse, logsumexp(all, -1)) < 1e-12);
  }
  CHECK_ERROR(attention(x.q, x.k, x.v, mask::sink(noise({3}))), "mask::sink: the shape is [3], but there are 2 heads");
}

TEST_CASE("the log-sum-exp and a sink have gradients in every form of q") {
  const auto check = [](const Shape& shape, const AttentionOptions& options, const Shape& of_lse) {
    const auto f = [&](auto x, auto logits) {
      const auto [y, lse] = attention_with_lse(x, x, x, mask::sink(logits), options);
      CHECK(lse.shape() == of_lse);
      return concatenate({reshape(y, {-1}), reshape(lse, {-1})}, 0);
    };
    CHECK(check_gradients(f, noise(shape), noise({2})));
  };
  check({5, 4}, {.heads = 2, .sequences = {2, 3}, .causal = true}, {5, 2});
  check({3, 4, 2}, {.heads = 2, .dropout = {0.3, Rng(1)}}, {3, 4, 2});
  check({3, 2, 4, 1}, {}, {3, 2, 4});
  check({3, 4, 2, 1}, {.layout = Layout::bthd}, {3, 4, 2});
  CHECK(check_gradients([](auto x) { return attention_with_lse(x, x, x).lse; }, noise({4, 3})));
}

TEST_CASE("partial attention merges into the whole, also where a part or both see no key") {
  const Qkv x;
  const auto merged = [&](auto q, auto k, auto v) {
    const auto part = [&](Index first, Index keys, Index blind) {
      return attention_with_lse(q, k.slice(2, first, keys), v.slice(2, first, keys), pos::query >= blind,
                                {.align = Align::start});
    };
    return merge_attention(part(0, 20, 1), part(20, 50, 2));
  };
  const auto [y, lse] = merged(V(x.q), V(x.k), V(x.v));
  const auto whole = attention_with_lse(x.q, x.k, x.v);
  CHECK(distance(y.slice(2, 2, 3), whole.y.slice(2, 2, 3)) < 1e-12);
  CHECK(distance(lse.slice(2, 2, 3), whole.lse.slice(2, 2, 3)) < 1e-12);
  CHECK(distance(y.slice(2, 1, 1), attention(x.q.slice(2, 1, 1), x.k.slice(2, 0, 20), x.v.slice(2, 0, 20))) < 1e-12);
  CHECK(distance(y.slice(2, 0, 1), T::zeros({2, 2, 3})) == 0);
  CHECK(lse.at({0, 0, 0}) == -support::infinity);
  CHECK(check_gradients([&](auto q, auto k, auto v) { return merged(q, k, v).y; }, x.q, x.k, x.v));
  CHECK_ERROR(merge_attention(whole, attention_with_lse(x.k, x.k, x.v)), "must be of the same queries");
}

TEST_CASE("a pass without a tape has the log-sum-exp, its gradient and a sink's") {
  const Qkv x;
  const T logits = noise({2}, 5);
  const T dy = noise({2, 2, 5, 3}, 6);
  const T d_lse = noise({2, 2, 5}, 7);
  Tape tape;
  const V q = tape.variable(x.q);
  const V sink = tape.variable(logits);
  const auto [y, lse] = attention_with_lse(q, x.k, x.v, mask::sink(sink));
  tape.backward(sum(y * dy) + sum(lse * d_lse));

  const T dq = T::empty(x.q.shape());
  const T d_logits = T::empty({2});
  const auto pass = attention_into(T::empty(y.shape()), x.q, x.k, x.v, mask::sink(with_gradient(logits, d_logits)));
  pass.backward(dy, dq, nullptr, nullptr, d_lse);
  CHECK(distance(pass.lse(), lse) == 0);
  CHECK(distance(dq, q.grad()) == 0);
  CHECK(distance(d_logits, sink.grad()) == 0);
  CHECK_ERROR(pass.backward(dy, dq, nullptr, nullptr, logits), "the gradient of the log-sum-exp has shape [2]");
}

TEST_CASE("q, k and v may be stored in bf16") {
  using Narrow = Eigen::Matrix<Eigen::bfloat16, Eigen::Dynamic, Eigen::Dynamic>;
  const Narrow x = Eigen::MatrixXf::Random(9, 6).cast<Eigen::bfloat16>();
  const Eigen::MatrixXf wide = x.cast<float>();
  CHECK(distance(attention(x, x, wide, mask::full, {.heads = 2}),
                 attention(wide, wide, wide, mask::full, {.heads = 2})) < 1e-6);
  const View stored(x.data(), {2, 3, 3, 3});
  const View widened(wide.data(), {2, 3, 3, 3});
  const auto y = Tensor<>::empty(stored.shape());
  attention_into(y, stored, stored, stored);
  CHECK(distance(y, attention(widened, widened, widened)) == 0);
}

TEST_CASE("the forget gate's weights are products of gates, to all digits far from the start") {
  const T gates({4}, {0.9, 0.5, 0.25, 0.1});
  const T zeros = T::zeros({4, 1});
  const T weights =
      attention_weights(zeros, zeros, mask::forget(log(gates), {3, 1}), {.sequences = {3, 1}, .causal = true});
  CHECK(distance(weights, {1, 0, 0, 1.0 / 3, 2.0 / 3, 0, 1.0 / 11, 2.0 / 11, 8.0 / 11, 1, 0, 0}) < 1e-12);

  const T rows = noise({4, 2});
  CHECK(check_gradients([&](auto open) { return attention(rows, rows, rows, mask::forget(open)); }, T::zeros({4})));

  // The first 2,000 gates, of which one is zero, bring the sum to where a float's last digit is worth 0.06.
  const auto noisy = [](const Shape& shape) { return Tensor<>::normal(shape, Rng(1)); };
  const Tensor<> tail = -abs(noisy({40}));
  const Var<> all = concatenate({Var(Tensor<>::full({2000}, -300).set({7}, -support::infinity)), Var(tail)}, 0);
  const Tensor<> x = noisy({2040, 1});
  const Tensor<> end = x.slice(0, 2000, 40);
  const Var<> far = attention(x, x, x, (pos::key >= 2000) * mask::forget(all), {.causal = true});
  CHECK(distance(far.slice(0, 2000, 40),
                 attention(end, end, end, (pos::key >= 0) * mask::forget(tail), {.causal = true})) < 1e-5);
}
